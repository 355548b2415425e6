"""Loads the three libraries by their sonames, as dtc does, and prints what it finds."""

import ctypes

cuda = ctypes.CDLL("libcuda.so.1")
ctypes.CDLL("libcublasLt.so.13")
ctypes.CDLL("libnccl.so.2")

# Only the names that cuda.h maps to exist.
assert hasattr(cuda, "cuMemAlloc_v2")
assert not hasattr(cuda, "cuMemAlloc")

name = ctypes.create_string_buffer(64)
assert cuda.cuInit(0) == 0
assert cuda.cuDeviceGetName(name, len(name), 0) == 0
print(name.value.decode())

// NVIDIA's libraries, which are loaded at their first use and never unloaded.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <string>

namespace dtc::runtime::gpu {

enum class Library : std::uint8_t { Driver, Cublas, Nccl };

/// Throws InputError, saying how to provide it, if the library or the symbol is missing.
void *findSymbol(Library library, const char *name);

std::string describe(CUresult result);
void checkCuda(CUresult result, const char *function);

} // namespace dtc::runtime::gpu

#define DTC_QUOTE(text) #text

/// A pointer to a library's function. cuda.h renames many by macro, and the bare names have an old
/// ABI, so `name` is expanded before it is quoted.
#define DTC_FUNCTION(library, name)                                                                \
  ([] {                                                                                            \
    static const auto function =                                                                   \
        reinterpret_cast<decltype(&(name))>(findSymbol(Library::library, DTC_QUOTE(name)));        \
    return function;                                                                               \
  }())

/// Calls the driver, and throws Error if that fails.
#define DTC_CUDA(name, ...) checkCuda(DTC_FUNCTION(Driver, name)(__VA_ARGS__), #name)

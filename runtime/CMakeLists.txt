# The runtime links neither MLIR nor LLVM.
add_subdirectory(format)

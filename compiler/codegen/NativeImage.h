#pragma once

#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Error.h"

#include <cstdint>
#include <string>
#include <vector>

namespace llvm {
class Module;
} // namespace llvm

namespace dtc::compiler {

/// Machine code, linked so that it runs wherever it is copied to a page boundary. The runtime
/// therefore needs no linker, and nothing of LLVM.
struct NativeImage {
  std::vector<std::uint8_t> bytes;
  llvm::StringMap<std::int64_t> offsets;
  std::vector<std::string> features;
};

/// Compiles for this machine a module that refers to nothing outside itself.
llvm::Expected<NativeImage> compileToImage(llvm::Module &module);

} // namespace dtc::compiler

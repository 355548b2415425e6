#pragma once

#include "llvm/Support/Error.h"

#include <string>

namespace llvm {
class Function;
class Module;
} // namespace llvm

namespace dtc::compiler {

/// Makes the function an entry point, for blocks of this many threads.
void markAsKernel(llvm::Function &function, int threads);

/// Compiles for sm_80 a module that refers to nothing outside itself.
llvm::Expected<std::string> compileToPtx(llvm::Module &module);

} // namespace dtc::compiler

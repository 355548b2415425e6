#pragma once

#include "passes/analysis/StructuralKey.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

#include <map>

namespace llvm {
class LLVMContext;
class Module;
class TargetMachine;
} // namespace llvm

namespace dtc::compiler {

/// Collects generated functions, and lowers them to LLVM IR that calls no library.
class KernelModule {
public:
  explicit KernelModule(mlir::Location location) : module(mlir::ModuleOp::create(location)) {}

  /// Returns the function's number. Equal functions with equal tags get the same one, and compile
  /// once.
  int64_t add(mlir::OwningOpRef<mlir::func::FuncOp> function, int64_t tag = 0);
  int64_t size() const { return std::ssize(numbers); }
  static std::string nameOf(int64_t number) { return "kernel" + std::to_string(number); }

  mlir::ModuleOp get() { return *module; }
  /// On failure this emits a diagnostic and returns null.
  std::unique_ptr<llvm::Module> lower(llvm::LLVMContext &context);

private:
  mlir::OwningOpRef<mlir::ModuleOp> module;
  std::map<std::pair<StructuralKey, int64_t>, int64_t> numbers;
};

void registerKernelDialects(mlir::DialectRegistry &registry);

/// Aims the module at the machine, and runs a pipeline of LLVM's passes on it.
llvm::Error optimize(llvm::Module &module, llvm::TargetMachine &machine, llvm::StringRef pipeline);

} // namespace dtc::compiler

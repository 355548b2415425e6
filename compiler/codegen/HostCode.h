#pragma once

#include "passes/analysis/StructuralKey.h"
#include "runtime/format/Program_generated.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

#include <map>

namespace dtc::compiler {

/// Collects host functions, and compiles them for this machine into one image.
class HostCode {
public:
  explicit HostCode(mlir::Location location) : module(mlir::ModuleOp::create(location)) {}

  /// Returns the function's number. Equal functions get the same one, and compile once.
  int64_t add(mlir::OwningOpRef<mlir::func::FuncOp> function);

  struct Image {
    format::CodeT code;
    /// By function number.
    std::vector<int64_t> offsets;
  };
  mlir::FailureOr<Image> compile();

private:
  mlir::OwningOpRef<mlir::ModuleOp> module;
  std::map<StructuralKey, int64_t> numbers;
};

void registerHostCodeDialects(mlir::DialectRegistry &registry);

} // namespace dtc::compiler

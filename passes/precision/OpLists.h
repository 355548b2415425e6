#pragma once

#include "mlir/IR/Operation.h"

namespace dtc {

/// Which of mixed precision's lists each op is on: that of its trait, unless the job moves it.
class OpLists {
public:
  enum class List : uint8_t { White, Black, Grey, None };

  /// Takes dtc's and Paddle's names for ops. Reports those that are wrong or have no effect.
  static mlir::FailureOr<OpLists> create(mlir::Location location, llvm::ArrayRef<std::string> white,
                                         llvm::ArrayRef<std::string> black);

  List of(mlir::Operation *op) const;

private:
  mlir::LogicalResult move(mlir::Location location, llvm::StringRef name, List list);

  llvm::DenseMap<mlir::OperationName, List> moved;
};

} // namespace dtc

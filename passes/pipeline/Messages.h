// What stages send each other, and the exchanges that carry it.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace dtc::pipeline {

struct Message {
  int64_t from = 0;
  int64_t to = 0;
  int64_t slot = 0;
  mlir::Value sent;
  mlir::Value received{};
};

/// Builds one exchange on each stage that takes part, and sets what is `received`. Such a round can
/// end once all those stages have reached it, and each passes the rounds in the order of these
/// calls. So none waits for ever, although nothing is buffered.
void exchange(llvm::MutableArrayRef<Message> round,
              llvm::function_ref<mlir::OpBuilder &(int64_t stage)> builderOf);

/// Pairs the sends and receives of one entry point, which is given for each stage. Reports an error
/// if they do not match.
mlir::FailureOr<llvm::SmallVector<Message>>
findMessages(llvm::ArrayRef<mlir::func::FuncOp> entries);

} // namespace dtc::pipeline

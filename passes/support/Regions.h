// Helpers for train.while and train.if.
#pragma once

#include "dialects/train/Train.h"

#include "llvm/ADT/SetVector.h"

namespace dtc {

/// The block and all within it, outer ones first.
llvm::SmallVector<mlir::Block *> blocksWithin(mlir::Block &block);

/// The values from outside that the op's regions use.
llvm::SetVector<mlir::Value> capturedBy(mlir::Operation *op);

/// The values of the op's own block, or from around it, that it or its regions use.
llvm::SetVector<mlir::Value> inputsOf(mlir::Operation *op);

/// The ops that a result is computed from, its own first, through loops and branches too.
llvm::SetVector<mlir::Operation *> sourcesOf(mlir::Value result);

/// Gives an empty region a block with these arguments, and yields what `build` returns.
void buildRegion(train::TermBuilder &term, mlir::Region &region, mlir::TypeRange arguments,
                 llvm::function_ref<llvm::SmallVector<mlir::Value>(mlir::ValueRange)> build);

/// Replaces a loop with one that also carries `inits`. `advance` builds, at the end of the body,
/// their next values from their current ones.
train::WhileOp
carryMore(train::WhileOp loop, mlir::ValueRange inits,
          llvm::function_ref<llvm::SmallVector<mlir::Value>(train::TermBuilder &, mlir::ValueRange)>
              advance);

} // namespace dtc

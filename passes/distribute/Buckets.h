// What the passes that merge collectives share.
#pragma once

#include "passes/distribute/Timeline.h"

namespace dtc {

using Bucket = llvm::SmallVector<mlir::Operation *>;

/// The block's collectives that `wanted` picks, in lists whose members could share one message.
/// Those of a slot stay as they are. So do those between stages, where each would choose
/// differently.
llvm::SmallVector<Bucket> sortByKind(mlir::Block &block,
                                     llvm::function_ref<bool(mlir::Operation *)> wanted);

/// Whether the op only computes, and does so once a step.
bool isStepWork(mlir::Operation *op);

int64_t bytesOf(mlir::ValueRange tensors);

/// A collective, and the positions between which it can start.
struct Window {
  mlir::Operation *op = nullptr;
  int64_t ready = 0;
  int64_t needed = 0;
};

/// Merges collectives in the order in which they become ready, until their whole tensors reach
/// `limit` bytes, and moves each bucket as early as it can start. Returns the buckets in order.
llvm::SmallVector<Window> mergeWindows(llvm::SmallVector<Window> windows, int64_t limit,
                                       Timeline &timeline);

/// The bytes of the whole tensors that a collective works on.
int64_t wholeBytes(mlir::Operation *collective);

/// Replaces collectives of one kind with one, which the caller must move to where it belongs.
mlir::Operation *merge(llvm::ArrayRef<mlir::Operation *> bucket);

} // namespace dtc

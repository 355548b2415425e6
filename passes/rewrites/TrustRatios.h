// What LARS and LAMB have in common.
#pragma once

#include "dialects/train/Train.h"

namespace dtc {

/// A parameter, the direction that it is about to move against, and its weight decay.
struct Layer {
  train::Term parameter;
  train::Term direction;
  double decay = 0;
};

using TrustRatio =
    llvm::function_ref<train::Term(train::Term parameterNorm, train::Term directionNorm)>;

/// Each layer's rate: `rate` times its trust ratio, or just `rate` if its decay or a norm is zero.
/// All norms come first and all scalar arithmetic after them, so that norms form sweeps.
llvm::SmallVector<train::Term> layerRates(llvm::ArrayRef<Layer> layers, train::Term rate,
                                          TrustRatio ratio);

/// Warns if no layer gets a trust ratio.
void warnUnlessAdaptive(llvm::ArrayRef<Layer> layers, llvm::StringRef strategy,
                        mlir::Location location);

/// direction + decay * parameter.
train::Term decayedDirection(const Layer &layer);

} // namespace dtc

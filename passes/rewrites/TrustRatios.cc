#include "passes/rewrites/TrustRatios.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

static bool decays(const Layer &layer) { return layer.decay != 0; }

/// Null for a layer that does not decay.
static SmallVector<Term> normsOf(ArrayRef<Layer> layers, Term Layer::*tensor) {
  return llvm::map_to_vector(layers, [&](const Layer &layer) {
    const Term value = layer.*tensor;
    return decays(layer) ? value.builder().make<NormOp>(ValueRange{value}) : Term();
  });
}

SmallVector<Term> layerRates(ArrayRef<Layer> layers, Term rate, TrustRatio ratio) {
  // The parameters' come first, since they can share a sweep with what computes the directions.
  const auto parameters = normsOf(layers, &Layer::parameter);
  const auto directions = normsOf(layers, &Layer::direction);
  SmallVector<Term> rates;
  for (auto [p, d] : llvm::zip_equal(parameters, directions))
    rates.push_back(p ? select(minimum(p, d) > 0, rate * ratio(p, d), rate) : rate);
  return rates;
}

void warnUnlessAdaptive(ArrayRef<Layer> layers, StringRef strategy, Location location) {
  if (llvm::none_of(layers, decays))
    emitWarning(location) << strategy << " gives a trust ratio only to parameters that decay, and "
                          << "none does";
}

Term decayedDirection(const Layer &layer) {
  if (!decays(layer))
    return layer.direction;
  return layer.direction.builder().make<RegularizeOp>(Value(layer.direction),
                                                      Value(layer.parameter), 0.0, layer.decay);
}

} // namespace dtc

#include "passes/Passes.h"
#include "passes/support/Functions.h"
#include "passes/support/Keys.h"

#include <numbers>

using namespace mlir;
using namespace dtc::train;

namespace dtc {

#define GEN_PASS_DEF_BUILDSTARTUPPASS
#include "passes/Passes.h.inc"

namespace {

using Writes = llvm::MapVector<StateOp, Value>;

Term drawUniform(Term key, RankedTensorType type) {
  return key.builder().make<RandomOp>(type.clone(key.builder().getF32Type()), Value(key));
}

/// The Box-Muller transform.
Term drawNormal(NormalAttr normal, std::pair<Term, Term> keys, RankedTensorType type) {
  const Term radius = sqrt(-2 * log(1 - drawUniform(keys.first, type)));
  const Term angle = 2 * std::numbers::pi * drawUniform(keys.second, type);
  const Term values = normal.getDeviation().getValueAsDouble() * radius * angle.apply<CosOp>();
  if (const auto row = normal.getZeroRow())
    return select(equal(values.builder().iota(type.getShape(), 0), static_cast<double>(*row)), 0,
                  values);
  return values;
}

Term initialValue(StateOp state, std::pair<Term, Term> keys) {
  TermBuilder &term = keys.first.builder();
  const auto type = cast<RankedTensorType>(state.getType());
  const Term value =
      TypeSwitch<Attribute, Term>(state.getInitial())
          .Case([&](DenseElementsAttr elements) { return term.make<ConstantOp>(elements); })
          .Case([&](FloatAttr number) { return term.filled(number.getValueAsDouble(), type); })
          .Case([&](IntegerAttr number) {
            return term.filled(number.getValue().signedRoundToDouble(), type);
          })
          .Case([&](NormalAttr normal) { return drawNormal(normal, keys, type); })
          .Case([&](UniformAttr uniform) {
            const double low = uniform.getLow().getValueAsDouble();
            return low +
                   (uniform.getHigh().getValueAsDouble() - low) * drawUniform(keys.first, type);
          });
  return value.cast(type.getElementType());
}

Writes makeInitialValues(TermBuilder &term, ModuleOp module, uint64_t seed) {
  const auto states = llvm::filter_to_vector(module.getOps<StateOp>(), [](StateOp state) {
    return !isa<LoadedAttr, CoordinateAttr>(state.getInitial()) && !state.isShadow();
  });
  Writes writes;
  if (states.empty())
    return writes;

  // Keys are data, not constants in kernels, so states of one shape share a kernel.
  const Term keys = term.integers(llvm::map_to_vector(
      states, [&](StateOp state) { return initialValueKey(seed, state.getSymName()); }));
  const Term secondKeys = deriveKey(keys, 0);
  for (StateOp state : states) {
    term.setLoc(state.getLoc());
    const int64_t index = std::ssize(writes);
    writes[state] = initialValue(state, {keys.at(index), secondKeys.at(index)});
  }
  return writes;
}

/// A parameter that nothing writes here has been loaded already.
void copyToShadows(TermBuilder &term, const SymbolTable &symbols, Writes &writes) {
  for (StateOp state : cast<ModuleOp>(symbols.getOp()).getOps<StateOp>()) {
    if (!state.isShadow())
      continue;
    term.setLoc(state.getLoc());
    const auto parameter = symbols.lookup<StateOp>(*state.getLike());
    const Value written = writes.lookup(parameter);
    const Term value = written ? term(written) : term.make<ReadOp>(parameter);
    writes[state] = value.cast(cast<ShapedType>(state.getType()).getElementType());
  }
}

struct BuildStartup : impl::BuildStartupPassBase<BuildStartup> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    SymbolTable symbols(module);
    if (symbols.lookup(kStartupFunction)) {
      emitError(module.getLoc(), "the module already has a @startup");
      return signalPassFailure();
    }
    func::FuncOp startup = addFunction(symbols, kStartupFunction, module.getLoc());
    TermBuilder term = buildAtEnd(startup);
    Writes writes = makeInitialValues(term, module, seed);
    copyToShadows(term, symbols, writes);
    if (!writes.empty())
      commit(startup, writes.takeVector());
    eraseDeadOps(startup);
  }
};

} // namespace
} // namespace dtc

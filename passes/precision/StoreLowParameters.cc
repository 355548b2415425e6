#include "passes/Passes.h"
#include "passes/precision/Casts.h"
#include "passes/support/StepParts.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

#define GEN_PASS_DEF_STORELOWPARAMETERSPASS
#include "passes/Passes.h.inc"

namespace {

/// Each master's 16-bit copy.
using Copies = llvm::MapVector<StateOp, StateOp>;

/// The parameter that the cast rounds, if it is one.
StateOp masterOf(CastOp cast, const SymbolTable &symbols) {
  // Recomputation reads from behind a barrier.
  auto barrier = cast.getInput().getDefiningOp<BarrierOp>();
  auto read = (barrier ? barrier.getInput() : cast.getInput()).getDefiningOp<ReadOp>();
  auto state = read && isNarrowing(cast) ? symbols.lookup<StateOp>(read.getSource()) : StateOp();
  return state && llvm::is_contained({Role::Parameter, Role::Frozen}, state.getRole()) ? state
                                                                                       : StateOp();
}

StateOp declareCopy(SymbolTable &symbols, StateOp master, Type type) {
  StateOp copy = declareState(symbols, Role::Derived, master.getSymName() + ":low", type,
                              Builder(master).getF64FloatAttr(0));
  copy.setLike(master.getSymName());
  copy->setLoc(master.getLoc());
  return copy;
}

void readCopies(func::FuncOp fragment, SymbolTable &symbols, Copies &copies) {
  fragment.walk([&](CastOp cast) {
    const StateOp master = masterOf(cast, symbols);
    if (!master)
      return;
    StateOp &copy = copies[master];
    if (!copy)
      copy = declareCopy(symbols, master, cast.getType());
    // A model may cast to the other 16-bit type for itself.
    if (copy.getType() == cast.getType())
      cast.replaceAllUsesWith(OpBuilder(cast).create<ReadOp>(cast.getLoc(), copy).getResult());
  });
  eraseDeadOps(fragment);
}

/// `@refresh` writes every copy, and other entry points those whose masters they write.
void writeCopies(func::FuncOp entry, SymbolTable &symbols, const Copies &copies) {
  DenseMap<StateOp, Value> written;
  for (auto [state, value] : writesOf(entry, symbols))
    written[state] = value->get();

  TermBuilder term = buildAtEnd(entry);
  SmallVector<std::pair<StateOp, Value>> writes;
  for (auto [master, copy] : copies) {
    Value value = written.lookup(master);
    if (!value && entry.getName() == kRefreshFunction)
      value = term.make<ReadOp>(master);
    if (value)
      writes.emplace_back(copy,
                          term(value).cast(cast<ShapedType>(copy.getType()).getElementType()));
  }
  if (!writes.empty())
    commit(entry, writes);
}

struct StoreLowParameters : impl::StoreLowParametersPassBase<StoreLowParameters> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    SymbolTable symbols(module);
    if (!symbols.lookup(kStartupFunction)) {
      emitError(module.getLoc(), "dtc-store-low-parameters runs after dtc-build-startup");
      return signalPassFailure();
    }
    Copies copies;
    for (auto function : module.getOps<func::FuncOp>())
      if (!function.isExternal() && !llvm::is_contained(kEntryPoints, function.getName()))
        readCopies(function, symbols, copies);

    if (!copies.empty() && !symbols.lookup(kRefreshFunction))
      addFunction(symbols, kRefreshFunction, module.getLoc());
    // @refresh follows @startup anyway.
    for (func::FuncOp entry : entryPoints(module))
      if (entry.getName() != kStartupFunction)
        writeCopies(entry, symbols, copies);
  }
};

} // namespace
} // namespace dtc

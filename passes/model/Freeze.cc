#include "passes/Passes.h"

#include "llvm/Support/GlobPattern.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

#define GEN_PASS_DEF_FREEZEPASS
#include "passes/Passes.h.inc"

namespace {

LogicalResult freeze(ModuleOp module, StringRef pattern) {
  auto glob = llvm::GlobPattern::create(pattern);
  if (!glob)
    return emitError(module.getLoc())
           << "model.frozen: '" << pattern << "' is not a pattern: " << toString(glob.takeError());
  auto states = module.getOps<StateOp>();
  bool matched = false;
  for (StateOp state : states) {
    if (state.getRole() != Role::Statistic && glob->match(state.getSymName())) {
      state.setRole(Role::Frozen);
      matched = true;
    }
  }
  if (matched)
    return success();
  auto error = emitError(module.getLoc())
               << "model.frozen: '" << pattern << "' matches no parameter";
  if (!states.empty())
    error << "; their names look like '" << (*states.begin()).getSymName() << "'";
  return error;
}

struct Freeze : impl::FreezePassBase<Freeze> {
  using Base::Base;

  void runOnOperation() override {
    for (const std::string &pattern : patterns)
      if (failed(freeze(getOperation(), pattern)))
        return signalPassFailure();
  }
};

} // namespace
} // namespace dtc

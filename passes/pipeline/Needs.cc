#include "passes/pipeline/Needs.h"

#include "dialects/dist/Dist.h"
#include "passes/support/Functions.h"
#include "passes/support/Regions.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc::pipeline {

Needs::Needs(ModuleOp module, ArrayRef<Entry> entries, int64_t stages)
    : symbols(module), everywhere(stages, true) {
  placeStates(module, entries);
  for (const Entry &entry : entries) {
    findSums(entry);
    findHomes(func::FuncOp(entry.function).front());
    for (const PartFragment &fragment : entry.model.fragments)
      for (const Value input : fragment.inputs)
        require(input, only(fragment.part % stages));
  }
  // A stage that holds a state must also update it, which may take more states.
  const auto settle = [&] {
    do {
      holdersGrew = false;
      for (const Entry &entry : entries)
        propagate(func::FuncOp(entry.function).front());
    } while (holdersGrew);
  };
  settle();
  for (const StateOp state : module.getOps<StateOp>())
    holders.try_emplace(leaderOf(state), only(0));
  settle();
}

StageSet Needs::only(int64_t stage) const { return StageSet(everywhere.size()).set(stage); }

Operation *Needs::leaderOf(StateOp state) const {
  return state.getLike() ? symbols.lookup(*state.getLike()) : state;
}

StageSet Needs::holdersOf(StateOp state) const {
  return holders.lookup_or(leaderOf(state), StageSet(everywhere.size()));
}

StageSet Needs::of(Value value) const {
  return needs.lookup_or(value, StageSet(everywhere.size()));
}

StageSet Needs::of(Operation *op) const {
  StageSet set(everywhere.size());
  for (const Value result : op->getResults())
    set |= of(result);
  return set;
}

const StageSum *Needs::sumEndingAt(Operation *op) const {
  const auto found = sums.find(op);
  return found == sums.end() ? nullptr : &found->second;
}

bool Needs::isSpread(Operation *op) const {
  return isa<NormOp, SumSquaresOp>(op) && homes.contains(op) && of(op).test(homeOfInputs(op));
}

int64_t Needs::ownerOf(Value value) const {
  return std::max(homes.at(value.getDefiningOp()).find_first(), 0);
}

/// The passes' own scalars are on all stages, so each counts steps and scales the loss by itself.
void Needs::placeStates(ModuleOp module, ArrayRef<Entry> entries) {
  for (const Entry &entry : entries)
    for (const PartFragment &fragment : entry.model.fragments)
      holdWhatIsRead(*fragment.function, only(fragment.part % std::ssize(everywhere)));
  for (StateOp state : module.getOps<StateOp>())
    if (state.getSymName().starts_with(kReservedPrefix))
      holders[state] = everywhere;
}

void Needs::findSums(const Entry &entry) {
  for (const auto &[result, terms] : entry.model.results) {
    for (Operation *total : result.getUsers()) {
      if (!isa<TotalOp>(total))
        continue;
      StageSum sum{{total}, terms, StageSet(everywhere.size())};
      for (const int64_t part : terms.parts)
        sum.stages.set(part % std::ssize(everywhere));
      while (sum.ops.back()->hasOneUse()) {
        auto next = dyn_cast<dist::AllReduceOp>(*sum.ops.back()->user_begin());
        if (!next || next.getMax() || next.getNumOperands() > 1 ||
            next->getBlock() != total->getBlock())
          break;
        sum.ops.push_back(next);
      }
      sums[sum.ops.back()] = sum;
    }
  }
}

void Needs::findHomes(Block &block) {
  for (Operation &op : block) {
    StageSet home = isa<NormOp, SumSquaresOp>(op) ? everywhere : homeOfInputs(&op);
    if (const StageSum *sum = sumEndingAt(&op))
      home = sum->stages;
    if (auto read = dyn_cast<ReadOp>(op))
      if (auto state = symbols.lookup<StateOp>(read.getSource()))
        home = holders.lookup_or(leaderOf(state), everywhere);
    homes[&op] = home;
  }
}

StageSet Needs::homeOfInputs(Operation *op) const {
  StageSet home = everywhere;
  for (const Value input : inputsOf(op))
    home &= homes.at(input.getDefiningOp());
  return home;
}

void Needs::propagate(Block &block) {
  for (Operation &op : llvm::reverse(block))
    propagate(&op);
}

void Needs::propagate(Operation *op) {
  if (auto commit = dyn_cast<CommitOp>(op)) {
    for (auto [name, value] :
         llvm::zip(commit.getStates().getAsRange<FlatSymbolRefAttr>(), commit.getValues()))
      require(value, holdersOf(symbols.lookup<StateOp>(name.getAttr())));
    return;
  }
  const StageSet set = isa<func::ReturnOp>(op) ? everywhere : of(op);
  if (set.none() || sumEndingAt(op))
    return;

  if (isSpread(op)) {
    for (const Value operand : op->getOperands())
      require(operand, only(ownerOf(operand)));
  } else if (auto branch = dyn_cast<IfOp>(op)) {
    require(branch.getCondition(), set);
    for (Region &region : op->getRegions()) {
      for (auto [yielded, result] :
           llvm::zip(region.front().back().getOperands(), op->getResults()))
        require(yielded, of(result));
      propagate(region.front());
    }
  } else {
    for (const Value input : inputsOf(op))
      require(input, set);
    auto run = dyn_cast<RunOp>(op);
    holdWhatIsRead(run ? symbols.lookup(run.getFragment()) : op, set);
  }
}

void Needs::require(Value value, const StageSet &set) {
  needs.try_emplace(value, everywhere.size()).first->second |= set;
}

void Needs::holdWhatIsRead(Operation *op, const StageSet &set) {
  op->walk([&](ReadOp read) {
    if (auto state = symbols.lookup<StateOp>(read.getSource())) {
      StageSet &held = holders.try_emplace(leaderOf(state), everywhere.size()).first->second;
      holdersGrew |= set.test(held);
      held |= set;
    }
  });
}

} // namespace dtc::pipeline

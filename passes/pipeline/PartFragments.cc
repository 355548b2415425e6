// A part's fragment is what its outputs are computed from, back to the handoffs that enter the
// part. What depends on no handoff, such as a read, is thereby copied into each part that uses it.
//
// Only a tied weight's gradient has terms from several parts. Backward is linear in them, so each
// part gets its own share by taking the others' terms for zero.

#include "passes/pipeline/PartFragments.h"

#include "passes/support/Functions.h"
#include "passes/support/OpFacts.h"
#include "passes/support/Regions.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc::pipeline {
namespace {

bool isCrossing(Operation *op) {
  auto handoff = dyn_cast_or_null<HandoffOp>(op);
  return handoff && handoff.getFrom() != handoff.getTo();
}

bool isCostly(Operation *op) {
  return op->walk([](Costly) { return WalkResult::interrupt(); }).wasInterrupted();
}

/// For each value of a fragment, the parts whose handoffs it depends on.
class Origins {
public:
  void addFragment(func::FuncOp fragment) {
    for (Operation &op : fragment.front().without_terminator()) {
      SmallVector<int64_t> merged;
      if (auto handoff = dyn_cast<HandoffOp>(op))
        merged.push_back(handoff.getTo());
      else
        for (const Value input : inputsOf(&op))
          llvm::append_range(merged, of(input));
      llvm::sort(merged);
      merged.erase(llvm::unique(merged), merged.end());
      parts[&op] = std::move(merged);
    }
  }

  ArrayRef<int64_t> of(Value value) const {
    const auto found = parts.find(value.getDefiningOp());
    return found == parts.end() ? ArrayRef<int64_t>() : found->second;
  }

  bool isForeign(Value value, int64_t part) const {
    return !of(value).empty() && !llvm::is_contained(of(value), part);
  }

  LogicalResult checkWithin(Value value, int64_t part) const {
    for (const int64_t origin : of(value))
      if (origin != part)
        return emitError(value.getLoc()) << "part " << part << " needs a value from part " << origin
                                         << " that is not handed off to it";
    return success();
  }

private:
  DenseMap<Operation *, SmallVector<int64_t>> parts;
};

/// The ops of one fragment that lead to some of its values, within one part.
class Slice {
public:
  /// What an `earlier` slice of the same fragment has computed is taken from it.
  Slice(const Origins &origins, int64_t part, const Slice *earlier = nullptr)
      : origins(origins), part(part), earlier(earlier) {}

  void addOutput(Value output) {
    outputs.insert(output);
    SmallVector<Value> pending{output};
    while (!pending.empty()) {
      const Value value = pending.pop_back_val();
      Operation *op = value.getDefiningOp();
      if (origins.isForeign(value, part))
        continue;
      if (!op || isCrossing(op) || (earlier && earlier->ops.contains(op) && !isFree(value)))
        inputs.insert(value);
      else if (ops.insert(op))
        llvm::append_range(pending, inputsOf(op));
    }
  }

  func::FuncOp outline(const Twine &name, Location location) const {
    auto function = func::FuncOp::create(location, name.str(),
                                         FunctionType::get(location.getContext(), {}, {}));
    function.setPrivate();
    Block *block = function.addEntryBlock();
    IRMapping copies;
    for (const Value input : inputs)
      copies.map(input, block->addArgument(input.getType(), input.getLoc()));

    TermBuilder term(location, block, block->end());
    auto ordered = llvm::to_vector(ops);
    llvm::sort(ordered, [](Operation *lhs, Operation *rhs) { return lhs->isBeforeInBlock(rhs); });
    for (Operation *op : ordered)
      copy(op, term, copies);
    term.create<func::ReturnOp>(
        llvm::map_to_vector(outputs, [&](Value output) { return copies.lookup(output); }));
    updateType(function);
    return function;
  }

  SetVector<Value> inputs;
  SetVector<Value> outputs;
  SetVector<Operation *> ops;

private:
  void copy(Operation *op, TermBuilder &term, IRMapping &copies) const {
    if (auto handoff = dyn_cast<HandoffOp>(op))
      return copies.map(handoff, copies.lookup(handoff.getInput()));
    for (const Value input : inputsOf(op)) {
      if (!origins.isForeign(input, part))
        continue;
      if (auto add = dyn_cast<AddOp>(op))
        return copies.map(add, copies.lookup(input == add.getLhs() ? add.getRhs() : add.getLhs()));
      copies.map(input, Value(term.filled(0, typeOf(input))));
    }
    term.clone(*op, copies);
  }

  const Origins &origins;
  int64_t part;
  const Slice *earlier;
};

class Cutter {
public:
  Cutter(ArrayRef<RunOp> runs, const SymbolTable &symbols, bool deferWeightGradients)
      : deferWeightGradients(deferWeightGradients) {
    model.runs.append(runs.begin(), runs.end());
    for (RunOp run : runs) {
      auto fragment = fragments.emplace_back(symbols.lookup<func::FuncOp>(run.getFragment()));
      origins.addFragment(fragment);
      for (HandoffOp handoff : fragment.getOps<HandoffOp>())
        model.parts = std::max({model.parts, handoff.getFrom() + 1, handoff.getTo() + 1});
      for (auto [argument, operand] : llvm::zip_equal(fragment.getArguments(), run.getInputs()))
        meanings.map(argument, meanings.lookupOrDefault(operand));
      meanings.map(run.getResults(), returnOf(fragment)->getOperands());
    }
  }

  FailureOr<ModelRuns> run() {
    if (failed(checkHandoffs()) || failed(findResults()))
      return failure();
    std::vector<PartFragment> backward;
    for (const int64_t part : llvm::seq(model.parts)) {
      const size_t first = backward.size();
      if (fragments.size() > 1)
        cutBackward(part, backward);
      if (failed(cutForward(part, ArrayRef(backward).drop_front(first))))
        return failure();
    }
    std::ranges::stable_sort(backward, std::greater(), &PartFragment::part);
    llvm::move(backward, std::back_inserter(model.fragments));
    return std::move(model);
  }

private:
  /// What depends on no handoff is left to the last part.
  LogicalResult findResults() {
    for (RunOp run : model.runs) {
      for (const Value result : run.getResults()) {
        if (llvm::none_of(result.getUsers(), llvm::IsaPred<TotalOp>))
          continue;
        const Value output = meanings.lookup(result);
        SmallVector<int64_t> parts(origins.of(output));
        if (parts.empty())
          parts.push_back(model.parts - 1);
        if (run == model.runs.front() && failed(origins.checkWithin(output, parts.front())))
          return failure();
        model.results[result] = {output, parts};
      }
    }
    return success();
  }

  LogicalResult checkHandoffs() {
    for (func::FuncOp fragment : fragments) {
      for (HandoffOp handoff : fragment.getOps<HandoffOp>()) {
        const auto [early, late] = fragment == fragments.front()
                                       ? std::pair(handoff.getFrom(), handoff.getTo())
                                       : std::pair(handoff.getTo(), handoff.getFrom());
        if (early < 0 || early > late)
          return handoff.emitOpError("must take values to later parts, and gradients back");
        if (late >= kMaxParts)
          return handoff.emitOpError() << "is past the limit of " << kMaxParts << " parts";
        if (failed(origins.checkWithin(handoff.getInput(), handoff.getFrom())))
          return failure();
      }
    }
    return success();
  }

  static SmallVector<HandoffOp> handoffsFrom(int64_t part, func::FuncOp fragment) {
    return llvm::filter_to_vector(fragment.getOps<HandoffOp>(), [&](HandoffOp handoff) {
      return isCrossing(handoff) && handoff.getFrom() == part;
    });
  }

  SmallVector<Value> totalledIn(int64_t part, RunOp run) const {
    SmallVector<Value> outputs;
    for (const auto &[result, partial] : model.results)
      if (result.getDefiningOp() == run && llvm::is_contained(partial.parts, part))
        outputs.push_back(partial.output);
    return outputs;
  }

  LogicalResult cutForward(int64_t part, ArrayRef<PartFragment> backward) {
    func::FuncOp whole = fragments.front();
    const SmallVector<HandoffOp> handoffs = handoffsFrom(part, whole);
    Slice slice(origins, part);
    for (HandoffOp handoff : handoffs)
      slice.addOutput(handoff.getInput());
    for (const Value output : totalledIn(part, model.runs.front()))
      slice.addOutput(output);
    for (const PartFragment &fragment : backward) {
      for (Value saved : fragment.inputs) {
        if (saved.getParentBlock() != &whole.front())
          continue;
        if (failed(origins.checkWithin(saved, part)))
          return failure();
        slice.addOutput(saved);
      }
    }
    add(model.fragments, slice, whole.getName(), {Phase::Forward, part}, handoffs);
    return success();
  }

  /// A cheap gradient, such as a bias's, stays with the values that it is made of.
  void cutBackward(int64_t part, std::vector<PartFragment> &backward) {
    const SmallVector<HandoffOp> handoffs = handoffsFrom(part, fragments.back());
    Slice first(origins, part);
    for (HandoffOp handoff : handoffs)
      first.addOutput(handoff.getInput());
    const auto isDeferred = [&](Value gradient) {
      Slice rest(origins, part, &first);
      rest.addOutput(gradient);
      return llvm::any_of(rest.ops, isCostly);
    };
    SmallVector<Value> deferred;
    for (const Value gradient : totalledIn(part, model.runs.back())) {
      if (deferWeightGradients && isDeferred(gradient))
        deferred.push_back(gradient);
      else
        first.addOutput(gradient);
    }

    Slice second(origins, part, &first);
    for (const Value gradient : deferred)
      second.addOutput(gradient);
    for (const Value input : second.inputs)
      if (first.ops.contains(input.getDefiningOp()))
        first.addOutput(input);
    add(backward, first, fragments.back().getName(), {Phase::Backward, part}, handoffs);
    add(backward, second, nameOf(Phase::WeightGradient), {Phase::WeightGradient, part}, {});
  }

  void add(std::vector<PartFragment> &list, const Slice &slice, StringRef name, const Task &task,
           ArrayRef<HandoffOp> handoffs) {
    if (slice.outputs.empty())
      return;
    func::FuncOp function =
        slice.outline(name + "." + Twine(task.part), fragments.front().getLoc());
    Builder builder(function);
    function->setAttr(kPhaseAttr, builder.getStringAttr(nameOf(task.phase)));
    function->setAttr(kPartAttr, builder.getI64IntegerAttr(task.part));
    // Backward's argument may be forward's, which is the entry point's value.
    const auto meaningOf = [&](Value input) {
      return meanings.lookupOrDefault(meanings.lookupOrDefault(input));
    };
    list.push_back({.part = task.part,
                    .function = function,
                    .inputs = llvm::map_to_vector(slice.inputs, meaningOf),
                    .outputs = llvm::to_vector(slice.outputs),
                    .handoffs = llvm::to_vector(handoffs)});
  }

  bool deferWeightGradients;
  ModelRuns model;
  SmallVector<func::FuncOp> fragments;
  Origins origins;
  /// A fragment's argument to the value that it is given, and a run's result to what is returned.
  IRMapping meanings;
};

} // namespace

FailureOr<ModelRuns> cutAtHandoffs(func::FuncOp entry, const SymbolTable &symbols,
                                   bool deferWeightGradients) {
  const auto runs = llvm::filter_to_vector(entry.getOps<RunOp>(), [&](RunOp run) {
    return !symbols.lookup<func::FuncOp>(run.getFragment()).getOps<HandoffOp>().empty();
  });
  if (runs.empty())
    return ModelRuns();
  const auto isExpected = [&](Operation *user) {
    return isa<TotalOp>(user) || user == runs.back();
  };
  for (const RunOp run : runs)
    if (runs.size() > 2 || !llvm::all_of(run->getUsers(), isExpected))
      return emitError(run->getLoc(), "expected the model's runs as dtc-autodiff leaves them");
  return Cutter(runs, symbols, deferWeightGradients).run();
}

} // namespace dtc::pipeline

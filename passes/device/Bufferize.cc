#include "passes/Passes.h"
#include "passes/analysis/BatchLayout.h"
#include "passes/device/CommandBuilder.h"
#include "passes/device/FusionGroups.h"
#include "passes/device/LibraryLayouts.h"
#include "passes/support/Functions.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

#define GEN_PASS_DEF_BUFFERIZEPASS
#include "passes/Passes.h.inc"

namespace {

SmallVector<Layout> layoutsOf(ArrayRef<Place> places) {
  return llvm::map_to_vector(places, [](const Place &place) { return place.layout; });
}

auto contiguousFor(Value value) {
  return [value](const Layout &layout) { return layout.isContiguous(shapeOf(value)); };
}

/// Translates one entry point, op by op, into a new block of commands.
class Bufferizer {
public:
  Bufferizer(Block &tensors, Block &commands, KernelTable &kernels, int64_t maxRows)
      : kernels(kernels), maxRows(maxRows), lifetimes(tensors), buffers(commands, maxRows),
        destinations(tensors, lifetimes, buffers), builder(commands, kernels, buffers) {}

  void translate(Block &block) {
    for (Operation &op : block.without_terminator()) {
      visit(&op);
      if (isa<func::FuncOp>(block.getParentOp()))
        commitEarly(&op);
    }
    builder.inFlight.waitForAll();
  }

  void translate(func::ReturnOp op) {
    builder.create<func::ReturnOp>(llvm::map_to_vector(op.getOperands(), [&](Value value) {
      return builder.view(places.at(value), value.getType());
    }));
  }

  /// Calls `use` with the op's own type. False for an op that should be gone by now.
  template <typename Use>
  static bool withKnownOp(Operation *op, Use use) {
    return TypeSwitch<Operation *, bool>(op)
        .Case<ReadOp, ConstantOp, ConcatOp, CommitOp, OffloadOp, PrefetchOp, WhileOp, IfOp,
              exec::DispatchOp, exec::ZeroIfEmptyOp, dist::AllReduceOp, dist::SparseAllReduceOp,
              dist::AllGatherOp, dist::ReduceScatterOp, dist::TakeOp, dist::ExchangeOp>(
            [&](auto known) {
              use(known);
              return true;
            })
        .Default([](Operation *) { return false; });
  }

private:
  void visit(Operation *op) {
    builder.setLoc(op->getLoc());
    builder.slot = exec::slotOf(op);
    if (op->hasTrait<View>())
      return translateView(op);
    op->walk([&](Operation *user) {
      for (const Value operand : user->getOperands())
        waitFor(operand);
    });
    withKnownOp(op, [&](auto known) { translate(known); });
  }

  void translate(ReadOp read) {
    places[read] = buffers.declared(read.getSourceAttr(), read.getType(), builder.slot.value_or(0));
  }

  void translate(ConstantOp constant) { places[constant] = buffers.constant(constant.getValue()); }

  void translateView(Operation *op) {
    const Value input = op->getOperand(0);
    Place place = places.at(input);
    if (!place.layout.through(op)) {
      waitFor(input);
      const auto state = vacatedState(input, op);
      place = copy(input, state ? *state : buffers.allocate(input));
    }
    places[op->getResult(0)] = {place.buffer, *place.layout.through(op)};
  }

  void translate(ConcatOp concat) {
    const Place whole = *destinations.of(concat);
    for (auto [piece, place] : llvm::zip(concat.getInputs(), placesOfPieces(concat, whole)))
      copy(piece, place);
    places[concat] = whole;
  }

  void translate(exec::ZeroIfEmptyOp zero) {
    const Place place = takeOver(zero.getInputMutable(), zero, contiguousFor(zero));
    builder.create<exec::ClearIfEmptyOp>(zero.getSlot(),
                                         builder.viewToWrite(place, zero.getType()));
    places[zero] = place;
  }

  void translate(OffloadOp op) {
    const Place place = copy(op.getInput(), buffers.allocateOnHost(op));
    places[op] = place;
  }

  void translate(PrefetchOp op) {
    const Place place = copy(op.getInput(), buffers.allocate(op));
    places[op] = place;
  }

  void translate(dist::AllReduceOp reduce) { startReduce(reduce, Value()); }

  void translate(dist::SparseAllReduceOp reduce) {
    const Value count = reduce.getNonzeros();
    startReduce(reduce, builder.view(places.at(count), count.getType()));
  }

  void startReduce(Operation *reduce, Value nonzeros) {
    SmallVector<Place> bucket;
    for (auto [use, result] : llvm::zip(reduce->getOpOperands(), reduce->getResults())) {
      bucket.push_back(tiedOperandOf(result) ? takeOver(use, result, contiguousFor(result))
                                             : copy(use.get(), *destinations.of(result)));
      places[result] = bucket.back();
    }
    if (!bucket.empty())
      builder.startReduce(reduce, bucket, nonzeros);
  }

  void translate(dist::AllGatherOp gather) { startTransfer(gather); }
  void translate(dist::ReduceScatterOp scatter) { startTransfer(scatter); }
  void translate(dist::TakeOp take) { startTransfer(take); }
  void translate(dist::ExchangeOp exchange) { startTransfer(exchange, exchange.getSendSlots()); }

  /// `slots` are those of the operands, if they have their own.
  void startTransfer(Operation *op, ArrayRef<int64_t> slots = {}) {
    SmallVector<Place> inputs;
    for (auto [index, input] : llvm::enumerate(op->getOperands())) {
      const llvm::SaveAndRestore outside(builder.slot);
      if (!slots.empty() && slots[index] >= 0)
        builder.slot = slots[index];
      inputs.push_back(places.at(input));
      if (!inputs.back().layout.isContiguous(shapeOf(input)))
        inputs.back() = copy(input, buffers.allocate(input));
    }
    SmallVector<Place> outputs;
    for (const Value result : op->getResults()) {
      const auto state = vacatedState(result, op);
      const auto isInState = [&](const Place &input) { return input.buffer == state->buffer; };
      outputs.push_back(state && llvm::none_of(inputs, isInState)
                            ? *state
                            : newPlace(result, contiguousFor(result)));
      places[result] = outputs.back();
    }
    builder.startTransfer(op, inputs, outputs);
  }

  /// The state that the value is bound for, if no op after this one needs what that holds.
  std::optional<Place> vacatedState(Value value, Operation *op) {
    const FlatSymbolRefAttr state = destinations.stateOf(value);
    const Value old = state ? lifetimes.rootOf(state.getAttr()) : Value();
    if (!state || (old && !lifetimes.isDeadAfter(old, op)))
      return std::nullopt;
    return buffers.declared(state, typeOf(value));
  }

  /// Tensors that could not be made in their states move there as soon as they have arrived. Until
  /// the commit they would be a second copy of the model.
  void commitEarly(Operation *op) {
    for (const Value result : op->getResults())
      if (destinations.stateOf(result) && rankOf(result) > 0 && isScratch(result))
        uncommitted.push_back(result);
    builder.slot = std::nullopt;
    llvm::erase_if(uncommitted, [&](Value value) {
      if (builder.inFlight.has(lifetimes.rootOf(value).getDefiningOp()))
        return false;
      if (const auto state = vacatedState(value, op)) {
        const Place place = copy(value, *state);
        places[value] = place;
      }
      return true;
    });
  }

  void translate(CommitOp commit) {
    // A metric may be a state's old value.
    for (const Value value : commit->getNextNode()->getOperands()) {
      if (lifetimes.rootOf(value).getDefiningOp<ReadOp>()) {
        const Place aside = copy(value, buffers.allocate(value));
        places[value] = aside;
      }
    }
    SmallVector<Place> states;
    for (auto [state, value] :
         llvm::zip(commit.getStates().getAsRange<FlatSymbolRefAttr>(), commit.getValues()))
      states.push_back(buffers.declared(state, typeOf(value)));
    copyAtOnce(commit.getValues(), states);
  }

  void translate(WhileOp loop) {
    SmallVector<Place> carried{copy(loop.getCondition(), buffers.allocate(loop.getCondition()))};
    for (auto [init, argument, result] :
         llvm::zip(loop.getInitsMutable(), loop.getBody()->getArguments(), loop.getResults())) {
      carried.push_back(takeOver(init, result, contiguousFor(result)));
      places[argument] = carried.back();
      places[result] = carried.back();
    }
    auto command = builder.create<exec::LoopOp>(
        loop.getName(), builder.view(carried.front(), loop.getCondition().getType()),
        loop.getMaxTrips());
    translateRegions(loop, command, carried);
  }

  void translate(IfOp branch) {
    SmallVector<Place> results;
    for (const Value result : branch.getResults()) {
      // The results are written only as a region ends, so a state's old value can serve until then.
      const auto state = vacatedState(result, branch);
      results.push_back(state ? *state : newPlace(result, contiguousFor(result)));
      places[result] = results.back();
    }
    const Value condition = branch.getCondition();
    translateRegions(
        branch,
        builder.create<exec::BranchOp>(builder.view(places.at(condition), condition.getType())),
        results);
  }

  /// Each region ends by putting what it yields in `yielded`.
  void translateRegions(Operation *op, Operation *command, ArrayRef<Place> yielded) {
    exec::setSlot(command, builder.slot);
    const OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPoint(command);
    for (const Place &place : yielded)
      builder.inFlight.waitForReadersOf(place.buffer);
    const llvm::SaveAndRestore outside(builder.inFlight, InFlight(builder));
    for (auto [from, to] : llvm::zip(op->getRegions(), command->getRegions())) {
      builder.createBlock(&to);
      translate(from.front());
      builder.slot = exec::slotOf(op);
      copyAtOnce(from.front().back().getOperands(), yielded);
    }
  }

  void translate(exec::DispatchOp dispatch) {
    exec::KernelOp kernel = kernels.lookup(dispatch.getKernel());
    Operation *call = kernel.getLibraryCall();
    auto inputs =
        llvm::map_to_vector(dispatch.getInputs(), [&](Value input) { return places.at(input); });
    SmallVector<Place> outputs;
    for (const OpResult result : dispatch->getResults()) {
      const auto accepts = [&](const Layout &layout) {
        return !call || acceptsOutput(call->getResult(result.getResultNumber()), layout, maxRows);
      };
      if (OpOperand *tied = tiedOperandOf(result))
        outputs.push_back(inputs[tied->getOperandNumber()] = takeOver(*tied, result, accepts));
      else if (const auto place = call ? std::nullopt : overwritablePlace(result, kernel, outputs))
        outputs.push_back(*place);
      else
        outputs.push_back(newPlace(result, accepts));
    }
    if (call)
      adaptToLibrary(dispatch, call, inputs, outputs);
    builder.launch(kernel, inputs, outputs);
    for (auto [result, place] : llvm::zip(dispatch.getResults(), outputs))
      places[result] = place;
  }

  void adaptToLibrary(exec::DispatchOp dispatch, Operation *call, MutableArrayRef<Place> inputs,
                      ArrayRef<Place> outputs) {
    for (auto [value, place, layout] :
         llvm::zip(dispatch.getInputs(), inputs,
                   requiredInputs(call, layoutsOf(inputs), layoutsOf(outputs), maxRows)))
      if (layout)
        place = copy(value, buffers.allocate(value, layout));
    auto matmul = dyn_cast<MatmulOp>(call);
    if (matmul && matmul.getAddend() && inputs.back() != outputs.front() &&
        !acceptsBias(call, layoutsOf(inputs), outputs.front().layout, maxRows))
      inputs.back() = copy(dispatch.getInputs().back(), outputs.front());
  }

  using LayoutFilter = function_ref<bool(const Layout &)>;

  Place newPlace(Value value, LayoutFilter accepts) {
    const auto wanted = destinations.of(value);
    return wanted && accepts(wanted->layout) ? *wanted : buffers.allocate(value);
  }

  bool isScratch(Value value) const {
    return places.at(value).buffer.getDefiningOp<exec::AllocOp>();
  }

  /// Memory that holds the operand and may be overwritten with the result.
  Place takeOver(OpOperand &use, Value result, LayoutFilter accepts) {
    const Place &place = places.at(use.get());
    if (isScratch(use.get()) && lifetimes.isOnlyRemainingUse(use) &&
        !place.layout.repeats(shapeOf(result)) && accepts(place.layout))
      return place;
    // The result must equal the operand even when the slot is skipped, so this copy never is.
    const llvm::SaveAndRestore always(builder.slot,
                                      hasRows(shapeOf(result)) ? builder.slot : std::nullopt);
    return copy(use.get(), newPlace(result, accepts));
  }

  /// For a generated kernel's result: the state that it is bound for, or an operand that dies.
  std::optional<Place> overwritablePlace(OpResult result, exec::KernelOp kernel,
                                         ArrayRef<Place> taken) {
    if (const FlatSymbolRefAttr state = destinations.stateOf(result)) {
      Place place = buffers.declared(state, typeOf(result));
      const Value old = lifetimes.rootOf(state.getAttr());
      if (!old || canOverwrite(old, place, result, kernel))
        return place;
    }
    if (destinations.of(result))
      return std::nullopt;
    for (const Value input : result.getOwner()->getOperands()) {
      const Place &place = places.at(input);
      if (input.getType() == result.getType() && isScratch(input) &&
          !llvm::is_contained(taken, place) && !builder.inFlight.reads(place.buffer) &&
          place.layout.isContiguous(shapeOf(input)) && canOverwrite(input, place, result, kernel))
        return place;
    }
    return std::nullopt;
  }

  /// A kernel reads each element before it writes the same one, but others in any order.
  bool canOverwrite(Value old, const Place &place, OpResult result, exec::KernelOp kernel) const {
    Operation *dispatch = result.getOwner();
    if (!lifetimes.isDeadAfter(old, dispatch))
      return false;
    for (auto [input, argument] : llvm::zip(dispatch->getOperands(), kernel.getArguments()))
      if (lifetimes.rootOf(input) == lifetimes.rootOf(old) &&
          (input.getType() != result.getType() || places.at(input) != place ||
           llvm::any_of(argument.getUses(), isIndexed)))
        return false;
    return true;
  }

  void waitFor(Value value) { builder.inFlight.waitFor(lifetimes.rootOf(value).getDefiningOp()); }

  /// Puts the value there, unless it already is.
  Place copy(Value value, const Place &destination) {
    return builder.copy({value, places.at(value), destination});
  }

  void copyAtOnce(ValueRange values, ArrayRef<Place> targets) {
    SmallVector<CommandBuilder::Move> moves;
    for (auto [value, target] : llvm::zip_equal(values, targets))
      moves.push_back({value, places.at(value), target});
    builder.copyAtOnce(std::move(moves));
  }

  KernelTable &kernels;
  int64_t maxRows;
  ValueLifetimes lifetimes;
  Buffers buffers;
  Destinations destinations;
  CommandBuilder builder;
  DenseMap<Value, Place> places;
  /// Values that are bound for states, and still in flight.
  SmallVector<Value> uncommitted;
};

LogicalResult bufferize(func::FuncOp entry, KernelTable &kernels, int64_t maxRows) {
  if (entry.getNumArguments() != 0)
    return entry.emitOpError("is an entry point, so it cannot have arguments");
  eraseDeadOps(entry);
  Block &tensors = entry.front();
  const WalkResult checked = tensors.walk([](Operation *op) -> WalkResult {
    if (op->hasTrait<View>() || op->hasTrait<OpTrait::IsTerminator>() ||
        Bufferizer::withKnownOp(op, [](auto) {}))
      return success();
    return op->emitOpError("cannot be bufferized: run dtc-fuse and dtc-inline-fragments first");
  });
  if (checked.wasInterrupted())
    return failure();

  Bufferizer bufferizer(tensors, entry.getBody().emplaceBlock(), kernels, maxRows);
  bufferizer.translate(tensors);
  bufferizer.translate(cast<func::ReturnOp>(tensors.back()));
  tensors.erase();
  updateType(entry);
  eraseDeadOps(entry);
  return success();
}

struct Bufferize : impl::BufferizePassBase<Bufferize> {
  using Base::Base;

  void runOnOperation() override {
    const auto layout = BatchLayout::of(getOperation());
    if (failed(layout))
      return signalPassFailure();
    KernelTable kernels(getOperation());
    for (const func::FuncOp entry : entryPoints(getOperation()))
      if (failed(bufferize(entry, kernels, layout->microBatchSize)))
        return signalPassFailure();
  }
};

} // namespace
} // namespace dtc

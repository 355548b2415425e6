#include "passes/Passes.h"
#include "passes/analysis/BatchLayout.h"
#include "passes/device/FusionGroups.h"
#include "passes/device/KernelTable.h"
#include "passes/device/LibraryLayouts.h"
#include "passes/device/Places.h"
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

/// Translates one entry point, op by op, into a new block of commands.
class Bufferizer {
public:
  Bufferizer(Block &tensors, Block &commands, KernelTable &kernels, int64_t maxRows)
      : kernels(kernels), maxRows(maxRows), lifetimes(tensors), buffers(commands, maxRows),
        destinations(tensors, lifetimes, buffers),
        builder(tensors.getParentOp()->getLoc(), &commands, commands.end()) {}

  LogicalResult visit(Operation *op) {
    builder.setLoc(op->getLoc());
    slot = exec::slotOf(op);
    if (op->hasTrait<View>()) {
      translateView(op);
      return success();
    }
    for (const Value operand : op->getOperands())
      waitFor(operand);
    return TypeSwitch<Operation *, LogicalResult>(op)
        .Case<ReadOp, ConstantOp, ConcatOp, CommitOp, exec::DispatchOp, exec::ZeroIfEmptyOp,
              dist::AllReduceOp, func::ReturnOp>([&](auto known) {
          translate(known);
          return success();
        })
        .Default([](Operation *other) {
          return other->emitOpError(
              "cannot be bufferized: run dtc-fuse and dtc-inline-fragments first");
        });
  }

private:
  void translate(ReadOp read) {
    places[read] = buffers.declared(read.getSourceAttr(), read.getType(), slot.value_or(0));
  }

  void translate(ConstantOp constant) { places[constant] = buffers.constant(constant.getValue()); }

  void translateView(Operation *op) {
    const Value input = op->getOperand(0);
    Place place = places.at(input);
    if (!place.layout.through(op))
      place = copy(input, buffers.allocate(input));
    places[op->getResult(0)] = {place.buffer, *place.layout.through(op)};
  }

  void translate(ConcatOp concat) {
    const Place whole = *destinations.of(concat);
    for (auto [piece, place] : llvm::zip(concat.getInputs(), placesOfPieces(concat, whole)))
      copy(piece, place);
    places[concat] = whole;
  }

  void translate(exec::ZeroIfEmptyOp zero) {
    const Place place =
        takeOver(zero.getInputMutable(), zero->getResult(0),
                 [&](const Layout &layout) { return layout.isContiguous(shapeOf(zero)); });
    builder.create<exec::ClearIfEmptyOp>(zero.getSlot(), view(place, zero.getType()));
    places[zero] = place;
  }

  void translate(dist::AllReduceOp reduce) {
    Place last;
    for (auto [input, result] : llvm::zip(reduce.getInputs(), reduce.getResults())) {
      last = copy(input, *destinations.of(result));
      places[result] = last;
    }
    const int64_t count = last.layout.end(shapeOf(reduce.getInputs().back()), maxRows);
    const Value bucket =
        view({last.buffer, Layout::contiguous(count)}, typeOf(reduce.getResult(0)).clone(count));
    inFlight[reduce] = builder.create<exec::AllReduceOp>(builder.getType<exec::TicketType>(),
                                                         reduce.getAxis(), bucket, nullptr);
  }

  void translate(CommitOp commit) {
    // A state's old value that is still needed must get out of the way first.
    for (Operation *user : {commit.getOperation(), commit->getNextNode()})
      for (const Value value : user->getOperands())
        if (lifetimes.rootOf(value).getDefiningOp<ReadOp>()) {
          const Place aside = copy(value, buffers.allocate(value));
          places[value] = aside;
        }
    for (auto [state, value] :
         llvm::zip(commit.getStates().getAsRange<FlatSymbolRefAttr>(), commit.getValues()))
      copy(value, buffers.declared(state, typeOf(value)));
  }

  void translate(func::ReturnOp op) {
    for (const auto &[reduce, ticket] : inFlight)
      builder.create<exec::WaitOp>(ticket);
    builder.create<func::ReturnOp>(llvm::map_to_vector(
        op.getOperands(), [&](Value value) { return view(places.at(value), typeOf(value)); }));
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
    launch(kernel, inputs, outputs);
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
    const Place place = places.at(use.get());
    if (isScratch(use.get()) && lifetimes.isOnlyRemainingUse(use) &&
        !place.layout.repeats(shapeOf(result)) && accepts(place.layout))
      return place;
    // The result must equal the operand even when the slot is skipped, so this copy never is.
    const llvm::SaveAndRestore always(slot, hasRows(shapeOf(result)) ? slot : std::nullopt);
    return copy(use.get(), newPlace(result, accepts));
  }

  /// For a generated kernel's result: the state that it is bound for, or an operand that dies.
  std::optional<Place> overwritablePlace(OpResult result, exec::KernelOp kernel,
                                         ArrayRef<Place> taken) {
    if (const FlatSymbolRefAttr state = destinations.stateOf(result)) {
      const Place place = buffers.declared(state, typeOf(result));
      const Value old = lifetimes.rootOf(state.getAttr());
      if (!old || canOverwrite(old, place, result, kernel))
        return place;
    }
    if (destinations.of(result))
      return std::nullopt;
    for (const Value input : result.getOwner()->getOperands()) {
      const Place &place = places.at(input);
      if (input.getType() == result.getType() && isScratch(input) &&
          !llvm::is_contained(taken, place) && place.layout.isContiguous(shapeOf(input)) &&
          canOverwrite(input, place, result, kernel))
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

  void waitFor(Value value) {
    auto *const found = inFlight.find(lifetimes.rootOf(value).getDefiningOp());
    if (found == inFlight.end())
      return;
    builder.create<exec::WaitOp>(found->second);
    inFlight.erase(found);
  }

  /// Puts the value there, unless it already is.
  Place copy(Value value, const Place &destination) {
    const Place source = places.at(value);
    const auto moves = [&](int64_t axis) {
      return shapeOf(value)[axis] != 1 &&
             source.layout.strides[axis] != destination.layout.strides[axis];
    };
    if (source.buffer != destination.buffer || source.layout.offset != destination.layout.offset ||
        llvm::any_of(llvm::seq(rankOf(value)), moves)) {
      waitFor(value);
      launch(kernels.getCopy(typeOf(value), builder.getLoc()), source, destination);
    }
    return destination;
  }

  void launch(exec::KernelOp kernel, ArrayRef<Place> inputs, ArrayRef<Place> outputs) {
    const auto views = [&](ArrayRef<Place> all, ArrayRef<Type> types) {
      return llvm::map_to_vector(llvm::zip_equal(all, types), [&](auto pair) {
        return view(std::get<0>(pair), cast<RankedTensorType>(std::get<1>(pair)));
      });
    };
    const auto read = views(inputs, kernel.getArgumentTypes());
    const auto written = views(outputs, kernel.getResultTypes());
    exec::setSlot(builder.create<exec::LaunchOp>(kernel.getName(), read, written), slot);
  }

  Value view(const Place &place, RankedTensorType tensor) {
    const MemRefType type = place.layout.viewType(tensor);
    Value &made = madeViews[{place.buffer, type}];
    if (!made)
      made = builder.create<exec::ViewOp>(type, place.buffer);
    return made;
  }

  KernelTable &kernels;
  int64_t maxRows;
  ValueLifetimes lifetimes;
  Buffers buffers;
  Destinations destinations;
  ImplicitLocOpBuilder builder;
  /// That of the op being translated.
  std::optional<int64_t> slot;
  DenseMap<Value, Place> places;
  DenseMap<std::pair<Value, Type>, Value> madeViews;
  /// The tickets of collectives not yet waited for.
  llvm::MapVector<Operation *, Value> inFlight;
};

LogicalResult bufferize(func::FuncOp entry, KernelTable &kernels, int64_t maxRows) {
  if (entry.getNumArguments() != 0)
    return entry.emitOpError("is an entry point, so it cannot have arguments");
  eraseDeadOps(entry);
  Block &tensors = entry.front();
  Bufferizer bufferizer(tensors, entry.getBody().emplaceBlock(), kernels, maxRows);
  for (Operation &op : tensors)
    if (failed(bufferizer.visit(&op)))
      return failure();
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

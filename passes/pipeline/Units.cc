#include "passes/pipeline/Units.h"

#include "passes/pipeline/Penalties.h"
#include "passes/precision/Casts.h"
#include "passes/support/OpFacts.h"
#include "passes/support/Regions.h"

#include <map>

using namespace mlir;
using namespace dtc::train;

namespace dtc::pipeline {
namespace {

constexpr int64_t kNone = -1;

/// The ops that need a stage, in order, each with whether it uses a parameter directly.
using PlacedOps = llvm::MapVector<Operation *, bool>;

PlacedOps findPlacedOps(func::FuncOp model) {
  const SymbolTable symbols(model->getParentOp());
  const auto readsParameter = [&](ReadOp read) {
    auto state = symbols.lookup<StateOp>(read.getSource());
    return state && state.getRole() != Role::Counter ? WalkResult::interrupt()
                                                     : WalkResult::advance();
  };
  PlacedOps placed;
  DenseSet<Value> parameters;
  for (Operation &op : model.front().without_terminator()) {
    const SetVector<Value> inputs = inputsOf(&op);
    const bool usesParameter =
        op.walk(readsParameter).wasInterrupted() ||
        llvm::any_of(inputs, [&](Value input) { return parameters.contains(input); });
    if (usesParameter && op.getNumResults() > 0 && isFree(op.getResult(0)))
      parameters.insert(op.getResult(0));
    else if (usesParameter || llvm::any_of(inputs, [&](Value input) {
               return placed.contains(input.getDefiningOp());
             }))
      placed[&op] = usesParameter;
  }
  return placed;
}

/// The stage that the op's guard names, or kNone. A loop or branch goes by all guards within it.
FailureOr<int64_t> guardOf(Operation *op) {
  int64_t stage = kNone;
  const WalkResult walked = op->walk<WalkOrder::PreOrder>([&](Operation *inner) -> WalkResult {
    const auto guard = inner->getAttrOfType<IntegerAttr>(kStageAttr);
    if (!guard || (inner != op && inner->getNumOperands() == 0))
      return WalkResult::advance();
    if (stage == kNone)
      stage = guard.getInt();
    if (stage == guard.getInt())
      return WalkResult::advance();
    auto error = emitError(op->getLoc())
                 << "a loop or branch stays on one stage, and this one is on stage " << stage;
    error.attachNote(inner->getLoc()) << "but this op in it is on stage " << guard.getInt();
    return error;
  });
  if (walked.wasInterrupted())
    return failure();
  return stage;
}

/// `stages` holds the guards. An op without one joins the latest of its inputs. If that settles
/// nothing, it goes to stage 0 where no guard names that, and otherwise to its first user.
LogicalResult inferUnguarded(UnitMap &stages) {
  const bool namesFirst = llvm::is_contained(llvm::make_second_range(stages), 0);
  SmallVector<Operation *> late;
  for (auto &[op, stage] : stages) {
    int64_t earliest = namesFirst ? kNone : 0;
    for (const Value input : inputsOf(op)) {
      const auto *source = stages.find(input.getDefiningOp());
      if (source == stages.end())
        continue;
      if (stage != kNone && source->second > stage) {
        auto error = emitError(op->getLoc())
                     << "values only go to later stages, and this op is on stage " << stage;
        error.attachNote(input.getLoc()) << "but it uses this value from stage " << source->second;
        return error;
      }
      earliest = std::max(earliest, source->second);
    }
    // It is cheaper to send what has not been widened yet.
    if (stage == kNone && (earliest == kNone || isWidening(op)))
      late.push_back(op);
    stage = std::max(stage, earliest);
  }

  for (Operation *op : llvm::reverse(late)) {
    SmallVector<int64_t> users;
    for (Operation *user : op->getUsers())
      if (const auto *found = stages.find(op->getBlock()->findAncestorOpInBlock(*user));
          found != stages.end())
        users.push_back(found->second);
    if (!users.empty())
      stages[op] = *llvm::min_element(users);
  }
  return success();
}

/// Numbers those that have ops from 0.
Units withoutGaps(UnitMap unitOf) {
  std::map<int64_t, int64_t> numbers;
  for (const auto &[op, unit] : unitOf)
    numbers[unit] = 0;
  int64_t count = 0;
  for (auto &[unit, number] : numbers)
    number = count++;
  for (auto &[op, unit] : unitOf)
    unit = numbers[unit];
  return {std::move(unitOf), count};
}

StringRef layerWithin(Operation *op) {
  StringRef layer;
  op->walk<WalkOrder::PreOrder>(
      [&](Operation *inner) { layer = layer.empty() ? layerOf(inner) : layer; });
  return layer;
}

/// Each layer is a unit. So is what uses a parameter outside the layers, such as a model's head.
/// Returns the number of layers.
int64_t groupByLayers(const PlacedOps &placed, UnitMap &unitOf) {
  int64_t layers = 0;
  int64_t unit = kNone;
  StringRef current;
  for (const auto &[op, usesParameter] : placed) {
    const StringRef layer = layerWithin(op);
    if (unit == kNone || (layer != current && (usesParameter || !layer.empty()))) {
      ++unit;
      layers += layer.empty() ? 0 : 1;
      current = layer;
    }
    unitOf[op] = unit;
  }
  return layers;
}

void groupByParameters(const PlacedOps &placed, UnitMap &unitOf) {
  int64_t unit = kNone;
  for (const auto &[op, usesParameter] : placed) {
    unit += usesParameter ? 1 : 0;
    unitOf[op] = unit;
  }
}

} // namespace

FailureOr<Units> findUnits(func::FuncOp model, int64_t stages, int64_t chunks) {
  const PlacedOps placed = findPlacedOps(model);
  UnitMap unitOf;
  for (Operation *op : llvm::make_first_range(placed)) {
    const FailureOr<int64_t> guard = guardOf(op);
    if (failed(guard))
      return failure();
    unitOf[op] = *guard;
  }

  const auto finish = [&](StringRef one, StringRef many, int64_t most) -> FailureOr<Units> {
    movePenalties(model, unitOf);
    Units units = withoutGaps(std::move(unitOf));
    most = units.maxParts = std::min(most, units.count);
    if (stages * chunks <= most)
      return units;
    auto error = emitError(model.getLoc()) << "the pipeline has " << stages << " stages";
    if (chunks > 1)
      error << " of " << chunks << " chunks each";
    return error << ", but the model has only " << most << " " << (most == 1 ? one : many)
                 << "; parallel.pipeline" << (chunks > 1 ? " times chunks" : "")
                 << " can be at most " << std::max<int64_t>(most, 1)
                 << ", unless guards place the model on more stages";
  };
  if (llvm::any_of(unitOf, [](const auto &guard) { return guard.second != kNone; })) {
    if (failed(inferUnguarded(unitOf)))
      return failure();
    return finish("guarded stage", "guarded stages", std::ssize(placed));
  }
  if (const int64_t layers = groupByLayers(placed, unitOf); layers > 0)
    return finish("layer", "layers", layers);
  groupByParameters(placed, unitOf);
  return finish("op with parameters", "ops with parameters", std::ssize(placed));
}

} // namespace dtc::pipeline

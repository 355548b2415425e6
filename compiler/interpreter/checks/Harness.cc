#include "compiler/interpreter/checks/Harness.h"

#include "mlir/IR/TypeUtilities.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"

#include <cmath>

using namespace mlir;

namespace dtc::interpreter {
namespace {

/// A sum that cancels keeps the rounding error of its terms, so a tensor counts as this large.
constexpr double kLeastScale = 1e-2;
/// The least error before a 16-bit rounding can flip it, and a few flips can meet in one value.
constexpr double kRoundings = 8;

/// What is wrong with the first element that differs, or nothing.
std::string differenceOf(const Tensor &expected, const Tensor &actual, double tolerance) {
  if (expected.type != actual.type || expected.shape != actual.shape)
    return " has another type";
  double allowed = allowedError(expected, tolerance);
  std::string difference;
  forEachIndex(expected.shape, [&](Index index) {
    Element wanted = expected[index];
    Element got = actual[index];
    bool agree = wanted.integer == got.integer && std::abs(wanted.real - got.real) <= allowed;
    if (agree || !difference.empty())
      return;
    if (!index.empty())
      difference = llvm::formatv("[{0}]", llvm::iterator_range(index));
    difference += std::isfinite(wanted.real)
                      ? " is " + actual.describe(got) + ", not " + expected.describe(wanted)
                      : " is not finite in the reference, so nothing can be compared";
  });
  return difference;
}

LogicalResult runOptional(Machine &machine, ModuleOp module, StringRef function) {
  return failure(machine.has(function) &&
                 failed(machine.run(function, synthesizeBatch(module, 0, 0))));
}

bool hasSplitTypes(ModuleOp stage) {
  auto isSplit = [](Type type) { return isa<RankedTensorType>(type) && dist::splitOf(type); };
  return stage
      .walk([&](Operation *op) {
        auto state = dyn_cast<train::StateOp>(op);
        bool found = state ? isSplit(state.getType()) : llvm::any_of(op->getResultTypes(), isSplit);
        return found ? WalkResult::interrupt() : WalkResult::advance();
      })
      .wasInterrupted();
}

SmallVector<train::StateOp> statesOf(ModuleOp module) {
  SmallVector<train::StateOp> states;
  for (ModuleOp stage : dist::stagesOf(module))
    llvm::append_range(states, stage.getOps<train::StateOp>());
  return states;
}

struct Comparison {
  ModuleOp module;
  Machine &expected;
  Machine &actual;
  double tolerance;

  LogicalResult compare(const Twine &where, ArrayRef<NamedTensor> wanted,
                        ArrayRef<NamedTensor> got) {
    for (const auto &[name, value] : wanted) {
      const Tensor *other = valueNamed(got, name);
      std::string difference = other ? differenceOf(value, *other, tolerance) : " is missing";
      if (!difference.empty())
        return emitError(module.getLoc()) << where << ": " << name << difference;
    }
    return success();
  }

  LogicalResult compareResults(const Twine &when, const Report &wanted, const Report &got) {
    for (int64_t rank = 0; rank < std::ssize(got); ++rank)
      if (failed(compare(when + ", rank " + Twine(rank),
                         wanted[expected.mesh().counterpartOf(rank, actual.mesh())], got[rank])))
        return failure();
    return success();
  }

  LogicalResult compareStates(const Twine &when) {
    FailureOr<Report> wanted = expected.readStates();
    FailureOr<Report> got = failed(wanted) ? wanted : actual.readStates();
    if (failed(got))
      return failure();
    bool sameReplicas = wanted->size() == got->size();
    // Other replicas see other rows.
    for (train::StateOp state : statesOf(module))
      if (!sameReplicas && state.getPerReplica())
        llvm::erase_if(wanted->front(), [&](const NamedTensor &named) {
          return named.name == nameOfState(state.getSymName());
        });
    for (auto [replica, states] : llvm::enumerate(*got))
      if (failed(compare(when + ", " + nameOfReplica(actual.mesh(), replica),
                         (*wanted)[sameReplicas ? replica : 0], states)))
        return failure();
    return success();
  }

  LogicalResult compareCall(const Twine &when, StringRef function, const Batch &batch) {
    FailureOr<Report> wanted = expected.run(function, batch);
    if (failed(wanted))
      return failure();
    FailureOr<Report> got = actual.run(function, batch);
    return failure(failed(got) || failed(compareResults(when, *wanted, *got)) ||
                   failed(compareStates(when)));
  }
};

} // namespace

LogicalResult runPipeline(ModuleOp module, StringRef pipeline) {
  PassManager passes(module->getName());
  std::string complaint;
  llvm::raw_string_ostream stream(complaint);
  if (failed(parsePassPipeline(pipeline, passes, stream)))
    return emitError(module.getLoc(), "cannot parse the pipeline: ") << complaint;
  return passes.run(module);
}

std::optional<int64_t> batchSizeOf(ModuleOp module) {
  auto size = dist::stagesOf(module).front()->getAttrOfType<IntegerAttr>(train::kBatchSizeAttr);
  return size ? std::optional(size.getInt()) : std::nullopt;
}

OwningOpRef<ModuleOp> runnableCopy(ModuleOp module, int64_t batchSize) {
  OwningOpRef<ModuleOp> copy = module.clone();
  std::string buildStep =
      llvm::formatv("dtc-bound-indices,dtc-build-step{{batch-size={0}}", batchSize);
  if (!batchSizeOf(module) && failed(runPipeline(*copy, buildStep)))
    return nullptr;
  for (ModuleOp stage : dist::stagesOf(*copy)) {
    if (!stage.lookupSymbol(train::kStartupFunction) &&
        failed(runPipeline(stage, "dtc-build-startup")))
      return nullptr;
    if (hasSplitTypes(stage) && failed(runPipeline(stage, "dtc-localize")))
      return nullptr;
  }
  return copy;
}

LogicalResult startUp(Machine &machine, ModuleOp module) {
  for (train::StateOp state : statesOf(module))
    if (isa<train::LoadedAttr>(state.getInitial()) &&
        failed(machine.writeState(state.getSymName(), synthesizeState(state))))
      return failure();
  return failure(failed(machine.run(train::kStartupFunction, synthesizeBatch(module, 0, 0))) ||
                 failed(runOptional(machine, module, train::kRefreshFunction)));
}

const Tensor *valueNamed(ArrayRef<NamedTensor> values, StringRef name) {
  const auto *found = llvm::find_if(values, [&](const auto &named) { return named.name == name; });
  return found == values.end() ? nullptr : &found->value;
}

double toleranceFor(ModuleOp module, const Pass::Option<double> &tolerance) {
  double result = tolerance;
  if (!tolerance.hasValue())
    module.walk([&](Operation *op) {
      for (Type type : op->getResultTypes())
        if (auto real = dyn_cast<FloatType>(getElementTypeOrSelf(type)))
          result = std::max(result,
                            kRoundings * std::exp2(-static_cast<int>(real.getFPMantissaWidth())));
    });
  return result;
}

double allowedError(const Tensor &tensor, double tolerance) {
  double scale = kLeastScale;
  for (Element element : tensor.elements)
    if (std::isfinite(element.real))
      scale = std::max(scale, std::abs(element.real));
  return tolerance * scale;
}

LogicalResult compareTraining(ModuleOp module, Machine &expected, Machine &actual, double tolerance,
                              uint64_t seed) {
  Comparison comparison{module, expected, actual, tolerance};
  if (failed(startUp(expected, module)) || failed(startUp(actual, module)) ||
      failed(comparison.compareStates("start-up")))
    return failure();

  // Short batches come after a full one, whose leftovers they must not see. The first ends inside
  // a micro-batch, and the second leaves every other slot and replica empty.
  int64_t full = *batchSizeOf(module);
  const int64_t sizes[] = {full, (full / 2) + 1, 1, full};
  for (auto [i, rows] : llvm::enumerate(sizes)) {
    Batch batch = synthesizeBatch(module, rows, (seed * std::size(sizes)) + i);
    std::string when = llvm::formatv("step {0} ({1} of {2} rows)", i + 1, rows, full);
    if (failed(comparison.compareCall(when, train::kStepFunction, batch)))
      return failure();
    if (i < 2 && expected.has(train::kEvalFunction) &&
        failed(comparison.compareCall("evaluation after " + when, train::kEvalFunction, batch)))
      return failure();
  }
  for (Machine *machine : {&expected, &actual})
    if (failed(runOptional(*machine, module, train::kFinishFunction)))
      return failure();
  return comparison.compareStates("finish");
}

} // namespace dtc::interpreter

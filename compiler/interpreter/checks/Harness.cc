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

std::string describe(const Tensor &tensor, Element element) {
  return tensor.isFloat() ? llvm::formatv("{0:e8}", element.real).str()
                          : std::to_string(element.integer);
}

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
                      ? " is " + describe(actual, got) + ", not " + describe(expected, wanted)
                      : " is not finite in the reference, so nothing can be compared";
  });
  return difference;
}

LogicalResult runOptional(Machine &machine, ModuleOp module, StringRef function) {
  return failure(machine.has(function) &&
                 failed(machine.run(function, synthesizeBatch(module, 0, 0))));
}

struct Comparison {
  ModuleOp module;
  Machine &expected;
  Machine &actual;
  double tolerance;

  /// One expected rank stands for any number of actual ones.
  LogicalResult compare(const Twine &when, const Report &wanted, const Report &got) {
    for (auto [rank, values] : llvm::enumerate(got)) {
      for (const auto &[name, value] : wanted[rank % wanted.size()]) {
        const Tensor *other = valueNamed(values, name);
        std::string difference = other ? differenceOf(value, *other, tolerance) : " is missing";
        if (!difference.empty())
          return emitError(module.getLoc())
                 << when << ", rank " << rank << ": " << name << difference;
      }
    }
    return success();
  }

  LogicalResult compareStates(const Twine &when) {
    return compare(when, expected.readStates(), actual.readStates());
  }

  LogicalResult compareCall(const Twine &when, StringRef function, const Batch &batch) {
    FailureOr<Report> wanted = expected.run(function, batch);
    if (failed(wanted))
      return failure();
    FailureOr<Report> got = actual.run(function, batch);
    return failure(failed(got) || failed(compare(when, *wanted, *got)) ||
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

OwningOpRef<ModuleOp> runnableCopy(ModuleOp module, int64_t batchSize) {
  OwningOpRef<ModuleOp> copy = module.clone();
  std::string buildStep =
      llvm::formatv("dtc-bound-indices,dtc-build-step{{batch-size={0}}", batchSize);
  if (!module->hasAttr(train::kBatchSizeAttr) && failed(runPipeline(*copy, buildStep)))
    return nullptr;
  if (!copy->lookupSymbol(train::kStartupFunction) &&
      failed(runPipeline(*copy, "dtc-build-startup")))
    return nullptr;
  return copy;
}

LogicalResult startUp(Machine &machine, ModuleOp module) {
  for (train::StateOp state : module.getOps<train::StateOp>())
    if (isa<train::LoadedAttr>(state.getInitial()))
      machine.writeState(state.getSymName(), synthesizeState(state));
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
  int64_t full = module->getAttrOfType<IntegerAttr>(train::kBatchSizeAttr).getInt();
  const int64_t sizes[] = {full, (full / 2) + 1, 1, full};
  for (auto [i, rows] : llvm::enumerate(sizes)) {
    Batch batch = synthesizeBatch(module, rows, (seed * std::size(sizes)) + i);
    std::string when = llvm::formatv("step {0} ({1} of {2} rows)", i + 1, rows, full);
    if (failed(comparison.compareCall(when, train::kStepFunction, batch)))
      return failure();
    if (i < 2 && module.lookupSymbol(train::kEvalFunction) &&
        failed(comparison.compareCall("evaluation after " + when, train::kEvalFunction, batch)))
      return failure();
  }
  for (Machine *machine : {&expected, &actual})
    if (failed(runOptional(*machine, module, train::kFinishFunction)))
      return failure();
  return comparison.compareStates("finish");
}

} // namespace dtc::interpreter

#include "compiler/interpreter/checks/Checks.h"
#include "compiler/interpreter/checks/Harness.h"
#include "runtime/format/Random.h"

#include <cmath>

using namespace mlir;

namespace dtc::interpreter {

#define GEN_PASS_DEF_CHECKGRADIENTSPASS
#include "compiler/interpreter/checks/Checks.h.inc"

namespace {

/// Small enough to seldom cross a kink, such as relu's, and far above double's rounding.
constexpr double kNudge = 1e-7;

struct Direction {
  std::string name;
  Tensor unit;
};

/// Some single elements, spread over the tensor, and then all at once with random weights.
std::vector<Direction> directionsOf(const Tensor &parameter, size_t samples) {
  std::vector<Direction> directions;
  Direction all{" along a random direction", Tensor(parameter.type, parameter.shape)};
  size_t count = parameter.elements.size();
  forEachIndex(parameter.shape, [&](Index index) {
    size_t place = flatten(index, parameter.shape);
    all.unit[index] = (2.0 * random::uniform(count, place) - 1) / std::sqrt(count);
    if (place * samples % count < samples) {
      directions.push_back({llvm::formatv("[{0}]", llvm::iterator_range(index)),
                            Tensor(parameter.type, parameter.shape)});
      directions.back().unit[index] = 1.0;
    }
  });
  directions.push_back(std::move(all));
  return directions;
}

/// The loss of a step that only computes it, as a function of the states.
class Loss {
public:
  Loss(ModuleOp module, Interpreter &machine, const Batch &batch)
      : module(module), machine(machine), batch(batch), start(machine.readStates()->front()) {}

  const Tensor &startOf(train::StateOp state) const {
    return *valueNamed(start, nameOfState(state.getSymName()));
  }

  FailureOr<double> slope(train::StateOp parameter, const Tensor &direction) {
    FailureOr<double> above = at(parameter, direction, kNudge);
    FailureOr<double> below = failed(above) ? above : at(parameter, direction, -kNudge);
    if (failed(below))
      return failure();
    return (*above - *below) / (2 * kNudge);
  }

private:
  FailureOr<double> at(train::StateOp parameter, const Tensor &direction, double distance) {
    // A step may count itself, and would then drop other elements the next time.
    for (train::StateOp state : module.getOps<train::StateOp>())
      if (failed(machine.writeState(state.getSymName(), startOf(state))))
        return failure();
    Tensor moved = startOf(parameter);
    for (auto [element, unit] : llvm::zip_equal(moved.elements, direction.elements))
      element.real += distance * unit.real;
    if (failed(machine.writeState(parameter.getSymName(), moved)))
      return failure();
    FailureOr<Report> results = machine.run(train::kStepFunction, batch);
    if (failed(results))
      return failure();
    return valueNamed(results->front(), "loss")->scalar().real;
  }

  ModuleOp module;
  Interpreter &machine;
  const Batch &batch;
  std::vector<NamedTensor> start;
};

struct CheckGradientsPass : impl::CheckGradientsPassBase<CheckGradientsPass> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(check()))
      signalPassFailure();
  }

  LogicalResult check() {
    OwningOpRef<ModuleOp> model = getOperation().clone();
    if (failed(interpreter::runPipeline(*model, "dtc-check-model,dtc-key-randomness")))
      return failure();
    OwningOpRef<ModuleOp> forward = runnableCopy(*model, rows);
    if (!forward)
      return failure();
    Batch batch = synthesizeBatch(*forward, rows, seed);
    FailureOr<Report> gradients = differentiate(*forward, batch);
    if (failed(gradients))
      return failure();

    std::unique_ptr<Interpreter> machine = Interpreter::create(*forward, Precision::Exact);
    if (!machine || failed(startUp(*machine, *forward)))
      return failure();
    Loss loss(*forward, *machine, batch);
    for (train::StateOp state : forward->getOps<train::StateOp>())
      if (state.getRole() == train::Role::Parameter &&
          failed(checkParameter(state, gradients->front(), loss)))
        return failure();
    return success();
  }

  static FailureOr<Report> differentiate(ModuleOp forward, const Batch &batch) {
    OwningOpRef<ModuleOp> module = forward.clone();
    if (failed(interpreter::runPipeline(*module, "dtc-autodiff")))
      return failure();
    std::unique_ptr<Interpreter> machine = Interpreter::create(*module, Precision::Exact);
    if (!machine || failed(startUp(*machine, *module)))
      return failure();
    return machine->run(train::kStepFunction, batch);
  }

  LogicalResult checkParameter(train::StateOp state, ArrayRef<NamedTensor> results, Loss &loss) {
    const Tensor &value = loss.startOf(state);
    std::string name = nameOfGradient(state.getSymName());
    const Tensor *found = valueNamed(results, name);
    Tensor gradient = found ? *found : Tensor(value.type, value.shape);
    for (const Direction &direction : directionsOf(value, samples)) {
      double claimed = 0;
      for (auto [element, unit] : llvm::zip_equal(gradient.elements, direction.unit.elements))
        claimed += element.real * unit.real;
      FailureOr<double> measured = loss.slope(state, direction.unit);
      if (failed(measured))
        return failure();
      if (!(std::abs(claimed - *measured) <= allowedError(gradient, tolerance)))
        return emitError(state.getLoc())
               << llvm::formatv("{0}{1} is {2:e8}, but finite differences give {3:e8}", name,
                                direction.name, claimed, *measured)
                      .str();
    }
    return success();
  }
};

} // namespace
} // namespace dtc::interpreter

#include "compiler/Lowering.h"
#include "compiler/interpreter/checks/Checks.h"
#include "compiler/interpreter/checks/Harness.h"
#include "passes/analysis/Target.h"
#include "runtime/comm/Communicator.h"
#include "runtime/executor/Session.h"

using namespace mlir;

namespace dtc::interpreter {

#define GEN_PASS_DEF_CHECKCOMPILEDPASS
#include "compiler/interpreter/checks/Checks.h.inc"

namespace {

class SynthesizedSource final : public runtime::BatchSource {
public:
  explicit SynthesizedSource(const Batch &batch) : batch(batch) {}

  int64_t rows() const override { return batch.rows; }
  void read(const format::InputT &input, int64_t row,
            std::span<std::byte> destination) const override {
    llvm::copy(batch.inputs.at(input.name).rows(row, 1).bytes(), destination.begin());
  }
  std::string describe(const format::InputT &, int64_t row) const override {
    return "made-up row " + std::to_string(row);
  }

private:
  const Batch &batch;
};

/// A program in the runtime. Its functions throw as the runtime's do.
class Compiled final : public Machine {
public:
  Compiled(ModuleOp module, Program program, int threads)
      : module(module), communicator(runtime::createSoloCommunicator()),
        session(std::move(program), *communicator, threads) {}

  Mesh mesh() const override { return {}; }
  bool has(StringRef function) const override { return module.lookupSymbol(function) != nullptr; }

  FailureOr<Report> run(StringRef function, const Batch &batch) override {
    runtime::Outputs outputs;
    if (function == train::kStartupFunction)
      session.startUp();
    else if (function == train::kRefreshFunction)
      session.refresh();
    else if (function == train::kStepFunction)
      outputs = session.step(SynthesizedSource(batch));
    else if (function == train::kEvalFunction)
      outputs = session.evaluate(SynthesizedSource(batch));
    else if (function == train::kFinishFunction)
      session.finish();

    Report report(1);
    for (const auto &[name, value] : outputs) {
      report.front().push_back({name, Tensor(Float32Type::get(module.getContext()), {})});
      report.front().back().value.elements.front() = value;
    }
    return report;
  }

  FailureOr<Report> readStates() const override {
    Report report(1);
    for (const auto &state : session.stage().states) {
      auto type = cast<ShapedType>(module.lookupSymbol<train::StateOp>(state->name).getType());
      std::vector<std::byte> bytes(type.getNumElements() * train::byteWidth(type.getElementType()));
      session.readState(*state, 0, bytes);
      report.front().push_back(
          {nameOfState(state->name),
           Tensor::fromBytes(type.getElementType(), type.getShape(), bytes.data())});
    }
    return report;
  }

  LogicalResult writeState(StringRef name, const Tensor &value) override {
    for (const auto &state : session.stage().states)
      if (state->name == name)
        session.writeState(*state, 0, value.bytes());
    return success();
  }

private:
  mutable ModuleOp module;
  std::unique_ptr<runtime::Communicator> communicator;
  runtime::Session session;
};

struct CheckCompiledPass : impl::CheckCompiledPassBase<CheckCompiledPass> {
  using Base::Base;

  void runOnOperation() override {
    try {
      if (failed(check(getOperation())))
        signalPassFailure();
    } catch (const std::exception &error) {
      emitError(getOperation().getLoc(), "the runtime failed: ") << error.what();
      signalPassFailure();
    }
  }

  LogicalResult check(ModuleOp module) {
    if (!module.lookupSymbol(train::kStartupFunction))
      return emitError(module.getLoc(), "dtc-check-compiled needs what dtc-training-step makes");
    FailureOr<Mesh> mesh = Mesh::of(module);
    if (failed(mesh))
      return failure();
    if (mesh->ranks() != 1)
      return emitError(module.getLoc(), "dtc-check-compiled runs only one rank");

    OwningOpRef<ModuleOp> lowered = module.clone();
    if (cuda)
      targetCuda(*lowered);
    if (failed(interpreter::runPipeline(*lowered, pipeline)))
      return failure();
    std::unique_ptr<format::ProgramT> program = compiler::emitProgram(*lowered);
    std::unique_ptr<Interpreter> expected = program ? Interpreter::create(module) : nullptr;
    if (!expected)
      return failure();
    Compiled actual(*lowered, Program(std::move(program)), static_cast<int>(threads));
    return compareTraining(module, *expected, actual, toleranceFor(module, tolerance), seed);
  }
};

} // namespace
} // namespace dtc::interpreter

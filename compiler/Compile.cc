#include "dtc/Compile.h"

#include "compiler/Lowering.h"
#include "compiler/PassDump.h"
#include "compiler/PassSettings.h"
#include "compiler/Preparation.h"
#include "compiler/builder/Diagnostics.h"
#include "compiler/builder/ModelIr.h"
#include "dialects/dist/Dist.h"
#include "dtc/Error.h"
#include "passes/analysis/Target.h"
#include "runtime/format/Mesh.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringSet.h"

#include <chrono>
#include <format>

namespace dtc {
namespace compiler {
namespace {

using Clock = std::chrono::steady_clock;

/// Makes what a strategy's pass reports start with that strategy's place in the job.
class StrategyBlame : public mlir::PassInstrumentation {
public:
  StrategyBlame(const PreparedJob &job, Diagnostics &diagnostics)
      : job(job), diagnostics(diagnostics) {}

  void runBeforePass(mlir::Pass *pass, mlir::Operation *) override {
    if (const auto key = strategyKeyOf(pass->getArgument(), job.settings))
      diagnostics.setSubject(placeOf(job.origins, *key));
  }
  void runAfterPass(mlir::Pass *pass, mlir::Operation *) override {
    if (strategyKeyOf(pass->getArgument(), job.settings))
      diagnostics.setSubject("");
  }

private:
  const PreparedJob &job;
  Diagnostics &diagnostics;
};

/// Such as "rank 3 of 4: data 1, tensor 1".
std::string describeRank(const format::Mesh &mesh, int rank) {
  std::string text = std::format("rank {} of {}", rank, format::rankCount(mesh));
  const char *separator = ":";
  for (const format::Axis axis : format::EnumValuesAxis()) {
    const bool isPartOfData = axis == format::Axis::Shard || axis == format::Axis::Copy;
    if (format::sizeOf(mesh, axis) > 1 && (!isPartOfData || mesh.shard() > 1))
      text += std::format("{} {} {}", std::exchange(separator, ","),
                          llvm::StringRef(format::EnumNameAxis(axis)).lower(),
                          format::coordinateOf(mesh, rank, axis));
  }
  return text;
}

/// One trip of a model through the passes, in a context of its own.
class Compilation {
public:
  Compilation(const PreparedJob &job, const CompileOptions &options)
      : context(makeModelContext()), module(parseModel(job.model.contents(), *context)),
        diagnostics(context.get(), options.onWarning) {
    // Only now, so that a model cannot use the dialects of later stages.
    mlir::DialectRegistry registry;
    registerDialects(registry);
    context->appendDialectRegistry(registry);

    markLoadedStates(job.model.contents().weights);
    if ((*module)->hasAttr(kTargetAttr))
      failAt(module->getLoc(), "a model cannot set " + kTargetAttr);
    if (options.device == DeviceKind::Cuda)
      targetCuda(*module);
    lower(job, options);
  }

  std::unique_ptr<format::ProgramT> emit() {
    std::unique_ptr<format::ProgramT> program = emitProgram(*module);
    diagnostics.check(mlir::success(program != nullptr));
    return program;
  }

  /// Prints the rank's stage, without the functions and kernels that `entryPoint` does not reach.
  std::string print(llvm::StringRef entryPoint, int rank) {
    const format::Mesh mesh = describeMesh(*module);
    mlir::OwningOpRef<mlir::ModuleOp> stage =
        dist::stagesOf(*module)[format::stageOf(mesh, rank)].clone();
    const mlir::SymbolTable symbols(*stage);
    llvm::SetVector<mlir::Operation *> reached;
    reached.insert(symbols.lookup(entryPoint));
    for (std::size_t next = 0; next < reached.size(); ++next)
      if (const auto uses = mlir::SymbolTable::getSymbolUses(reached[next]))
        for (const mlir::SymbolTable::SymbolUse &use : *uses)
          reached.insert(symbols.lookup(use.getSymbolRef().getRootReference()));
    for (mlir::Operation &op : llvm::make_early_inc_range(stage->getOps()))
      if (op.getNumRegions() > 0 && !reached.contains(&op))
        op.erase();

    std::string text = std::format("// {}\n", describeRank(mesh, rank));
    llvm::raw_string_ostream stream(text);
    stage->print(stream);
    return text;
  }

private:
  void markLoadedStates(const std::vector<format::WeightSourceT> &weights) {
    llvm::StringSet<> loaded;
    for (const format::WeightSourceT &source : weights)
      loaded.insert(source.state);
    for (auto state : module->getOps<train::StateOp>()) {
      if (loaded.contains(state.getSymName()))
        state.setInitialAttr(train::LoadedAttr::get(context.get()));
      else if (llvm::isa<train::LoadedAttr>(state.getInitial()))
        failAt(state.getLoc(), "'" + state.getSymName() +
                                   "' starts as #train.loaded, but model.weights does not give it");
    }
  }

  void lower(const PreparedJob &job, const CompileOptions &options) {
    auto passes = mlir::PassManager::on<mlir::ModuleOp>(context.get());
    buildDefaultPipeline(passes, job.settings);
    passes.addInstrumentation(std::make_unique<StrategyBlame>(job, diagnostics));
    // Verifying after each pass would take longer than the passes do.
    passes.enableVerifier(false);

    PassDump *dump = nullptr;
    if (!options.dumpIr.empty()) {
      auto instrumentation = std::make_unique<PassDump>(options.dumpIr);
      dump = instrumentation.get();
      passes.addInstrumentation(std::move(instrumentation));
    }
    diagnostics.check(passes.run(*module));
    if (dump != nullptr)
      dump->finish(*module);
    if (failed(mlir::verify(*module)))
      throw Error("the passes left invalid IR, which is a bug in dtc: " + diagnostics.error());
  }

  std::unique_ptr<mlir::MLIRContext> context;
  mlir::OwningOpRef<mlir::ModuleOp> module;
  Diagnostics diagnostics;
};

Program compilePrepared(PreparedJob job, const CompileOptions &options, Clock::time_point start) {
  std::unique_ptr<format::ProgramT> program = Compilation(job, options).emit();
  for (const format::WeightSourceT &source : job.model.contents().weights)
    program->weights.push_back(std::make_unique<format::WeightSourceT>(source));
  if (const auto &mapping = job.model.contents().mapping)
    program->mapping = std::make_unique<format::WeightMappingT>(*mapping);
  program->run = std::move(job.run);
  program->compile_seconds = std::chrono::duration<double>(Clock::now() - start).count();
  return Program(std::move(program));
}

} // namespace
} // namespace compiler

Program compile(const Job &job, const CompileOptions &options) {
  const auto start = compiler::Clock::now();
  Program program = compiler::compilePrepared(compiler::prepare(job), options, start);
  compiler::checkTokenWidth(job, program.contents());
  return program;
}

Program compile(const Model &model, const TrainingSettings &settings,
                const CompileOptions &options) {
  const auto start = compiler::Clock::now();
  return compiler::compilePrepared(compiler::prepare(model, settings), options, start);
}

std::string printIr(const Job &job, ProgramPart part, int rank, const CompileOptions &options) {
  const compiler::PreparedJob prepared = compiler::prepare(job);
  const PipelineSettings &layout = prepared.settings;
  const std::int64_t ranks = layout.replicas * layout.stages * layout.tensorRanks;
  if (rank < 0 || rank >= ranks)
    throw InputError(
        std::format("there is no rank {}: the job's ranks are 0 to {}", rank, ranks - 1));
  return compiler::Compilation(prepared, options)
      .print(part == ProgramPart::Startup ? train::kStartupFunction : train::kStepFunction, rank);
}

} // namespace dtc

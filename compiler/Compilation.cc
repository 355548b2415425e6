#include "compiler/Compilation.h"

#include "compiler/CustomPasses.h"
#include "compiler/PassDump.h"
#include "compiler/PassSettings.h"
#include "compiler/builder/ModelIr.h"
#include "dialects/train/Train.h"
#include "dtc/Error.h"
#include "passes/analysis/Target.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Pass/Pass.h"
#include "llvm/ADT/StringSet.h"

namespace dtc::compiler {
namespace {

/// Makes what a pass reports start with its strategy's place in the job, or with its flag.
class StrategyBlame : public mlir::PassInstrumentation {
public:
  StrategyBlame(const Origins &origins, const PipelineSettings &settings, Diagnostics &diagnostics)
      : origins(origins), settings(settings), diagnostics(diagnostics) {}

  void runBeforePass(mlir::Pass *pass, mlir::Operation *) override {
    if (const auto subject = subjectOf(pass))
      diagnostics.setSubject(*subject);
  }
  void runAfterPass(mlir::Pass *pass, mlir::Operation *) override {
    if (subjectOf(pass))
      diagnostics.setSubject("");
  }

private:
  std::optional<std::string> subjectOf(mlir::Pass *pass) const {
    if (const auto key = strategyKeyOf(pass->getArgument(), settings))
      return placeOf(origins, *key);
    return flagOfCustomPass(pass->getArgument(), settings.custom);
  }

  const Origins &origins;
  const PipelineSettings &settings;
  Diagnostics &diagnostics;
};

void markLoadedStates(mlir::ModuleOp module, const std::vector<format::WeightSourceT> &weights) {
  llvm::StringSet<> loaded;
  for (const format::WeightSourceT &source : weights)
    loaded.insert(source.state);
  for (auto state : module.getOps<train::StateOp>()) {
    if (loaded.contains(state.getSymName()))
      state.setInitialAttr(train::LoadedAttr::get(module.getContext()));
    else if (llvm::isa<train::LoadedAttr>(state.getInitial()))
      failAt(state.getLoc(), "'" + state.getSymName() +
                                 "' starts as #train.loaded, but model.weights does not give it");
  }
}

} // namespace

Compilation::Compilation(const PreparedJob &job, const CompileOptions &options)
    : job(job), settings(job.settings), dumpFolder(options.dumpIr), plugins(options.plugins),
      context(makeModelContext()), root(parseModel(job.model.contents(), *context)),
      reports(context.get(), options.onWarning) {
  // Only now, so that a model cannot use the dialects of later stages.
  mlir::DialectRegistry registry;
  registerDialects(registry);
  context->appendDialectRegistry(registry);

  markLoadedStates(*root, job.model.contents().weights);
  if ((*root)->hasAttr(kTargetAttr))
    failAt(root->getLoc(), "a model cannot set " + kTargetAttr);
  if (options.device == DeviceKind::Cuda)
    targetCuda(*root);
  if (CustomPasses custom = loadCustomPasses(options); !custom.empty())
    settings.custom = std::move(custom);
}

void Compilation::lower(PassSetup instrument) {
  run([&](mlir::PassManager &passes) {
    buildDefaultPipeline(passes, settings);
    if (instrument)
      instrument(passes);
  });
}

void Compilation::run(PassSetup build) {
  auto passes = mlir::PassManager::on<mlir::ModuleOp>(context.get());
  passes.addInstrumentation(std::make_unique<StrategyBlame>(job.job.origins, settings, reports));
  // Verifying after each pass takes longer than the passes do, but dtc's must not meet invalid IR.
  passes.enableVerifier(!settings.custom.empty());
  build(passes);

  PassDump *dump = nullptr;
  if (!dumpFolder.empty()) {
    auto instrumentation = std::make_unique<PassDump>(dumpFolder, plugins);
    dump = instrumentation.get();
    passes.addInstrumentation(std::move(instrumentation));
  }
  reports.check(passes.run(*root));
  if (dump != nullptr)
    dump->finish(*root);
  if (failed(mlir::verify(*root)))
    throw Error("the passes left invalid IR, which is a bug in dtc: " + reports.error());
}

std::unique_ptr<format::ProgramT> Compilation::emit(Emission emission) {
  std::unique_ptr<format::ProgramT> program = emitProgram(*root, emission);
  reports.check(mlir::success(program != nullptr));
  return program;
}

Program finishProgram(PreparedJob job, std::unique_ptr<format::ProgramT> program) {
  for (const format::WeightSourceT &source : job.model.contents().weights)
    program->weights.push_back(std::make_unique<format::WeightSourceT>(source));
  if (const auto &mapping = job.model.contents().mapping)
    program->mapping = std::make_unique<format::WeightMappingT>(*mapping);
  program->run = std::move(job.run);
  return Program(std::move(program), job.model.contents().weightsInMemory);
}

} // namespace dtc::compiler

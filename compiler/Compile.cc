#include "dtc/Compile.h"

#include "compiler/Compilation.h"
#include "compiler/CompileToResume.h"
#include "compiler/MicroBatchWarnings.h"
#include "dialects/dist/Dist.h"
#include "dialects/train/Train.h"
#include "dtc/Error.h"
#include "runtime/format/Mesh.h"

#include "llvm/ADT/SetVector.h"

#include <chrono>
#include <format>

namespace dtc {
namespace compiler {
namespace {

using Clock = std::chrono::steady_clock;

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

/// Prints the rank's stage, without the functions and kernels that `entryPoint` does not reach.
std::string print(mlir::ModuleOp module, llvm::StringRef entryPoint, int rank) {
  const format::Mesh mesh = describeMesh(module);
  mlir::OwningOpRef<mlir::ModuleOp> stage =
      dist::stagesOf(module)[format::stageOf(mesh, rank)].clone();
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

Program compilePrepared(const Job &given, PreparedJob job, const CompileOptions &options,
                        Clock::time_point start) {
  Compilation compilation(job, options);
  compilation.lower();
  warnOfMicroBatches(given, job, options);
  std::unique_ptr<format::ProgramT> program = compilation.emit(Emission::Whole);
  program->compile_seconds = std::chrono::duration<double>(Clock::now() - start).count();
  return finishProgram(std::move(job), std::move(program));
}

Program compileJob(const Job &job, const CompileOptions &options, bool resumes) {
  const auto start = Clock::now();
  Program program =
      compilePrepared(job, resumes ? prepareToResume(job) : prepare(job), options, start);
  checkTokenWidth(job, program.contents());
  return program;
}

} // namespace

Program compileToResume(const Job &job, const CompileOptions &options) {
  return compileJob(job, options, /*resumes=*/true);
}

} // namespace compiler

Program compile(const Job &job, const CompileOptions &options) {
  return compiler::compileJob(job, options, /*resumes=*/false);
}

Program compile(const Model &model, const TrainingSettings &settings,
                const CompileOptions &options) {
  const auto start = compiler::Clock::now();
  return compiler::compilePrepared({.train = settings.train, .strategy = settings.strategy},
                                   compiler::prepare(model, settings), options, start);
}

std::string printIr(const Job &job, ProgramPart part, int rank, const CompileOptions &options) {
  const compiler::PreparedJob prepared = compiler::prepare(job);
  const PipelineSettings &layout = prepared.settings;
  const std::int64_t ranks = layout.replicas * layout.stages * layout.tensorRanks;
  if (rank < 0 || rank >= ranks)
    throw InputError(
        std::format("there is no rank {}: the job's ranks are 0 to {}", rank, ranks - 1));
  compiler::Compilation compilation(prepared, options);
  compilation.lower();
  return compiler::print(
      compilation.module(),
      part == ProgramPart::Startup ? train::kStartupFunction : train::kStepFunction, rank);
}

} // namespace dtc

#include "compiler/CompileToResume.h"
#include "compiler/plan/Report.h"
#include "runtime/checkpoint/Checkpoint.h"
#include "tools/common/Fit.h"
#include "tools/common/Ranks.h"
#include "tools/dtc/Commands.h"
#include "tools/dtc/Search.h"

namespace dtc::cli {
namespace {

struct TrainFlags {
  JobFlags job;
  RunFlags run;
};

/// What takes the memory, and what would help.
std::string explainMisfit(const Job &job, const JobFlags &flags, const CompileOptions &options) {
  constexpr std::size_t kValues = 5;
  // Compiling has given the warnings already.
  const compiler::Draft drafted = compiler::draft(job, compiler::quietly(options));
  const auto load = [&](const compiler::Overrides &more) { return flags.load(more); };
  const auto remedies = compiler::findRemedies(job, drafted, {load, tightestDemand, options});
  return "\n" + compiler::printSection(compiler::describeLargestValues(drafted, kValues)) + "\n" +
         compiler::printSection(compiler::describeRemedies(remedies)) +
         "\n`dtc plan` shows more. DTC_MEMORY=SIZE overrides what the host seems to have.";
}

bool startsFromCheckpoint(const RunFlags &flags) {
  return flags.resume && (!flags.resume->empty() || !runtime::listCheckpoints(flags.out).empty());
}

Program compileForTraining(const TrainFlags &flags) {
  CompileOptions options = flags.job.options;
  options.device = chooseDevice(flags.run);
  if (options.device == DeviceKind::Cuda)
    runtime::requireGpu();
  const JobFlags settled =
      settleLayout(flags.job, {.device = options.device, .threads = flags.run.threads});
  const Job job = settled.load();
  checkLaunchedRanks(job.parallel.data, job.parallel.tensor, job.parallel.pipeline);
  Program program = startsFromCheckpoint(flags.run) ? compiler::compileToResume(job, options)
                                                    : compile(job, options);
  if (const format::Demand demand = tightestDemand(program.contents()); !demand.fits())
    throw InputError(describeMisfit(demand) + "\n" + explainMisfit(job, settled, options));
  return program;
}

} // namespace

void addTrainCommand(CLI::App &app) {
  const auto flags = std::make_shared<TrainFlags>();
  CLI::App &command = addJobCommand(app, "train", "Compile a job and run it", flags->job);
  addRunFlags(command, flags->run);
  command.callback(
      [flags] { compileAndRun([&] { return compileForTraining(*flags); }, flags->run); });
}

} // namespace dtc::cli

// From dtc to dtc-run.
#include "runtime/comm/Communicator.h"
#include "runtime/format/Serialize.h"
#include "runtime/training/RunFolder.h"
#include "tools/common/CommandLine.h"
#include "tools/common/Process.h"
#include "tools/common/Ranks.h"
#include "tools/common/StopSignals.h"

#include <algorithm>
#include <format>

namespace fs = std::filesystem;

namespace dtc::cli {

std::vector<std::string> runCommand(const fs::path &program, const RunFlags &flags) {
  // The path is absolute so that neither dtc-run nor mpiexec can take it for a flag.
  std::vector<std::string> command = {
      fs::read_symlink("/proc/self/exe").replace_filename("dtc-run"), fs::absolute(program)};
  if (!flags.out.empty())
    command.push_back("--out=" + flags.out.string());
  if (flags.resume)
    command.push_back(flags.resume->empty() ? "--resume" : "--resume=" + flags.resume->string());
  if (flags.resetsData)
    command.emplace_back("--reset-data");
  if (!flags.trial.empty())
    command.push_back("--trial=" + flags.trial.string());
  if (flags.threads > 0)
    command.push_back(std::format("--threads={}", flags.threads));
  if (flags.timeout > 0)
    command.push_back(std::format("--timeout={}", flags.timeout));
  if (flags.stopTime) {
    const std::chrono::duration<double> left = *flags.stopTime - std::chrono::steady_clock::now();
    command.push_back(std::format("--time-limit={}", std::max(left.count(), 1e-3)));
  }
  if (flags.restarts > 0)
    command.push_back(std::format("--restarts={}", flags.restarts));
  if (flags.profiles)
    command.emplace_back("--profile");
  if (flags.cuda.usesGraphs)
    command.emplace_back("--cuda-graphs");
  if (flags.cuda.transport != runtime::CudaTransport::Automatic)
    command.emplace_back(flags.cuda.transport == runtime::CudaTransport::Nccl ? "--transport=nccl"
                                                                              : "--transport=mpi");
  return command;
}

void compileAndRun(const std::function<Program()> &compile, const RunFlags &flags) {
  // MPI does not survive exec, so it starts in dtc-run, where the first rank shares the program.
  const LaunchedRank launched = findLaunchedRank();
  const MemoryFile program("dtc-program");
  try {
    if (launched.rank == 0) {
      exitOnStopSignals();
      runtime::RunFolder::checkUsable(flags.out, flags.resume.has_value());
      runtime::writeAll(program.descriptor, format::serialize(compile()), "the program");
    }
    holdStopSignals();
    replaceProcess(runCommand(program.path(), flags));
  } catch (...) {
    // The others are waiting to start MPI. Joining them is the one way to end them everywhere.
    if (launched.ranks > 1)
      runtime::createMpiCommunicator();
    throw;
  }
}

} // namespace dtc::cli

#include "runtime/comm/Communicator.h"
#include "runtime/format/Program_generated.h"
#include "runtime/format/Serialize.h"
#include "runtime/io/MappedFile.h"
#include "runtime/training/RunFolder.h"
#include "runtime/training/Training.h"
#include "tools/common/CommandLine.h"
#include "tools/common/Process.h"
#include "tools/common/Ranks.h"
#include "tools/dtc-run/Deadline.h"
#include "tools/dtc-run/StallBoard.h"
#include "tools/dtc-run/Supervisor.h"

#include <format>
#include <optional>

using namespace dtc;

namespace {

using Seconds = std::chrono::duration<double>;

/// MPI is slow to start and to end on many hosts, however short the timeout.
constexpr Seconds kMinStartTime{60};

struct Arguments {
  std::filesystem::path program;
  cli::RunFlags flags;
  /// Only in a rank that dtc-run started: whether that dtc-run's standard error is a terminal.
  std::optional<bool> supervisorHasTerminal;
  std::filesystem::path stallBoard;
};

/// Only the first rank reads the file, so the others need not be able to see it.
Program shareProgram(const std::filesystem::path &path, runtime::Communicator &communicator) {
  std::vector<std::byte> bytes;
  if (communicator.rank() == 0) {
    const runtime::MappedFile file(path);
    bytes.assign(file.bytes().begin(), file.bytes().end());
  }
  communicator.broadcast(bytes);
  return format::deserialize(bytes, path.string());
}

void train(const Program &program, runtime::Communicator &communicator,
           const Arguments &arguments) {
  const format::Mesh &mesh = program.contents().mesh;
  cli::checkLaunchedRanks(mesh.data(), mesh.tensor(), mesh.pipeline());
  const int threads = arguments.flags.threads;
  runtime::train(program, communicator,
                 {.out = arguments.flags.out,
                  .resume = arguments.flags.resume,
                  .resetsData = arguments.flags.resetsData,
                  .threads = threads > 0 ? threads : runtime::defaultThreadCount(),
                  .isTerminal = arguments.supervisorHasTerminal.value_or(cli::hasTerminal())});
}

void runAsRank(const Arguments &arguments) {
  const int rank = cli::findLaunchedRank().rank;
  runtime::WaitOptions waits = {
      .onTimeout = [](const std::string &message) { cli::reportFailure(cli::kFailed, message); }};
  if (arguments.flags.timeout > 0)
    waits.timeout = Seconds(arguments.flags.timeout);
  if (!arguments.stallBoard.empty())
    waits.stallNote = cli::openStallNote(arguments.stallBoard, rank);
  const auto awaitOthers = [&](std::string_view action) {
    const Seconds limit = std::max(waits.timeout, kMinStartTime);
    cli::setDeadline(limit,
                     std::format("rank {}: timed out after {} s, waiting for the other ranks "
                                 "to {}",
                                 rank, limit.count(), action));
  };

  // Under the user's launcher, the first rank may still be compiling.
  if (rank == 0 || arguments.supervisorHasTerminal)
    awaitOthers("start");
  const auto communicator = runtime::createMpiCommunicator(waits);
  cli::clearDeadline();
  train(shareProgram(arguments.program, *communicator), *communicator, arguments);
  communicator->barrier();
  awaitOthers("end");
}

int startRanks(int ranks, const Arguments &arguments) {
  runtime::RunFolder::checkUsable(arguments.flags.out, arguments.flags.resume.has_value());
  std::vector<std::string> command = cli::runCommand(arguments.program, arguments.flags);
  command.push_back(std::format("--supervisor-has-terminal={}", cli::hasTerminal()));
  return cli::superviseRanks(ranks, command);
}

int run(const Arguments &arguments) {
  if (arguments.supervisorHasTerminal)
    cli::reportToSupervisor();
  if (cli::findLaunchedRank().ranks > 1) {
    runAsRank(arguments);
    return 0;
  }

  std::optional<Program> program = Program::load(arguments.program);
  if (const int ranks = program->ranks(); ranks > 1 && !runtime::startedByLauncher()) {
    program.reset();
    return startRanks(ranks, arguments);
  }
  train(*program, *runtime::createSoloCommunicator(), arguments);
  return 0;
}

} // namespace

int main(int argc, char **argv) {
  Arguments arguments;
  int ranksStatus = 0;
  const int status =
      cli::runMain(argc, argv, "dtc-run", "Runs a program from `dtc compile`.", [&](CLI::App &app) {
        app.add_option("PROGRAM", arguments.program, "The compiled job")->type_name("")->required();
        cli::addRunFlags(app, arguments.flags);
        app.add_option("--supervisor-has-terminal", arguments.supervisorHasTerminal)->group("");
        app.add_option("--stall-board", arguments.stallBoard)->group("");
        app.callback([&] { ranksStatus = run(arguments); });
      });
  return status != 0 ? status : ranksStatus;
}

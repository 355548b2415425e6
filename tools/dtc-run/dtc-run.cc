#include "runtime/check/Trial.h"
#include "runtime/comm/Communicator.h"
#include "runtime/format/Program_generated.h"
#include "runtime/format/Serialize.h"
#include "runtime/io/MappedFile.h"
#include "runtime/training/Summary.h"
#include "runtime/training/Training.h"
#include "tools/common/CommandLine.h"
#include "tools/common/Fit.h"
#include "tools/common/Process.h"
#include "tools/common/Ranks.h"
#include "tools/common/StopSignals.h"
#include "tools/dtc-run/Board.h"
#include "tools/dtc-run/Deadline.h"
#include "tools/dtc-run/Supervisor.h"

#include <csignal>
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
  std::filesystem::path supervisorBoard;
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

void checkDevice(const Program &program, const std::string &device) {
  if (const std::string_view own = runtime::deviceOf(program.contents());
      !device.empty() && device != own)
    throw InputError(
        std::format("the program was compiled for {}; recompile it with --device {}", own, device));
}

void checkFit(const Program &program) {
  if (const format::Demand demand = cli::tightestDemand(program.contents()); !demand.fits())
    throw InputError(cli::describeMisfit(demand) + "\n`dtc plan JOB` shows what takes the memory.");
}

/// Returns the exit status. `board` is the supervisor's, or null.
int train(const Program &program, runtime::Communicator &communicator, const Arguments &arguments,
          const cli::Board *board) {
  const format::Mesh &mesh = program.contents().mesh;
  cli::checkLaunchedRanks(mesh.data(), mesh.tensor(), mesh.pipeline());
  checkDevice(program, arguments.flags.device);
  const int threads =
      arguments.flags.threads > 0 ? arguments.flags.threads : runtime::defaultThreadCount();
  if (!arguments.flags.trial.empty()) {
    runtime::runTrial(
        runtime::Trial::deserialize(runtime::MappedFile(arguments.flags.trial).text()), program,
        communicator, threads);
    return 0;
  }
  const auto isStopWanted = [&, stopTime = arguments.flags.stopTime] {
    return cli::hasStopSignalCome() || (board != nullptr && board->isStopRequested()) ||
           (stopTime && std::chrono::steady_clock::now() >= *stopTime);
  };
  const bool isComplete =
      runtime::train(program, communicator,
                     {.out = arguments.flags.out,
                      .resume = arguments.flags.resume,
                      .resetsData = arguments.flags.resetsData,
                      .threads = threads,
                      .cuda = arguments.flags.cuda,
                      .profiles = arguments.flags.profiles,
                      .isTerminal = arguments.supervisorHasTerminal.value_or(cli::hasTerminal()),
                      .isStopWanted = isStopWanted});
  return isComplete ? 0 : cli::kStoppedEarly;
}

int runAsRank(const Arguments &arguments, const cli::Board *board) {
  const int rank = cli::findLaunchedRank().rank;
  runtime::WaitOptions waits = {
      .onTimeout = [](const std::string &message) { cli::reportFailure(cli::kFailed, message); }};
  if (arguments.flags.timeout > 0)
    waits.timeout = Seconds(arguments.flags.timeout);
  if (board != nullptr)
    waits.stallNote = board->stallNoteOf(rank);
  const auto awaitOthers = [&](std::string_view action) {
    const Seconds limit = std::max(waits.timeout, kMinStartTime);
    cli::setDeadline(limit,
                     std::format("rank {}: timed out after {} s, waiting for the other ranks "
                                 "to {}",
                                 rank, limit.count(), action));
  };

  // Under the user's launcher, the first rank may still be compiling.
  if (rank == 0 || board != nullptr)
    awaitOthers("start");
  const auto communicator = runtime::createMpiCommunicator(waits);
  cli::clearDeadline();
  const Program program = shareProgram(arguments.program, *communicator);
  if (board == nullptr) {
    // Each host is checked before any rank takes its memory.
    checkDevice(program, arguments.flags.device);
    checkFit(program);
    communicator->barrier();
  }
  const int status = train(program, *communicator, arguments, board);
  communicator->barrier();
  awaitOthers("end");
  return status;
}

int run(const Arguments &arguments) {
  const int launched = cli::findLaunchedRank().ranks;
  std::unique_ptr<cli::Board> board;
  if (arguments.supervisorHasTerminal) {
    cli::reportToSupervisor();
    board = std::make_unique<cli::Board>(arguments.supervisorBoard, launched);
  }
  if (launched > 1) {
    cli::noteStopSignals();
    return runAsRank(arguments, board.get());
  }

  cli::exitOnStopSignals();
  std::optional<Program> program = Program::load(arguments.program);
  checkDevice(*program, arguments.flags.device);
  if (!board)
    checkFit(*program);
  const int ranks = program->ranks();
  if ((ranks > 1 || arguments.flags.restarts > 0) && !runtime::startedByLauncher()) {
    program.reset();
    return cli::superviseRanks(arguments.program, ranks, arguments.flags);
  }
  cli::noteStopSignals();
  return train(*program, *runtime::createSoloCommunicator(), arguments, board.get());
}

} // namespace

int main(int argc, char **argv) {
  // Ctrl-C also ends the `tee` that reads the messages, and the job has yet to save.
  std::signal(SIGPIPE, SIG_IGN);
  Arguments arguments;
  int jobStatus = 0;
  const int status =
      cli::runMain(argc, argv, "dtc-run", "Runs a program from `dtc compile`.", [&](CLI::App &app) {
        app.add_option("PROGRAM", arguments.program, "The compiled job")->type_name("")->required();
        cli::addRunFlags(app, arguments.flags);
        app.add_option("--supervisor-has-terminal", arguments.supervisorHasTerminal)->group("");
        app.add_option("--supervisor-board", arguments.supervisorBoard)->group("");
        app.add_option("--trial", arguments.flags.trial)->group("");
        app.callback([&] { jobStatus = run(arguments); });
      });
  return status != 0 ? status : jobStatus;
}

#include "tools/dtc-run/Supervisor.h"

#include "dtc/Error.h"
#include "runtime/checkpoint/Checkpoint.h"
#include "runtime/io/File.h"
#include "runtime/io/MappedFile.h"
#include "runtime/training/RunFolder.h"
#include "tools/common/Process.h"
#include "tools/common/Ranks.h"
#include "tools/common/StopSignals.h"
#include "tools/dtc-run/Board.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <format>
#include <iostream>
#include <set>
#include <sstream>
#include <utility>

namespace dtc::cli {
namespace {

/// On it mpiexec kills the ranks, as it would on SIGTERM.
constexpr int kEndSignal = SIGHUP;

/// Blocks the signals to pass on, so that they can be waited for. Ignored ones stay so, as under
/// nohup.
sigset_t blockSignals(sigset_t &previous) {
  sigset_t signals;
  sigemptyset(&signals);
  std::signal(SIGCHLD, SIG_DFL);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGTSTP, SIGCONT})
    if (struct sigaction action{};
        ::sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_IGN)
      sigaddset(&signals, signal);
  ::sigprocmask(SIG_BLOCK, &signals, &previous);
  return signals;
}

pid_t startChild(const std::vector<std::string> &command, const runtime::Descriptor &log,
                 sigset_t signalMask) {
  const pid_t parent = ::getpid();
  const pid_t child = ::fork();
  if (child < 0)
    runtime::throwSystemError(command.front(), "start");
  if (child > 0)
    return child;

  // In a session of its own, mpiexec gets each signal once, from the supervisor. If that is killed
  // outright, mpiexec still ends the ranks.
  ::setsid();
  std::signal(kEndSignal, SIG_DFL);
  ::prctl(PR_SET_PDEATHSIG, kEndSignal);
  if (::getppid() != parent)
    ::_exit(1);
  // A scheduler sends SIGTERM to every process, and the ranks must live to save. Nor may a closed
  // pipe end them. mpiexec would catch signals that are only ignored.
  sigaddset(&signalMask, SIGTERM);
  sigaddset(&signalMask, SIGPIPE);
  sigdelset(&signalMask, kEndSignal);
  ::sigprocmask(SIG_SETMASK, &signalMask, nullptr);
  ::dup2(::open("/dev/null", O_RDONLY), STDIN_FILENO);
  ::dup2(STDERR_FILENO, STDOUT_FILENO);
  ::dup2(log.get(), STDERR_FILENO);
  // Open MPI will not start without a home, and a service may have none.
  ::setenv("HOME", "/", /*replace=*/0);
  try {
    replaceProcess(command);
  } catch (const Error &error) {
    std::cerr << error.what() << ". Several ranks need Open MPI's mpiexec\n";
    ::_exit(1);
  }
}

struct Ending {
  int waitStatus = 0;
  /// The signal that ended the job with no save, or 0.
  int signal = 0;
};

Ending waitAndForward(pid_t child, const sigset_t &signals, Board &board) {
  Ending ending;
  bool wasInterrupted = false;
  while (::waitpid(child, &ending.waitStatus, WNOHANG) == 0) {
    const int signal = ::sigwaitinfo(&signals, nullptr);
    if (signal == SIGTSTP || signal == SIGCONT) {
      ::kill(child, signal);
      if (signal == SIGTSTP)
        std::raise(SIGSTOP);
    } else if (std::ranges::count(kStopSignals, signal) > 0 &&
               !(signal == SIGINT && std::exchange(wasInterrupted, true))) {
      board.requestStop();
    } else if (signal > 0 && signal != SIGCHLD && ending.signal == 0) {
      // A second signal would make mpiexec leave at once, without its ranks.
      ending.signal = signal;
      ::kill(child, kEndSignal);
    }
  }
  return ending;
}

std::string withoutRules(std::string_view log) {
  std::string text;
  std::istringstream lines{std::string(log)};
  for (std::string line; std::getline(lines, line);)
    if (line.find_first_not_of("- ") != std::string::npos)
      text += "\n  " + line;
  return text;
}

struct Attempt {
  int status = 0;
  bool wasAskedToStop = false;
};

Attempt runOnce(const std::filesystem::path &program, int ranks, const RunFlags &flags) {
  const MemoryFile boardFile("dtc-board");
  Board board(boardFile.path(), ranks);
  std::vector<std::string> command = mpiexecCommand(ranks);
  std::ranges::move(runCommand(program, flags), std::back_inserter(command));
  command.push_back(std::format("--supervisor-has-terminal={}", hasTerminal()));
  command.push_back("--supervisor-board=" + boardFile.path().string());

  const MemoryFile log("mpiexec");
  sigset_t previous;
  const sigset_t signals = blockSignals(previous);
  const Ending ending =
      waitAndForward(startChild(command, log.descriptor, previous), signals, board);
  // End as a single rank would, so that the caller sees the signal.
  if (ending.signal != 0) {
    std::signal(ending.signal, SIG_DFL);
    std::raise(ending.signal);
  }
  ::sigprocmask(SIG_SETMASK, &previous, nullptr);

  int status = WIFEXITED(ending.waitStatus) ? WEXITSTATUS(ending.waitStatus) : kFailed;
  if (status == kReportedStatusOffset + kFailed || status == kReportedStatusOffset + kBadInput)
    status -= kReportedStatusOffset;
  else if (status != 0 && status != kStoppedEarly)
    status = reportFailure(kFailed, "the ranks ended unexpectedly" +
                                        withoutRules(runtime::MappedFile(log.path()).text()) +
                                        board.describeStalls());
  return {status, board.isStopRequested()};
}

using Saves = std::set<std::pair<std::filesystem::path, std::filesystem::file_time_type>>;

/// With their times, since a job that resumes from an earlier one saves under the same names again.
Saves listSaves(const std::filesystem::path &runFolder) {
  Saves saves;
  for (const std::filesystem::path &checkpoint : runtime::listCheckpoints(runFolder)) {
    std::error_code ignored;
    saves.emplace(checkpoint, std::filesystem::last_write_time(checkpoint, ignored));
  }
  return saves;
}

} // namespace

int superviseRanks(const std::filesystem::path &program, int ranks, RunFlags flags) {
  runtime::RunFolder::checkUsable(flags.out, flags.resume.has_value());
  const int restarts = std::exchange(flags.restarts, 0);
  if (restarts == 0)
    return runOnce(program, ranks, flags).status;

  if (flags.out.empty())
    flags.out = runtime::RunFolder::createDefault();
  const Saves earlier = listSaves(flags.out);
  for (int restart = 1;; ++restart) {
    const Attempt attempt = runOnce(program, ranks, flags);
    if (attempt.status != kFailed || attempt.wasAskedToStop || restart > restarts)
      return attempt.status;
    std::cerr << std::format("restart {} of {}\n", restart, restarts);
    // Until the job has saved, it starts again from where it was told to.
    if (!flags.resume || !std::ranges::includes(earlier, listSaves(flags.out))) {
      flags.resume.emplace();
      flags.resetsData = false;
    }
  }
}

} // namespace dtc::cli

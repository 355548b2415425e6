#include "tools/common/Process.h"

#include "dtc/Error.h"

#include <dlfcn.h>
#include <mpi.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <format>
#include <iostream>
#include <sstream>

namespace dtc::cli {
namespace {

/// The one that belongs to the MPI library in use, or else the one on PATH.
std::string findMpiexec() {
  if (Dl_info mpi; ::dladdr(reinterpret_cast<void *>(&MPI_Init), &mpi) != 0) {
    const auto program =
        std::filesystem::path(mpi.dli_fname).parent_path().parent_path() / "bin" / "mpiexec";
    if (::access(program.c_str(), X_OK) == 0)
      return program;
  }
  return "mpiexec";
}

} // namespace

MemoryFile::MemoryFile(const char *name) : descriptor(::memfd_create(name, 0)) {
  if (!descriptor)
    runtime::throwSystemError(name, "create a file in memory");
}

std::filesystem::path MemoryFile::path() const {
  return std::filesystem::canonical("/proc/self") / "fd" / std::to_string(descriptor.get());
}

bool hasTerminal() {
  const char *kind = std::getenv("TERM");
  return ::isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

std::vector<std::string> mpiexecCommand(int ranks) {
  std::vector<std::string> command = {findMpiexec(), "-n", std::to_string(ranks)};
  std::istringstream flags(
      // Ranks have threads of their own, and may outnumber the cores.
      "--oversubscribe --bind-to none --mca mpi_yield_when_idle 1 "
      // Shared memory alone, with no probing of networks, even inside a scheduler's allocation.
      "--mca pml ob1 --mca btl self,sm --mca coll ^hcoll,ucc --mca osc ^ucx "
      "--prtemca ras ^slurm,pbs,lsf,gridengine "
      // The progress line has no newline to wait for.
      "--output :raw --stdin none --allow-run-as-root");
  for (std::string word; flags >> word;)
    command.push_back(word);
  return command;
}

void replaceProcess(const std::vector<std::string> &command) {
  std::vector<char *> words;
  words.reserve(command.size() + 1);
  for (const std::string &word : command)
    words.push_back(const_cast<char *>(word.c_str()));
  words.push_back(nullptr);
  std::fflush(nullptr);
  ::execvp(words.front(), words.data());
  runtime::throwSystemError(command.front(), "start");
}

int runChild(const std::vector<std::string> &command) {
  std::fflush(nullptr);
  std::signal(SIGCHLD, SIG_DFL);
  const pid_t parent = ::getpid();
  const pid_t child = ::fork();
  if (child == 0) {
    // Ranks take SIGTERM for a request to save, so a hang-up ends them. Under nohup, only this one.
    if (std::signal(SIGHUP, SIG_DFL) == SIG_IGN)
      ::setsid();
    ::prctl(PR_SET_PDEATHSIG, SIGHUP);
    try {
      if (::getppid() == parent)
        replaceProcess(command);
    } catch (const Error &error) {
      std::cerr << std::format("error: {}\n", error.what());
    }
    ::_exit(1);
  }
  int status = 0;
  if (child < 0 || ::waitpid(child, &status, 0) != child)
    runtime::throwSystemError(command.front(), "run");
  if (WIFSIGNALED(status))
    throw Error(std::format("{}: {}", command.front(), ::strsignal(WTERMSIG(status))));
  return WEXITSTATUS(status);
}

} // namespace dtc::cli

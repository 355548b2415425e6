#include "tools/common/Process.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

namespace dtc::cli {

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

} // namespace dtc::cli

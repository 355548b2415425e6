// What each rank is waiting for, in memory that the supervisor shares. When a rank dies, mpiexec
// kills the others before they can say.
#pragma once

#include "tools/common/Process.h"

#include <filesystem>
#include <span>
#include <string>

namespace dtc::cli {

/// The supervisor's side.
class StallBoard {
public:
  explicit StallBoard(int ranks);

  std::filesystem::path path() const { return file.path(); }
  /// An indented line, after a line break, for each rank that was waiting when it ended.
  std::string describe() const;

private:
  MemoryFile file{"dtc-stalls"};
};

/// A rank's place on the board, for WaitOptions::stallNote. It lasts as long as the process.
std::span<char> openStallNote(const std::filesystem::path &board, int rank);

} // namespace dtc::cli

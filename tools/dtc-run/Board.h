// Memory that the supervisor shares with its ranks. Signals will not do: mpiexec answers SIGTERM by
// killing the ranks, and when one dies it kills the others before they can say what they awaited.
#pragma once

#include "runtime/comm/Communicator.h"

#include <array>
#include <atomic>
#include <filesystem>
#include <span>
#include <string>

namespace dtc::cli {

class Board {
public:
  /// `file` is empty at first. The supervisor opens it before any rank does.
  Board(const std::filesystem::path &file, int ranks);
  Board(const Board &) = delete;
  Board &operator=(const Board &) = delete;
  ~Board();

  void requestStop() { places.front().isStopRequested = true; }
  bool isStopRequested() const { return places.front().isStopRequested; }

  /// For WaitOptions::stallNote.
  std::span<char> stallNoteOf(int rank) const { return places[rank].stallNote; }
  /// An indented line, after a line break, for each rank that was waiting when it ended.
  std::string describeStalls() const;

private:
  struct Place {
    /// Only rank 0's is used.
    std::atomic<bool> isStopRequested;
    std::array<char, runtime::kStallNoteBytes> stallNote;
  };

  std::span<Place> places;
};

} // namespace dtc::cli

#include "test/cuda/standins/nccl/Board.h"

#include "test/cuda/standins/core/Report.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <map>

namespace dtc::standin::nccl {
namespace {

constexpr unsigned kFileBits = 16;

std::map<BoardId, Board *> &boards() {
  static auto &all = *new std::map<BoardId, Board *>;
  return all;
}

/// Only the pages that are touched take memory.
Board *mapBoard(int file) {
  void *start =
      mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file, 0);
  require(start != MAP_FAILED, "host-memory", {"cannot map shared memory"});
  return static_cast<Board *>(start);
}

Board &create() {
  const int file = memfd_create("nccl", MFD_CLOEXEC);
  require(file >= 0 && file >> kFileBits == 0 && ftruncate(file, sizeof(Board)) == 0, "host-memory",
          {"cannot make shared memory"});
  Board *board = mapBoard(file);
  board->id = static_cast<BoardId>(getpid()) << kFileBits | file;
  boards()[board->id] = board;
  return *board;
}

} // namespace

Board &Board::own() {
  static Board &board = create();
  return board;
}

Board *Board::open(BoardId id) {
  if (const auto found = boards().find(id); found != boards().end())
    return found->second;
  const std::string path = join({"/proc/", id >> kFileBits, "/fd/", id % (1U << kFileBits)});
  const int file = ::open(path.c_str(), O_RDWR | O_CLOEXEC);
  if (file < 0)
    return nullptr;
  Board *board = boards()[id] = mapBoard(file);
  close(file);
  return board;
}

std::vector<const Board *> Board::opened() {
  std::vector<const Board *> result;
  for (const auto &[id, board] : boards())
    result.push_back(board);
  return result;
}

} // namespace dtc::standin::nccl

#include "tools/dtc-run/StallBoard.h"

#include "runtime/comm/Communicator.h"
#include "runtime/io/MappedFile.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <format>

namespace dtc::cli {

using runtime::kStallNoteBytes;

StallBoard::StallBoard(int ranks) {
  if (::ftruncate(file.descriptor.get(), static_cast<off_t>(ranks * kStallNoteBytes)) != 0)
    runtime::throwSystemError(path(), "size");
}

std::string StallBoard::describe() const {
  const runtime::MappedFile board(path());
  std::string lines;
  for (std::size_t rank = 0; rank < board.text().size() / kStallNoteBytes; ++rank) {
    const std::string_view note = board.text().substr(rank * kStallNoteBytes, kStallNoteBytes);
    if (note.front() != '\0')
      lines += std::format("\n  rank {} was waiting {}", rank, note.substr(0, note.find('\0')));
  }
  return lines;
}

std::span<char> openStallNote(const std::filesystem::path &board, int rank) {
  const runtime::Descriptor file(::open(board.c_str(), O_RDWR | O_CLOEXEC));
  const std::size_t start = rank * kStallNoteBytes;
  void *notes =
      ::mmap(nullptr, start + kStallNoteBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (notes == MAP_FAILED)
    runtime::throwSystemError(board, "map");
  return {static_cast<char *>(notes) + start, kStallNoteBytes};
}

} // namespace dtc::cli

#include "tools/dtc-run/Board.h"

#include "runtime/io/File.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <format>

namespace dtc::cli {

Board::Board(const std::filesystem::path &file, int ranks) {
  const std::size_t bytes = ranks * sizeof(Place);
  const runtime::Descriptor descriptor(::open(file.c_str(), O_RDWR | O_CLOEXEC));
  if (!descriptor || ::ftruncate(descriptor.get(), static_cast<off_t>(bytes)) != 0)
    runtime::throwSystemError(file, "open");
  void *start = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor.get(), 0);
  if (start == MAP_FAILED)
    runtime::throwSystemError(file, "map");
  places = std::span(static_cast<Place *>(start), ranks);
}

Board::~Board() { ::munmap(places.data(), places.size_bytes()); }

std::string Board::describeStalls() const {
  std::string lines;
  for (std::size_t rank = 0; rank < places.size(); ++rank) {
    const auto &note = places[rank].stallNote;
    if (const std::string_view text(note.begin(), std::ranges::find(note, '\0')); !text.empty())
      lines += std::format("\n  rank {} was waiting {}", rank, text);
  }
  return lines;
}

} // namespace dtc::cli

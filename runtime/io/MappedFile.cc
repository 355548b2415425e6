#include "runtime/io/MappedFile.h"

#include "dtc/Error.h"
#include "runtime/io/File.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <format>

namespace dtc::runtime {

MappedFile::MappedFile(std::filesystem::path path) : location(std::move(path)) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const Descriptor file(::open(location.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0)
    fail("cannot open: " + describeErrno());
  if (!S_ISREG(status.st_mode))
    fail(S_ISDIR(status.st_mode) ? "is a folder, not a file" : "is not a regular file");

  size = static_cast<std::size_t>(status.st_size);
  if (size == 0)
    return;
  void *address = ::mmap(nullptr, size, PROT_READ, MAP_SHARED, file.get(), 0);
  if (address == MAP_FAILED)
    throwSystemError(location, "map into memory");
  mapping.reset(static_cast<std::byte *>(address),
                [length = size](std::byte *start) { ::munmap(start, length); });
}

void MappedFile::evict(std::span<const std::byte> part) const {
  // A fault also maps the pages around it, up to a huge page of them.
  constexpr std::size_t kReach = std::size_t{2} << 20;
  const std::size_t offset = part.data() - mapping.get();
  const std::size_t begin = (std::max(offset, kReach) - kReach) / kReach * kReach;
  const std::size_t end = std::min(size, offset + part.size() + kReach);
  ::madvise(mapping.get() + begin, end - begin, MADV_DONTNEED);
}

void MappedFile::fail(std::string_view cause) const {
  throw InputError(std::format("{}: {}", location.string(), cause));
}

} // namespace dtc::runtime

#include "runtime/cpu/Pages.h"

#include "dtc/Error.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <format>
#include <limits>
#include <system_error>
#include <utility>

namespace dtc::runtime {
namespace {

constexpr std::size_t kHugePage = std::size_t{2} << 20;

std::string lastError() { return std::generic_category().message(errno); }

} // namespace

Pages::Pages(std::size_t bytes, const char *purpose) : bytes(bytes) {
  // The slack lets both ends fall on the boundaries of huge pages.
  const std::size_t length =
      std::min(bytes, std::numeric_limits<std::size_t>::max() / 2) + (2 * kHugePage);
  void *address = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED)
    throw Error(std::format("cannot allocate {:.2f} GiB for {}: {}",
                            static_cast<double>(bytes) / (1 << 30), purpose, lastError()));
  mapping = {static_cast<std::byte *>(address), length};
  start = mapping.data() + (-reinterpret_cast<std::uintptr_t>(address) % kHugePage);
  if (bytes >= kHugePage / 8)
    madvise(address, length, MADV_HUGEPAGE);
}

Pages::Pages(Pages &&other) noexcept { *this = std::move(other); }

Pages &Pages::operator=(Pages &&other) noexcept {
  std::swap(mapping, other.mapping);
  std::swap(start, other.start);
  std::swap(bytes, other.bytes);
  return *this;
}

Pages::~Pages() {
  if (!mapping.empty())
    munmap(mapping.data(), mapping.size());
}

Pages Pages::executable(std::span<const std::uint8_t> image) {
  Pages pages(image.size(), "the program's code");
  std::ranges::copy(image, pages.at<std::uint8_t>(0));
  if (mprotect(pages.mapping.data(), pages.mapping.size(), PROT_READ | PROT_EXEC) != 0)
    throw Error("cannot make the program's code executable: " + lastError());
  return pages;
}

} // namespace dtc::runtime

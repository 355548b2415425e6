// Faults that clang-tidy must find, here and in the header, before its silence elsewhere counts.
#include "Planted.h"

#include <exception>
#include <vector>

#include <exception> // finds readability-duplicate-include

namespace dtc {

struct Failure : std::exception {
  const char *what() const noexcept; // finds modernize-use-override
};

std::size_t count(std::vector<std::string> names) { // finds performance-unnecessary-value-param
  if (names.empty())
    return 0;
  else // finds readability-else-after-return
    return sizeAfterMove(std::to_string(names.size()));
}

} // namespace dtc

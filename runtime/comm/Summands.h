#pragma once

#include "runtime/format/Floats.h"

#include <cstddef>
#include <span>

namespace dtc::runtime {

/// One rank's contiguous terms of a sum over the ranks.
struct Summands {
  void *data = nullptr;
  std::size_t count = 0;
  format::Precision precision = format::Precision::F32;

  std::size_t width() const { return format::widthOf(precision); }
  std::span<std::byte> bytes() const { return {static_cast<std::byte *>(data), count * width()}; }
  Summands part(std::size_t begin, std::size_t end) const {
    return {bytes().data() + (begin * width()), end - begin, precision};
  }
};

} // namespace dtc::runtime

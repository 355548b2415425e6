#pragma once

#include "dtc/Tensor.h"
#include "runtime/format/Sizes.h"

#include <cstddef>
#include <optional>
#include <span>

namespace dtc::runtime {

/// Anything converts to itself and to Float32, integers and Bool to Int64, and floats, by way of
/// Float32, to the 16-bit ones. Floats never become integers.
bool isConvertible(DType from, DType to);

/// Converts every element of `source`, rounding to nearest even. Neither side need be aligned.
/// Throws InputError if the types are not convertible, or a finite value is out of range; the
/// caller adds where it came from.
void convert(DType from, std::span<const std::byte> source, DType to,
             std::span<std::byte> destination);

struct NonFinite {
  std::int64_t index = 0;
  float value = 0;
};

/// The first of these float32 elements that is NaN or infinite.
std::optional<NonFinite> findNonFinite(std::span<const std::byte> bytes);

} // namespace dtc::runtime

// Values that are reduced over ranks.
#pragma once

#include "dtc/Tensor.h"
#include "runtime/format/Floats.h"

#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

namespace dtc::runtime {

/// One rank's contiguous terms, of any floating-point type.
struct Summands {
  void *data = nullptr;
  std::size_t count = 0;
  DType type = DType::Float32;

  std::size_t width() const { return byteWidth(type); }
  std::span<std::byte> bytes() const { return {static_cast<std::byte *>(data), count * width()}; }
};

/// Max gives NaN if any term is.
enum class Reduction : std::uint8_t { Sum, Max };

/// Writes the reduction of `terms`, taken in their order and rounded once. `result` may be a term.
void reduceInOrder(Reduction reduction, std::span<const std::byte *const> terms,
                   const Summands &result);

std::size_t countNonzeros(const Summands &values);

/// Calls `function.operator()<T>()`, where T is the C++ type of a floating-point `type`.
template <typename Function>
auto withFloatType(DType type, Function function) {
  if (type == DType::Float64)
    return function.template operator()<double>();
  if (type == DType::BFloat16)
    return function.template operator()<format::BFloat16>();
  if (type == DType::Float16)
    return function.template operator()<format::Float16>();
  return function.template operator()<float>();
}

/// What terms of type T are added up in.
template <typename T>
using Total = std::conditional_t<std::is_same_v<T, double>, double, float>;

template <typename T>
Total<T> toTotal(T term) {
  if constexpr (std::is_floating_point_v<T>)
    return term;
  else
    return format::widen(term);
}

template <typename T>
T fromTotal(Total<T> total) {
  if constexpr (std::is_floating_point_v<T>)
    return total;
  else
    return format::narrow<T>(total);
}

template <typename T>
bool isZeroTerm(T term) {
  if constexpr (std::is_floating_point_v<T>)
    return term == 0;
  else
    return format::isZero(term);
}

} // namespace dtc::runtime

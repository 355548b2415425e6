#include "runtime/comm/Summands.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace dtc::runtime {
namespace {

template <typename T, typename Combine>
void reduceWith(Combine combine, std::span<const std::byte *const> terms, const Summands &result) {
  std::array<Total<T>, 1024> totals;
  for (std::size_t begin = 0; begin < result.count; begin += totals.size()) {
    const std::size_t count = std::min(totals.size(), result.count - begin);
    const T *first = reinterpret_cast<const T *>(terms.front()) + begin;
#pragma omp simd
    for (std::size_t i = 0; i < count; ++i)
      totals[i] = toTotal(first[i]);
    for (const std::byte *bytes : terms.subspan(1)) {
      const T *term = reinterpret_cast<const T *>(bytes) + begin;
#pragma omp simd
      for (std::size_t i = 0; i < count; ++i)
        totals[i] = combine(totals[i], toTotal(term[i]));
    }
    T *rounded = static_cast<T *>(result.data) + begin;
#pragma omp simd
    for (std::size_t i = 0; i < count; ++i)
      rounded[i] = fromTotal<T>(totals[i]);
  }
}

} // namespace

void reduceInOrder(Reduction reduction, std::span<const std::byte *const> terms,
                   const Summands &result) {
  withFloatType(result.type, [&]<typename T>() {
    if (reduction == Reduction::Sum)
      reduceWith<T>([](auto a, auto b) { return a + b; }, terms, result);
    else
      reduceWith<T>([](auto a, auto b) { return b > a || std::isnan(b) ? b : a; }, terms, result);
  });
}

std::size_t countNonzeros(const Summands &values) {
  return withFloatType(values.type, [&]<typename T>() -> std::size_t {
    const std::span elements(static_cast<const T *>(values.data), values.count);
    return std::ranges::count_if(elements, [](T value) { return !isZeroTerm(value); });
  });
}

} // namespace dtc::runtime

#pragma once

#include "runtime/comm/Communicator.h"
#include "runtime/cpu/CpuDevice.h"
#include "runtime/format/Sizes.h"
#include "test/cuda/kernels/Gpu.h"
#include "test/unit/runtime/Support.h"

#include <catch2/generators/catch_generators.hpp>

#include <algorithm>
#include <cmath>
#include <random>

namespace dtc::test {

using format::ElementType;
using Index = std::int64_t;

/// A CPU and a GPU whose arenas start equal. Comparing all of both also catches stray writes.
class Twins {
public:
  Twins() {
    format::StageT stage;
    stage.arena_bytes = kArenaBytes;
    stage.code = trampolines();
    cpu = runtime::createCpuDevice(stage, format::replicated(1), *communicator, 1);
  }

  /// Values that must come out equal. They start `skew` bytes past a multiple of 16.
  template <typename T>
  std::uint64_t place(const std::vector<T> &values, std::size_t skew = 0) {
    const std::uint64_t offset = (used / 16 * 16) + 32 + skew;
    std::vector<std::byte> bytes(offset - used, std::byte{0xff});
    const auto raw = std::as_bytes(std::span(values));
    bytes.insert(bytes.end(), raw.begin(), raw.end());
    cpu->upload(used, bytes);
    gpu.upload(gpu.memory.at(used), bytes);
    used += bytes.size();
    return offset;
  }

  /// Random floats, which may come out different by `tolerance` of the largest.
  std::uint64_t floats(ElementType type, Index count, double tolerance = 0, Index skew = 0) {
    const format::Precision precision = format::toPrecision(type);
    return format::withType(precision, [&]<typename T>() {
      std::vector<T> values(count);
      for (T &value : values)
        value = format::narrow<T>(std::uniform_real_distribution(-1.F, 1.F)(rng));
      const std::uint64_t offset = place(values, skew * sizeof(T));
      if (tolerance > 0)
        inexact.push_back({offset, count, precision, tolerance});
      return offset;
    });
  }

  template <typename Command>
  void run(const Command &command, const format::Slot &slot = {}) {
    cpu->run(command, slot);
    gpu.launch(gpu::callsFor(command, slot, gpu.memory));
  }

  /// What the GPU holds.
  template <typename T>
  std::vector<T> fetch(std::uint64_t offset, std::size_t count) {
    std::vector<T> values(count);
    gpu.download(gpu.memory.at(offset), std::as_writable_bytes(std::span(values)));
    return values;
  }

  void requireAgreement() {
    std::vector<std::byte> expected(used);
    cpu->download(0, expected);
    std::vector<std::byte> actual = fetch<std::byte>(0, used);
    for (const Inexact &range : inexact)
      format::withType(range.precision, [&]<typename T>() {
        reconcile(std::span(reinterpret_cast<T *>(&actual[range.offset]), range.count),
                  std::span(reinterpret_cast<T *>(&expected[range.offset]), range.count), range);
      });
    const auto firstDifference = std::ranges::mismatch(actual, expected).in1 - actual.begin();
    REQUIRE(firstDifference == std::ssize(actual));
  }

  Gpu gpu{kArenaBytes};

private:
  static constexpr std::size_t kArenaBytes = 4 << 20;

  struct Inexact {
    std::uint64_t offset;
    Index count;
    format::Precision precision;
    double tolerance;
  };

  /// Makes values equal that are close enough.
  template <typename T>
  static void reconcile(std::span<T> actual, std::span<T> expected, const Inexact &range) {
    float largest = 0;
    for (const T value : expected)
      largest = std::max(largest, std::abs(format::widen(value)));
    for (std::size_t i = 0; i < actual.size(); ++i) {
      const float got = format::widen(actual[i]);
      const float wanted = format::widen(expected[i]);
      if (!(std::abs(got - wanted) <= range.tolerance * largest))
        FAIL("value " << i << " from offset " << range.offset << " is " << got << ", not "
                      << wanted);
      actual[i] = expected[i];
    }
  }

  std::unique_ptr<runtime::Communicator> communicator = runtime::createSoloCommunicator();
  std::unique_ptr<runtime::Device> cpu;
  std::uint64_t used = 0;
  std::vector<Inexact> inexact;
  std::mt19937 rng{1};
};

inline ElementType eachFloatType() {
  return GENERATE(ElementType::F32, ElementType::BF16, ElementType::F16);
}

/// For sums in another order, after which the last rounding may flip.
inline double toleranceOf(ElementType type) {
  if (type == ElementType::F32)
    return 1e-5;
  return type == ElementType::BF16 ? 0x1p-7 : 0x1p-10;
}

} // namespace dtc::test

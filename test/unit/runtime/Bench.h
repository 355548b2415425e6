// A Device under test. Cases use nothing but that interface, and run on each one that is made here.
#pragma once

#include "runtime/comm/Communicator.h"
#include "runtime/cpu/CpuDevice.h"
#include "runtime/format/Sizes.h"
#include "test/unit/runtime/Support.h"
#include "test/unit/runtime/TestedDevice.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include <algorithm>
#include <cmath>
#include <random>

namespace dtc::test {

using format::ElementType;
using runtime::InstructionSet;
using Index = std::int64_t;

/// A device, beside a copy of its arena in doubles that a test updates the slow and obvious way.
/// Comparing the whole arenas also catches stray writes.
class Bench {
public:
  /// `type` is that of the operands that need not be fp32.
  Bench(const runtime::CpuChoices &choices, int threads, ElementType type = ElementType::F32)
      : type(type), operands{.start = kOperandsStart, .precision = format::toPrecision(type)} {
    program->mesh = format::replicated(1);
    format::StageT &stage = append(program->stages);
    stage.host_offset = stage.arena_bytes = 2 * kOperandsStart;
    stage.code = trampolines();
    device = testsCuda()
                 ? runtime::createCudaDevice(*program, *communicator, {})
                 : runtime::createCpuDevice(stage, program->mesh, *communicator, threads, choices);
  }

  /// Random values of `type`, followed by a few more so that what comes next is not aligned.
  std::uint64_t allocate(Index count) { return allocateIn(operands, count); }
  std::uint64_t allocateFloats(Index count) { return allocateIn(floats, count); }

  /// Other values lie outside the parts of the arena that are compared.
  template <typename T>
  std::uint64_t place(const std::vector<T> &values) {
    device->upload(placed, std::as_bytes(std::span(values)));
    return std::exchange(placed, placed + runtime::roundUp(values.size() * sizeof(T), 8));
  }

  template <typename T>
  std::vector<T> fetch(std::uint64_t offset, std::size_t count) const {
    std::vector<T> values(count);
    device->download(offset, std::as_writable_bytes(std::span(values)));
    return values;
  }

  /// What is expected.
  double &at(std::uint64_t offset, Index index) {
    Region &region = offset < kOperandsStart ? floats : operands;
    return region.expected[((offset - region.start) / widthOf(region.precision)) + index];
  }

  /// What the device holds, in `type`.
  std::vector<float> actual(std::uint64_t offset, Index index, std::size_t count) const {
    return widened(offset + (index * widthOf(operands.precision)), count, operands.precision);
  }
  std::vector<float> contents() const {
    return actual(kOperandsStart, 0, operands.expected.size());
  }

  /// A 16-bit value may be off by one rounding as well, and no more.
  void requireExpected(double tolerance) const {
    for (const Region *region : {&floats, &operands}) {
      const int digits = std::array{24, 8, 11}[static_cast<int>(region->precision)];
      const auto isClose = [&](float a, double b) {
        return std::abs(a - b) <= tolerance + (b == 0 ? 0 : std::ldexp(1, std::ilogb(b) - digits));
      };
      const auto values = widened(region->start, region->expected.size(), region->precision);
      const auto [got, wanted] = std::ranges::mismatch(values, region->expected, isClose);
      if (got != values.end())
        FAIL("value " << got - values.begin() << " is " << *got << ", not " << *wanted);
    }
    SUCCEED();
  }

  ElementType type;
  std::unique_ptr<format::ProgramT> program = std::make_unique<format::ProgramT>();
  std::unique_ptr<runtime::Communicator> communicator = runtime::createSoloCommunicator();
  std::unique_ptr<runtime::Device> device;

private:
  static constexpr std::uint64_t kOperandsStart = std::uint64_t{16} << 20;

  struct Region {
    std::uint64_t start = 0;
    format::Precision precision = format::Precision::F32;
    std::vector<double> expected;
  };

  std::uint64_t allocateIn(Region &region, Index count) {
    const std::uint64_t offset =
        region.start + (region.expected.size() * widthOf(region.precision));
    format::withType(region.precision, [&]<typename T>() {
      std::vector<T> values(count + 2 + (count % 2));
      for (T &value : values) {
        value = format::narrow<T>(std::uniform_real_distribution(-1.F, 1.F)(rng));
        region.expected.push_back(format::widen(value));
      }
      device->upload(offset, std::as_bytes(std::span(values)));
    });
    return offset;
  }

  std::vector<float> widened(std::uint64_t offset, std::size_t count,
                             format::Precision precision) const {
    return format::withType(precision, [&]<typename T>() {
      std::vector<float> values;
      for (const T value : fetch<T>(offset, count))
        values.push_back(format::widen(value));
      return values;
    });
  }

  Region floats;
  Region operands;
  std::uint64_t placed = kOperandsStart / 2;
  std::mt19937 rng{1};
};

inline InstructionSet eachInstructionSet() {
  if (testsCuda())
    return {};
  return static_cast<InstructionSet>(
      GENERATE(range(0, static_cast<int>(runtime::hostInstructionSet()) + 1)));
}

inline ElementType eachFloatType() {
  return GENERATE(ElementType::F32, ElementType::BF16, ElementType::F16);
}

} // namespace dtc::test

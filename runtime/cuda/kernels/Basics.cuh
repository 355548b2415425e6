// What all the kernels share.
#pragma once

#include "runtime/cuda/kernels/Parameters.h"

#include <cmath>
#include <type_traits>

/// Kernels are leaves: nothing is left to call, and no array is indexed through a pointer.
#define DTC_DEVICE __device__ __forceinline__

namespace dtc::runtime::gpu {

using std::int64_t;
using std::uint16_t;
using std::uint32_t;
using std::uint64_t;

/// Apart from those of Floats.h, since the GPU has instructions to convert them.
enum class BFloat16 : uint16_t {};
enum class Float16 : uint16_t {};

inline constexpr unsigned kAllLanes = 0xffffffff;

DTC_DEVICE int thread() { return static_cast<int>(threadIdx.x); }
DTC_DEVICE int lane() { return static_cast<int>(threadIdx.x % kWarp); }
DTC_DEVICE int warp() { return static_cast<int>(threadIdx.x / kWarp); }

template <typename T>
DTC_DEVICE T *at(Address address) {
  return static_cast<T *>(__cvta_global_to_generic(address));
}

/// Reads a number as digits with mixed bases, the lowest first.
struct Digits {
  DTC_DEVICE int take(unsigned base) {
    const unsigned digit = rest % base;
    rest /= base;
    return static_cast<int>(digit);
  }

  unsigned rest;
};

DTC_DEVICE float widen(float value) { return value; }
DTC_DEVICE float widen(BFloat16 value) {
  return __uint_as_float(static_cast<uint32_t>(value) << 16);
}
DTC_DEVICE float widen(Float16 value) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(static_cast<uint16_t>(value)));
  return wide;
}

template <typename T>
DTC_DEVICE T narrow(float value) {
  if constexpr (std::is_same_v<T, float>) {
    return value;
  } else {
    uint16_t bits;
    if constexpr (std::is_same_v<T, BFloat16>)
      asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    else
      asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return static_cast<T>(bits);
  }
}

/// Calls `function` with a value of the C++ type of `precision`.
template <typename Function>
DTC_DEVICE void withElement(Precision precision, Function function) {
  if (precision == Precision::F32)
    function(float());
  else if (precision == Precision::BF16)
    function(BFloat16());
  else
    function(Float16());
}

DTC_DEVICE float load(Precision precision, Address address, int64_t index) {
  float value = 0;
  withElement(precision, [&]<typename T>(T) { value = widen(at<T>(address)[index]); });
  return value;
}

DTC_DEVICE void store(Precision precision, Address address, int64_t index, float value) {
  withElement(precision, [&]<typename T>(T) { at<T>(address)[index] = narrow<T>(value); });
}

/// Each run of `Lanes` neighbouring lanes gets its sum, or its maximum.
template <int Lanes>
DTC_DEVICE float sumOverLanes(float value) {
#pragma unroll
  for (int distance = 1; distance < Lanes; distance *= 2)
    value += __shfl_xor_sync(kAllLanes, value, distance);
  return value;
}

template <int Lanes>
DTC_DEVICE float maxOverLanes(float value) {
#pragma unroll
  for (int distance = 1; distance < Lanes; distance *= 2)
    value = fmaxf(value, __shfl_xor_sync(kAllLanes, value, distance));
  return value;
}

} // namespace dtc::runtime::gpu

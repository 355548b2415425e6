// Types and sizes of what a program declares.
#pragma once

#include "dtc/Error.h"
#include "dtc/Tensor.h"
#include "runtime/format/Floats.h"
#include "runtime/format/KernelAbi.h"
#include "runtime/format/Program_generated.h"

#include <cstddef>
#include <cstdint>

namespace dtc::format {

/// The value of an index that stands for "no label".
inline constexpr std::int64_t kIgnoredIndex = -100;
/// How many loops and branches may enclose a command.
inline constexpr int kMaxNesting = 64;

inline DType toDType(ElementType type) {
  switch (type) {
  case ElementType::F32:
    return DType::Float32;
  case ElementType::F64:
    return DType::Float64;
  case ElementType::I64:
    return DType::Int64;
  case ElementType::Bool:
    return DType::Bool;
  case ElementType::BF16:
    return DType::BFloat16;
  case ElementType::F16:
    return DType::Float16;
  }
  throw InputError("the program has an unknown element type");
}

/// Throws InputError for a type that products do not take.
inline Precision toPrecision(ElementType type) {
  if (type == ElementType::F32)
    return Precision::F32;
  if (type == ElementType::BF16)
    return Precision::BF16;
  if (type == ElementType::F16)
    return Precision::F16;
  throw InputError("invalid program: it has a product in " + std::string(toString(toDType(type))));
}

inline std::size_t byteWidth(ElementType type) { return dtc::byteWidth(toDType(type)); }

inline std::size_t byteSize(ElementType type, const Shape &shape) {
  std::size_t bytes = 0;
  if (__builtin_mul_overflow(elementCount(shape), byteWidth(type), &bytes))
    throw InputError("the shape " + toString(shape) + " has more than 2^64 bytes");
  return bytes;
}

inline std::size_t byteSize(const StateT &state) { return byteSize(state.type, state.shape); }
inline std::size_t rowBytes(const InputT &input) { return byteSize(input.type, input.row_shape); }

/// Whether the state is one of the model's own, which are loaded and exported.
inline bool isParameter(Role role) {
  return role == Role::Parameter || role == Role::Frozen || role == Role::Statistic;
}

inline std::int64_t resolve(const Extent &extent, const Slot &slot) {
  return extent.per_row() ? extent.count() * slot.rows : extent.count();
}

} // namespace dtc::format

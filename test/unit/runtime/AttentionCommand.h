// An attention command in an awkward layout, for the tests of every device.
#pragma once

#include "test/unit/runtime/Support.h"

#include <cmath>
#include <limits>

namespace dtc::test {

inline constexpr std::uint64_t kAttentionKey = 0x123456789abcdef;

enum class Mask : std::uint8_t {
  None,
  /// Even sequences hide the last two thirds of their keys, and odd ones the first two thirds.
  Padding,
  /// The same, with the lowest number in place of -inf.
  LowestPadding,
  /// A bias for each head and query, within a band. Every seventh query sees nothing.
  Band,
};

struct AttentionShape {
  using Index = std::int64_t;

  Index queries, keys, heads, keyHeads, size;
  bool causal;
  float dropout;
  Mask mask = Mask::None;
  Index allHeads = 0;

  float maskAt(Index sequence, Index head, Index query, Index key) const {
    if (mask == Mask::Band)
      return query % 7 == 3 || std::abs(query - key) > 20
                 ? -INFINITY
                 : 2 * std::sin(static_cast<float>((5 * head) + (3 * query) + key));
    if (mask == Mask::None || (sequence % 2 == 0 ? key : keys - 1 - key) <= keys / 3)
      return 0;
    return mask == Mask::Padding ? -INFINITY : std::numeric_limits<float>::lowest();
  }
};

/// `allocate(type, count, isResult)` gives the offset of random values. `padding` elements follow
/// each head's vector.
template <typename Arena, typename Allocate>
format::AttentionGradientT makeAttention(Arena &arena, Allocate allocate, format::ElementType type,
                                         const AttentionShape &shape, std::int64_t rows,
                                         std::int64_t padding) {
  using format::Heads;
  using Index = std::int64_t;
  const auto heads = [&](Index positions, Index count, bool outermost, bool isResult = false) {
    const Index size = shape.size + padding;
    const Index batchStride = positions * count * size;
    const std::uint64_t offset = allocate(type, rows * batchStride, isResult);
    return outermost ? Heads(offset, batchStride, size, positions * size)
                     : Heads(offset, batchStride, count * size, size);
  };
  const auto mask = [&] {
    const bool isBand = shape.mask == Mask::Band;
    std::vector<float> values;
    for (Index line = 0; line < (isBand ? shape.heads * shape.queries : rows); ++line)
      for (Index key = 0; key < shape.keys; ++key)
        values.push_back(shape.maskAt(line, line / shape.queries, line % shape.queries, key));
    return isBand ? Heads(arena.place(values), 0, shape.keys, shape.queries * shape.keys)
                  : Heads(arena.place(values), shape.keys, 0, 0);
  };

  format::AttentionGradientT gradient;
  gradient.forward = std::make_unique<format::AttentionT>();
  format::AttentionT &forward = *gradient.forward;
  forward.type = type;
  forward.batch = perRow(1);
  forward.query_length = shape.queries;
  forward.key_length = shape.keys;
  forward.heads = shape.heads;
  forward.key_value_heads = shape.keyHeads;
  forward.head_size = shape.size;
  forward.all_heads = shape.allHeads;
  forward.scale = 6 / std::sqrt(static_cast<float>(shape.size));
  forward.causal = shape.causal;
  forward.dropout = shape.dropout;
  forward.random_key = arena.place(std::vector{kAttentionKey});
  forward.masked = shape.mask != Mask::None;
  forward.mask = forward.masked ? mask() : Heads();
  forward.query = heads(shape.queries, shape.heads, false);
  forward.key = heads(shape.keys, shape.keyHeads, true);
  forward.value = heads(shape.keys, shape.keyHeads, false);
  forward.output = heads(shape.queries, shape.heads, true, true);
  forward.log_sum_exp =
      allocate(format::ElementType::F32, rows * shape.heads * shape.queries, true);
  gradient.output_gradient = heads(shape.queries, shape.heads, false);
  gradient.query_gradient = heads(shape.queries, shape.heads, true, true);
  gradient.key_gradient = heads(shape.keys, shape.keyHeads, false, true);
  gradient.value_gradient = heads(shape.keys, shape.keyHeads, true, true);
  return gradient;
}

} // namespace dtc::test

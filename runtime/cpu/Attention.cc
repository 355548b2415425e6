// One task computes all of an element's sum, so results do not depend on the number of threads.
#include "runtime/cpu/Commands.h"
#include "runtime/format/Sizes.h"

namespace dtc::runtime {
namespace {

/// Finds the heads of an attention command in the arena.
class HeadFinder {
public:
  HeadFinder(const Pages &arena, const format::AttentionT &attention, const format::Slot &slot)
      : arena(arena), attention(attention), sequences(format::resolve(attention.batch, slot)),
        firstSequence(attention.batch.per_row() ? slot.firstRow * attention.batch.count() : 0) {
    if (attention.dropout > 0)
      randomKey = arena.read<std::uint64_t>(attention.random_key);
  }

  std::int64_t sequenceCount() const { return sequences; }
  std::int64_t groupSize() const { return attention.heads / attention.key_value_heads; }

  bool worthThreads() const {
    return static_cast<double>(sequences * attention.heads * attention.query_length) *
               static_cast<double>(attention.key_length * attention.head_size) >=
           kMultiplyAddsWorthThreads;
  }

  Strided rows(const format::Heads &values, std::int64_t sequence, std::int64_t head) const {
    return rowsOf(precision, values, sequence, head);
  }

  AttentionHead find(std::int64_t sequence, std::int64_t head) const {
    const auto lineOf = [&](std::int64_t sequence, std::int64_t heads) {
      return ((sequence * heads) + head) * attention.query_length;
    };
    const std::int64_t allHeads = attention.all_heads > 0 ? attention.all_heads : attention.heads;
    return {.queries = attention.query_length,
            .keys = attention.key_length,
            .headSize = attention.head_size,
            .scale = attention.scale,
            .causal = attention.causal,
            .dropout = attention.dropout,
            .randomKey = randomKey,
            .firstLine = static_cast<std::uint64_t>(lineOf(firstSequence + sequence, allHeads)),
            .query = rows(attention.query, sequence, head),
            .key = rows(attention.key, sequence, head / groupSize()),
            .value = rows(attention.value, sequence, head / groupSize()),
            .mask = attention.masked ? rowsOf(Precision::F32, attention.mask, sequence, head)
                                     : Strided(),
            .output = rows(attention.output, sequence, head),
            .logSumExp =
                arena.at<float>(attention.log_sum_exp) + lineOf(sequence, attention.heads)};
  }

private:
  Strided rowsOf(Precision type, const format::Heads &values, std::int64_t sequence,
                 std::int64_t head) const {
    const Strided first = {arena.at<std::byte>(values.offset()), values.position_stride(), 1, type};
    return first.shifted((sequence * values.batch_stride()) + (head * values.head_stride()));
  }

  const Pages &arena;
  const format::AttentionT &attention;
  Precision precision = format::toPrecision(attention.type);
  std::int64_t sequences;
  /// In the whole batch.
  std::int64_t firstSequence;
  std::uint64_t randomKey = 0;
};

} // namespace

void runAttention(Host &host, const format::AttentionT &attention, const format::Slot &slot) {
  const Kernels &kernels = kernelsFor(host.choices.instructions);
  const HeadFinder heads(host.arena, attention, slot);
  host.team.reserveScratch(kernels.attendScratch(heads.find(0, 0)));
  const std::int64_t tiles = divideUp(attention.query_length, kAttentionTile);
  const std::int64_t tasks = heads.sequenceCount() * attention.heads * tiles;
  host.team.forEach(tasks, heads.worthThreads(), [&](std::int64_t task, float *scratch) {
    const std::int64_t head = task / tiles;
    kernels.attend(heads.find(head / attention.heads, head % attention.heads),
                   task % tiles * kAttentionTile, scratch);
  });
}

void runAttentionGradient(Host &host, const format::AttentionGradientT &gradient,
                          const format::Slot &slot) {
  const Kernels &kernels = kernelsFor(host.choices.instructions);
  const HeadFinder heads(host.arena, *gradient.forward, slot);
  host.team.reserveScratch(kernels.attendBackwardScratch(heads.find(0, 0)));
  const std::int64_t groups = gradient.forward->key_value_heads;
  const std::int64_t tasks = heads.sequenceCount() * groups;
  host.team.forEach(tasks, heads.worthThreads(), [&](std::int64_t task, float *scratch) {
    const std::int64_t sequence = task / groups;
    const std::int64_t group = task % groups;
    for (std::int64_t member = 0; member < heads.groupSize(); ++member) {
      const std::int64_t head = (group * heads.groupSize()) + member;
      kernels.attendBackward({.forward = heads.find(sequence, head),
                              .opensGroup = member == 0,
                              .closesGroup = member == heads.groupSize() - 1,
                              .output = heads.rows(gradient.output_gradient, sequence, head),
                              .query = heads.rows(gradient.query_gradient, sequence, head),
                              .key = heads.rows(gradient.key_gradient, sequence, group),
                              .value = heads.rows(gradient.value_gradient, sequence, group)},
                             scratch);
    }
  });
}

} // namespace dtc::runtime

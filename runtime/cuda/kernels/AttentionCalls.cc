#include "runtime/cuda/kernels/MakeCall.h"

#include <algorithm>

namespace dtc::runtime::gpu {
namespace {

/// Kernels count positions and heads in 32 bits, and may run a tile past the last.
int narrowed(std::int64_t count) {
  if (count > 1 << 30)
    throw InputError(std::format("on a GPU, attention's lengths, heads and head size are at most "
                                 "2^30, but one is {}",
                                 count));
  return static_cast<int>(count);
}

HeadsParameter describe(const format::Heads &heads, const Memory &memory) {
  return {memory.at(heads.offset()), heads.batch_stride(), heads.position_stride(),
          heads.head_stride()};
}

AttentionParameter describe(const format::AttentionT &attention, const format::Slot &slot,
                            const Memory &memory) {
  return {.precision = format::toPrecision(attention.type),
          .causal = attention.causal,
          .masked = attention.masked,
          .queries = narrowed(attention.query_length),
          .keys = narrowed(attention.key_length),
          .heads = narrowed(attention.heads),
          .groupSize = narrowed(attention.heads / attention.key_value_heads),
          .headSize = narrowed(attention.head_size),
          .scale = attention.scale,
          .dropout = attention.dropout,
          .keptScale = 1 / (1 - attention.dropout),
          .firstSequence = attention.batch.per_row() ? slot.firstRow * attention.batch.count() : 0,
          .allHeads = attention.all_heads > 0 ? attention.all_heads : attention.heads,
          .randomKey = memory.at(attention.random_key),
          .logSumExp = memory.at(attention.log_sum_exp),
          .deltas = memory.workspace,
          .query = describe(attention.query, memory),
          .key = describe(attention.key, memory),
          .value = describe(attention.value, memory),
          .mask = describe(attention.mask, memory),
          .output = describe(attention.output, memory)};
}

bool suitsTensorCores(const AttentionParameter &p) {
  const auto isAligned = [](const HeadsParameter &heads) {
    const auto strides = heads.batchStride | heads.positionStride | heads.headStride;
    return (heads.address | (2 * strides)) % format::kGpuAccessBytes == 0;
  };
  // The forward pass finds the largest score before it scales them.
  return p.precision != Precision::F32 && p.scale > 0 && (p.headSize == 64 || p.headSize == 128) &&
         std::ranges::all_of(std::array{p.query, p.key, p.value, p.output, p.outputGradient,
                                        p.queryGradient, p.keyGradient, p.valueGradient},
                             isAligned);
}

/// One pass over the heads, in its two forms.
struct Pass {
  std::string_view general;
  std::string_view flash;
  Module flashModule;
  FlashShape (*flashShape)(int headSize);
  bool ownsKeys = false;
};

constexpr Pass kForward{"attend", "flashForward", Module::FlashForward, flashForwardShape};
constexpr Pass kQueryGradient{"attendQueryGradient", "flashQueryGradient", Module::FlashBackward,
                              flashBackwardShape};
constexpr Pass kKeyGradients{"attendKeyGradients", "flashKeyGradients", Module::FlashBackward,
                             flashBackwardShape, true};

void addPass(Calls &calls, const Pass &pass, const AttentionParameter &p, std::int64_t sequences) {
  const std::int64_t heads = sequences * (pass.ownsKeys ? p.heads / p.groupSize : p.heads);
  const int positions = pass.ownsKeys ? p.keys : p.queries;
  if (!suitsTensorCores(p)) {
    const std::int64_t shares = divideUp(p.headSize, kAttentionSpans * kTile);
    addCall(calls, Module::Attention, pass.general,
            {heads * divideUp(positions, kTile) * shares, kTileThreads}, p);
    return;
  }
  const FlashShape shape = pass.flashShape(p.headSize);
  const char *type = p.precision == Precision::BF16 ? "BF16" : "F16";
  addCall(calls, pass.flashModule, std::format("{}{}x{}", pass.flash, type, p.headSize),
          {heads * divideUp(positions, shape.owned), kFlashThreads, shape.sharedBytes(p.headSize)},
          p);
}

} // namespace

Calls callsFor(const format::AttentionT &attention, const format::Slot &slot,
               const Memory &memory) {
  Calls calls;
  addPass(calls, kForward, describe(attention, slot, memory),
          format::resolve(attention.batch, slot));
  return calls;
}

Calls callsFor(const format::AttentionGradientT &gradient, const format::Slot &slot,
               const Memory &memory) {
  AttentionParameter parameter = describe(*gradient.forward, slot, memory);
  parameter.outputGradient = describe(gradient.output_gradient, memory);
  parameter.queryGradient = describe(gradient.query_gradient, memory);
  parameter.keyGradient = describe(gradient.key_gradient, memory);
  parameter.valueGradient = describe(gradient.value_gradient, memory);
  Calls calls;
  for (const Pass &pass : {kQueryGradient, kKeyGradients})
    addPass(calls, pass, parameter, format::resolve(gradient.forward->batch, slot));
  return calls;
}

std::uint64_t workspaceBytes(const format::AttentionGradientT &gradient, const format::Slot &slot) {
  const format::AttentionT &forward = *gradient.forward;
  return format::resolve(forward.batch, slot) * forward.heads * forward.query_length *
         sizeof(float);
}

} // namespace dtc::runtime::gpu

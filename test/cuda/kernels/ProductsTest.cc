// The GPU's matmul and attention against the CPU's.
#include "test/cuda/kernels/Twins.h"
#include "test/unit/runtime/AttentionCommand.h"

namespace dtc::test {
namespace {

using namespace format;

TEST_CASE("the fallback matmul takes every layout, with a bias or a sum") {
  const ElementType type = eachFloatType();
  Twins twins;
  const auto matrix = [&](Index rows, Index columns, bool transposed, double tolerance = 0) {
    const Index stride = (transposed ? rows : columns) + 3;
    const auto offset = twins.floats(type, stride * (transposed ? columns : rows), tolerance, 1);
    return transposed ? Matrix(offset, 1, stride) : Matrix(offset, stride, 1);
  };
  for (const auto [m, n, k] : {std::array<Index, 3>{1, 1, 1}, {5, 3, 0}, {33, 37, 35}}) {
    for (int variant = 0; variant < 4; ++variant) {
      MatmulT matmul{.type = type, .m = fixed(m), .n = fixed(n), .k = fixed(k)};
      matmul.a = matrix(m, k, (variant & 1) != 0);
      matmul.b = matrix(k, n, (variant & 2) != 0);
      matmul.c = matrix(m, n, false, toleranceOf(type));
      matmul.accumulate = variant == 1;
      if (variant == 2)
        matmul.bias = static_cast<Index>(twins.floats(type, n));
      twins.run(matmul);
    }
  }
  twins.requireAgreement();
}

TEST_CASE("the fallback matmul follows the slot's rows, within nested batch loops") {
  constexpr ElementType kType = ElementType::F32;
  constexpr Index kArea = 144;
  Twins twins;
  MatmulT matmul{.type = kType, .m = perRow(4), .n = fixed(12), .k = perRow(3)};
  matmul.a = {twins.floats(kType, 3 * kArea), 12, 1};
  matmul.b = {twins.floats(kType, 2 * kArea), 1, 12};
  matmul.c = {twins.floats(kType, 6 * kArea, toleranceOf(kType)), 12, 1};
  matmul.batch = {{perRow(1), kArea, 0, 2 * kArea}, {fixed(2), 0, kArea, kArea}};
  matmul.accumulate = true;
  twins.run(matmul, {.rows = 2});
  twins.requireAgreement();
}

struct Batch {
  Index rows;
  AttentionShape shape;
};

/// Returns the module that the kernels came from.
gpu::Module compareAttention(ElementType type, Batch batch, Index padding) {
  auto &[rows, shape] = batch;
  CAPTURE(type, shape.queries, shape.keys, shape.size, shape.mask);
  Twins twins;
  const auto allocate = [&](ElementType own, Index count, bool isResult) {
    // Tensor cores also round the weights.
    const double tolerance = own == type ? 2 * toleranceOf(type) : toleranceOf(own);
    return twins.floats(own, count, isResult ? tolerance : 0);
  };
  shape.allHeads = shape.causal ? 3 * shape.heads : 0;
  const AttentionGradientT gradient = makeAttention(twins, allocate, type, shape, rows, padding);
  const AttentionT &forward = *gradient.forward;

  const Slot slot{.rows = rows, .firstRow = 5};
  twins.run(forward, slot);
  twins.requireAgreement();
  twins.run(gradient, slot);
  twins.requireAgreement();
  return gpu::callsFor(forward, slot, twins.gpu.memory).front().module;
}

TEST_CASE("attention on CUDA cores takes any shape") {
  for (const Batch &batch : {Batch{1, {1, 1, 1, 1, 1, true, 0}},
                             {2, {9, 9, 4, 2, 5, true, 0.3F}},
                             {1, {67, 67, 1, 1, 4, true, 0}},
                             {1, {35, 3, 2, 1, 33, false, 0}},
                             {1, {5, 34, 1, 1, 70, false, 0.5F}}})
    CHECK(compareAttention(ElementType::F32, batch, 1) == gpu::Module::Attention);
}

TEST_CASE("16-bit heads that are not aligned stay off the tensor cores") {
  const ElementType type = GENERATE(ElementType::BF16, ElementType::F16);
  CHECK(compareAttention(type, {1, {7, 7, 2, 1, 64, true, 0.1F}}, 1) == gpu::Module::Attention);
}

TEST_CASE("flash attention takes any length, groups of heads and dropout") {
  const auto [type, size] = GENERATE(table<ElementType, Index>({{ElementType::BF16, 64},
                                                                {ElementType::F16, 64},
                                                                {ElementType::BF16, 128},
                                                                {ElementType::F16, 128}}));
  for (const Batch &batch : {Batch{1, {1, 1, 1, 1, size, true, 0}},
                             {1, {131, 131, 1, 1, size, true, 0}},
                             {2, {19, 19, 4, 2, size, true, 0.3F}},
                             {1, {70, 3, 2, 1, size, false, 0}},
                             {1, {5, 129, 1, 1, size, false, 0.5F}}})
    CHECK(compareAttention(type, batch, 8) == gpu::Module::FlashForward);
}

TEST_CASE("both attentions take a mask") {
  const auto [type, size, module] = GENERATE(
      table<ElementType, Index, gpu::Module>({{ElementType::F32, 3, gpu::Module::Attention},
                                              {ElementType::BF16, 64, gpu::Module::FlashForward},
                                              {ElementType::F16, 128, gpu::Module::FlashForward}}));
  for (const Batch &batch : {Batch{2, {3, 100, 1, 1, size, false, 0.2F, Mask::Padding}},
                             {2, {7, 7, 1, 1, size, true, 0, Mask::Padding}},
                             {2, {7, 7, 1, 1, size, true, 0, Mask::LowestPadding}},
                             {1, {67, 35, 2, 1, size, false, 0, Mask::Band}}})
    CHECK(compareAttention(type, batch, 8) == module);
}

TEST_CASE("attention past the GPU's limits is refused") {
  AttentionT attention{.batch = fixed(1), .query_length = 1, .key_length = Index{1} << 31};
  attention.heads = attention.key_value_heads = attention.head_size = 1;
  CHECK_REFUSED(gpu::callsFor(attention, {}, {}), "at most 2^30");
  attention.key_length = 1;
  attention.batch = fixed(Index{1} << 31);
  CHECK_REFUSED(gpu::callsFor(attention, {}, {}), "2147483648 blocks");
}

} // namespace
} // namespace dtc::test

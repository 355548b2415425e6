// Each group or block becomes one line, so that every choice is a reduction within lines.

#include "passes/rewrites/Masks.h"

#include "dialects/train/Train.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <bit>

using namespace mlir;
using namespace dtc::train;

namespace dtc {
namespace {

constexpr int64_t kSide = 4;
constexpr int64_t kKeptPerSide = 2;
constexpr int64_t kBlockSize = kSide * kSide;

// Scores below every magnitude.
constexpr double kPadding = -1;
constexpr double kBarred = -2;
constexpr double kKept = -3;

/// Cuts a matrix into tiles, one per line, and puts it together again.
class Tiling {
public:
  Tiling(ArrayRef<int64_t> shape, int64_t height, int64_t width)
      : shape(shape), height(height), width(width), down(llvm::divideCeilSigned(shape[0], height)),
        across(llvm::divideCeilSigned(shape[1], width)) {}

  Term cut(Term matrix, double padding) const {
    return pad(pad(matrix, 0, down * height, padding), 1, across * width, padding)
        .reshape({down, height, across, width})
        .transpose({0, 2, 1, 3})
        .reshape({down * across, height * width});
  }

  Term join(Term tiles) const {
    return tiles.reshape({down, across, height, width})
        .transpose({0, 2, 1, 3})
        .reshape({down * height, across * width})
        .slice(0, 0, shape[0])
        .slice(1, 0, shape[1]);
  }

private:
  static Term pad(Term matrix, int64_t axis, int64_t size, double padding) {
    Shape missing(matrix.shape());
    missing[axis] = size - missing[axis];
    if (missing[axis] == 0)
      return matrix;
    return concat({matrix, matrix.builder().filled(padding, matrix.type().clone(missing))}, axis);
  }

  Shape shape;
  int64_t height;
  int64_t width;
  int64_t down;
  int64_t across;
};

/// `formula` of each element's place in its line, in a tensor of this shape.
template <typename Formula>
Term tabulate(TermBuilder &term, ArrayRef<int64_t> shape, Formula formula) {
  const auto line = llvm::map_to_vector(
      llvm::seq(shape.back()), [&](int64_t place) { return static_cast<float>(formula(place)); });
  const auto type = RankedTensorType::get(shape.back(), term.getF32Type());
  return term.make<ConstantOp>(DenseElementsAttr::get(type, ArrayRef(line))).broadcast(shape, 1);
}

/// For each line, the largest of the tags at which the score is largest.
Term tagOfLargest(Term scores, Term tags) {
  return select(scores < scores.maxWithinLines().alongLines(scores), -1, tags).maxWithinLines();
}

/// Marks as kept each line's largest score that is not barred.
Term keepLargest(Term scores) {
  const Term places = tabulate(scores.builder(), scores.shape(), std::identity());
  const Term isLargest = equal(places, tagOfLargest(scores, places).alongLines(scores));
  return select(isLargest & (scores > kBarred), kKept, scores);
}

Term maskGroups(Term magnitudes) { return equal(keepLargest(keepLargest(magnitudes)), kKept); }

/// Bars the rest of a row or column that the newly kept element has filled. `lanes` numbers them.
Term barFullLane(Term scores, Term isNew, Term lanes) {
  const Term inLane = equal(lanes, select(isNew, lanes, -1).maxWithinLines().alongLines(scores));
  const Term kept = (inLane & equal(scores, kKept)).cast(scores.element()).sumWithinLines();
  return select(inLane & (kept >= kKeptPerSide).alongLines(scores), minimum(scores, kBarred),
                scores);
}

Term maskBlocksGreedily(Term scores) {
  TermBuilder &term = scores.builder();
  const Term rows = tabulate(term, scores.shape(), [](int64_t place) { return place / kSide; });
  const Term columns = tabulate(term, scores.shape(), [](int64_t place) { return place % kSide; });
  for (int64_t round = 0; round < kSide * kKeptPerSide; ++round) {
    const Term next = keepLargest(scores);
    const Term isNew = next < scores;
    // The barrier ends the kernel, so all rounds share one small one.
    scores = barFullLane(barFullLane(next, isNew, rows), isNew, columns).apply<BarrierOp>();
  }
  return equal(scores, kKept);
}

/// The 90 blocks with two elements in each row and column. Bit i stands for element i.
SmallVector<uint32_t> balancedPatterns() {
  constexpr uint32_t kFirstRow = 0xF;
  constexpr uint32_t kFirstColumn = 0x1111;
  return llvm::filter_to_vector(llvm::seq(uint32_t{1} << kBlockSize), [](uint32_t pattern) {
    return llvm::all_of(llvm::seq(kSide), [&](int64_t lane) {
      return std::popcount(pattern & (kFirstRow << (lane * kSide))) == kKeptPerSide &&
             std::popcount(pattern & (kFirstColumn << lane)) == kKeptPerSide;
    });
  });
}

/// Spreads each line's integer over the elements of `tiles`, one bit to each.
Term unpackBits(Term codes, Term tiles) {
  TermBuilder &term = codes.builder();
  const Term shifted =
      codes.alongLines(tiles) / tabulate(term, tiles.shape(), [](int64_t bit) { return 1 << bit; });
  return shifted.cast(term.getI64Type()) > 2 * (shifted / 2).cast(term.getI64Type());
}

/// The sums of all patterns fuse with the choice between them, so they are never stored.
Term maskBlocksBest(Term magnitudes) {
  static const SmallVector<uint32_t> patterns = balancedPatterns();
  TermBuilder &term = magnitudes.builder();
  const Shape shape{magnitudes.shape().front(), std::ssize(patterns)};
  const Term codes = tabulate(term, shape, [&](int64_t index) { return patterns[index]; });
  Term sums = codes.filledWith(0);
  for (const int64_t place : llvm::seq(kBlockSize)) {
    const Term element =
        magnitudes.slice(1, place, place + 1).reshape(shape.front()).alongLines(sums);
    sums = sums + element * tabulate(term, shape,
                                     [&](int64_t index) { return (patterns[index] >> place) & 1; });
  }
  return unpackBits(tagOfLargest(sums, codes), magnitudes);
}

} // namespace

Term sparsityMask(Term weight, int64_t inputAxis, MaskKind kind) {
  // A convolution's weight is a matrix with a row for each tap and output.
  if (weight.rank() > 2) {
    Shape order = otherAxes(inputAxis, weight.rank());
    std::ranges::reverse(order);
    order.push_back(inputAxis);
    const Term rows = weight.transpose(order);
    const int64_t inputs = rows.shape().back();
    return sparsityMask(rows.reshape({countElements(rows.shape()) / inputs, inputs}), 1, kind)
        .reshape(rows.shape())
        .transpose(invertPermutationVector(order));
  }
  const Term magnitudes = weight.apply<AbsOp>().cast(weight.builder().getF32Type());
  if (kind == MaskKind::Groups) {
    const Tiling groups(weight.shape(), inputAxis == 0 ? kSide : 1, inputAxis == 1 ? kSide : 1);
    return groups.join(maskGroups(groups.cut(magnitudes, kPadding)));
  }
  const Tiling blocks(weight.shape(), kSide, kSide);
  return blocks.join(kind == MaskKind::GreedyBlocks
                         ? maskBlocksGreedily(blocks.cut(magnitudes, kPadding))
                         : maskBlocksBest(blocks.cut(magnitudes, 0)));
}

} // namespace dtc

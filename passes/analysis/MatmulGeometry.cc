#include "passes/analysis/MatmulGeometry.h"

#include "dialects/train/Einsum.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {
namespace {

using Loop = MatmulGeometry::Loop;
using Loops = SmallVector<Loop>;

bool isTrivial(const Loop &loop) { return loop.count == 1 && !loop.perRow; }

/// Whether `outer` takes up, in every operand, where `inner` leaves off.
bool continues(const Loop &inner, const Loop &outer) {
  return !inner.perRow && outer.a == inner.a * inner.count && outer.b == inner.b * inner.count &&
         outer.c == inner.c * inner.count && outer.bias == inner.bias * inner.count;
}

/// Removes the loop with the smallest stride, and all that continue it, and returns them as one.
Loop takeInnermost(Loops &loops, int64_t Loop::*stride) {
  if (loops.empty())
    return {};
  Loop *next =
      llvm::min_element(loops, [&](const Loop &x, const Loop &y) { return x.*stride < y.*stride; });
  Loop merged = *next;
  merged.count = 1;
  while (next != loops.end()) {
    merged.count *= next->count;
    merged.perRow = next->perRow;
    loops.erase(next);
    next = llvm::find_if(loops, [&](const Loop &outer) { return continues(merged, outer); });
  }
  return merged;
}

/// Whether a matrix is row-major or column-major. Strides along trivial loops are chosen to suit.
bool makeMatrix(Loop &rows, Loop &columns, int64_t Loop::*stride, int64_t maxRows) {
  const auto isMajor = [&](Loop &outer, Loop &inner) {
    const int64_t length = inner.count * (inner.perRow ? maxRows : 1);
    const int64_t innerStride = isTrivial(inner) ? 1 : inner.*stride;
    const int64_t outerStride = isTrivial(outer) ? length : outer.*stride;
    if (innerStride != 1 || outerStride < length)
      return false;
    inner.*stride = innerStride;
    outer.*stride = outerStride;
    return true;
  };
  return isMajor(rows, columns) || isMajor(columns, rows);
}

int64_t strideOf(char letter, StringRef letters, const Layout *layout) {
  return layout && letters.contains(letter) ? layout->strides[letters.find(letter)] : 0;
}

int64_t sizeOf(char letter, const Einsum &einsum, MatmulOp op) {
  return einsum.lhs.contains(letter) ? shapeOf(op.getLhs())[einsum.lhs.find(letter)]
                                     : shapeOf(op.getRhs())[einsum.rhs.find(letter)];
}

} // namespace

std::optional<MatmulGeometry> MatmulGeometry::of(MatmulOp op, const Layout &lhs, const Layout &rhs,
                                                 const Layout &result, const Layout *bias,
                                                 int64_t maxRows) {
  const Einsum einsum = *Einsum::parse(op.getEquation());
  MatmulGeometry geometry;
  geometry.swapped = llvm::any_of(einsum.result, [&](char letter) {
    return !einsum.rhs.contains(letter) && sizeOf(letter, einsum, op) != 1 &&
           strideOf(letter, einsum.result, &result) == 1;
  });
  const StringRef a = geometry.swapped ? einsum.rhs : einsum.lhs;
  const StringRef b = geometry.swapped ? einsum.lhs : einsum.rhs;

  Loops m;
  Loops n;
  Loops k;
  for (const char letter : SetVector<int>(op.getEquation().begin(), op.getEquation().end())) {
    if (!a.contains(letter) && !b.contains(letter))
      continue;
    const int64_t size = sizeOf(letter, einsum, op);
    const Loop loop{.count = countElements(size),
                    .perRow = ShapedType::isDynamic(size),
                    .a = strideOf(letter, a, geometry.swapped ? &rhs : &lhs),
                    .b = strideOf(letter, b, geometry.swapped ? &lhs : &rhs),
                    .c = strideOf(letter, einsum.result, &result),
                    .bias = strideOf(letter, einsum.result, bias)};
    if (isTrivial(loop))
      continue;
    if (!einsum.result.contains(letter))
      k.push_back(loop);
    else if (!b.contains(letter))
      m.push_back(loop);
    else
      (a.contains(letter) ? geometry.batch : n).push_back(loop);
  }

  geometry.k = takeInnermost(k, &Loop::a);
  geometry.m = takeInnermost(m, &Loop::c);
  if (llvm::any_of(n, [](const Loop &loop) { return loop.c == 1; }))
    geometry.n = takeInnermost(n, &Loop::c);
  geometry.batch.append(m);
  geometry.batch.append(n);

  const auto movesBias = [](const Loop &loop) { return loop.bias != 0; };
  const bool biasFits =
      !bias || ((isTrivial(geometry.n) || geometry.n.bias == 1) && !movesBias(geometry.m) &&
                llvm::none_of(geometry.batch, movesBias));
  if (!k.empty() || !biasFits || !makeMatrix(geometry.m, geometry.k, &Loop::a, maxRows) ||
      !makeMatrix(geometry.k, geometry.n, &Loop::b, maxRows) ||
      !makeMatrix(geometry.m, geometry.n, &Loop::c, maxRows) || geometry.n.c != 1)
    return std::nullopt;
  return geometry;
}

Layout MatmulGeometry::safeLayout(MatmulOp op, unsigned operand, int64_t maxRows) {
  const Einsum einsum = *Einsum::parse(op.getEquation());
  const StringRef letters = operand == 0 ? einsum.lhs : einsum.rhs;
  // The summed letters go innermost, in the lhs's order, which has '?' first.
  Shape order;
  for (const char letter : einsum.result)
    if (letters.contains(letter))
      order.push_back(static_cast<int64_t>(letters.find(letter)));
  for (const char letter : einsum.lhs)
    if (!einsum.result.contains(letter))
      order.push_back(static_cast<int64_t>(letters.find(letter)));
  return Layout::ordered(shapeOf(op.getOperand(operand)), order, maxRows);
}

} // namespace dtc

#include "passes/verify/Facts.h"

#include "dialects/dist/Dist.h"

using namespace mlir;
using namespace dtc::dist;

namespace dtc::verify {
namespace {

constexpr Axes kShard = 1;
constexpr Axes kCopy = 2;
constexpr Axes kTensor = 4;

auto runAt(const MemoryFacts::Runs &runs, int64_t offset) {
  return std::prev(runs.upper_bound(offset));
}

} // namespace

Axes axesOf(ModuleOp stage, StringRef axis) {
  const int64_t shards = axisSize(stage, kShardAxis);
  Axes axes = 0;
  if ((axis == kShardAxis || axis == kDataAxis) && shards > 1)
    axes |= kShard;
  if ((axis == kCopyAxis || axis == kDataAxis) && axisSize(stage, kDataAxis) > shards)
    axes |= kCopy;
  if (axis == kTensorAxis && axisSize(stage, kTensorAxis) > 1)
    axes |= kTensor;
  return axes;
}

Formula Formulas::apply(ArrayRef<uintptr_t> operation, ArrayRef<Formula> operands) {
  if (llvm::is_contained(operands, kUnknown))
    return kUnknown;
  return known.try_emplace({operation.vec(), operands.vec()}, known.size() + 1).first->second;
}

void MemoryFacts::declare(Operation *owner, Fact fact) {
  layers.front().try_emplace(owner, Runs{{0, fact}});
}

const MemoryFacts::Runs &MemoryFacts::runsOf(Operation *owner) const {
  for (const Layer &layer : llvm::reverse(layers))
    if (const auto found = layer.find(owner); found != layer.end())
      return found->second;
  static const Runs unwritten{{0, Fact()}};
  return unwritten;
}

MemoryFacts::Runs &MemoryFacts::edit(const Span &span) {
  if (!layers.back().contains(span.owner)) {
    Runs inherited = runsOf(span.owner);
    layers.back()[span.owner] = std::move(inherited);
  }
  Runs &runs = layers.back()[span.owner];
  for (const int64_t border : {span.begin, span.end})
    runs.try_emplace(border, Fact{runAt(runs, border)->second.differs});
  return runs;
}

Fact MemoryFacts::read(const Span &span) const {
  const Runs &runs = runsOf(span.owner);
  Fact result;
  for (auto run = runAt(runs, span.begin); run != runs.end() && run->first < span.end; ++run) {
    result.differs |= run->second.differs;
    result.formula = run->first == span.begin ? run->second.formula : kUnknown;
  }
  return result;
}

void MemoryFacts::update(const Span &span, function_ref<Fact(Fact, int64_t)> change) {
  Runs &runs = edit(span);
  for (auto &[offset, fact] : llvm::make_range(runs.find(span.begin), runs.find(span.end)))
    fact = change(fact, offset - span.begin);
}

void MemoryFacts::overwrite(const Span &span, Fact fact) {
  Runs &runs = edit(span);
  runs.erase(runs.upper_bound(span.begin), runs.find(span.end));
  runs[span.begin] = fact;
}

bool MemoryFacts::applyEither(const Layer &first, const Layer &second, Join join) {
  Layer merged;
  for (Operation *owner : llvm::concat<Operation *const>(llvm::make_first_range(first),
                                                         llvm::make_first_range(second))) {
    const Runs &lhs = first.contains(owner) ? first.at(owner) : runsOf(owner);
    const Runs &rhs = second.contains(owner) ? second.at(owner) : runsOf(owner);
    const auto factAt = [](const Runs &runs, int64_t offset) {
      const auto run = runAt(runs, offset);
      return run->first == offset ? run->second : Fact{run->second.differs};
    };
    for (const Runs *runs : {&lhs, &rhs})
      for (const int64_t offset : llvm::make_first_range(*runs))
        merged[owner][offset] = join(factAt(lhs, offset), factAt(rhs, offset));
  }
  bool changed = false;
  for (auto &[owner, runs] : merged) {
    changed |= runs != runsOf(owner);
    layers.back()[owner] = std::move(runs);
  }
  return changed;
}

} // namespace dtc::verify

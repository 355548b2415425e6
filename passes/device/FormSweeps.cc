#include "passes/Passes.h"
#include "passes/analysis/BatchLayout.h"
#include "passes/analysis/Layout.h"
#include "passes/support/Functions.h"
#include "passes/support/Regions.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

#define GEN_PASS_DEF_FORMSWEEPSPASS
#include "passes/Passes.h.inc"

namespace {

/// The memory that a set of views may touch.
class Footprint {
public:
  explicit Footprint(int64_t maxRows) : maxRows(maxRows) {}

  void add(ValueRange views) {
    for (const Value view : views)
      spans[bufferOf(view)].insert(spanOf(view));
  }

  bool overlaps(ValueRange views) const {
    return llvm::any_of(views, [&](Value view) {
      const auto found = spans.find(bufferOf(view));
      const Span span = spanOf(view);
      return found != spans.end() && llvm::any_of(found->second, [&](Span other) {
               return span.first < other.second && other.first < span.second;
             });
    });
  }

  void clear() { spans.clear(); }

private:
  using Span = std::pair<int64_t, int64_t>;

  static Value bufferOf(Value view) { return view.getDefiningOp<exec::ViewOp>().getBuffer(); }

  Span spanOf(Value view) const {
    const auto type = cast<MemRefType>(view.getType());
    const Layout layout = Layout::of(type);
    const int64_t width = byteWidth(type.getElementType());
    return {layout.offset * width, layout.end(type.getShape(), maxRows) * width};
  }

  int64_t maxRows;
  DenseMap<Value, llvm::SmallDenseSet<Span>> spans;
};

class SweepFormer {
public:
  SweepFormer(SymbolTable &symbols, int64_t maxRows)
      : symbols(symbols), read(maxRows), written(maxRows) {}

  void run(Block &block) {
    for (Operation &op : llvm::make_early_inc_range(block)) {
      if (isa<exec::ViewOp, exec::AllocOp, exec::DeclaredOp, exec::ConstantOp>(op))
        continue;
      auto launch = dyn_cast<exec::LaunchOp>(op);
      if (!launch || symbols.lookup<exec::KernelOp>(launch.getKernel()).getLibraryCall()) {
        finishSweep();
        continue;
      }
      if (!canJoin(launch))
        finishSweep();
      launches.push_back(launch);
      read.add(launch.getInputs());
      written.add(launch.getOutputs());
    }
    finishSweep();
  }

private:
  bool canJoin(exec::LaunchOp launch) const {
    return !launches.empty() && exec::slotOf(launch) == exec::slotOf(launches.front()) &&
           !written.overlaps(launch.getOperands()) && !read.overlaps(launch.getOutputs());
  }

  void finishSweep() {
    if (launches.size() > 1) {
      OpBuilder builder(launches.back());
      auto sweep = builder.create<exec::SweepOp>(launches.front().getLoc());
      exec::setSlot(sweep, exec::slotOf(launches.front()));
      Block *body = builder.createBlock(&sweep.getLaunches());
      for (const exec::LaunchOp launch : launches)
        launch->moveBefore(body, body->end());
    }
    launches.clear();
    read.clear();
    written.clear();
  }

  SymbolTable &symbols;
  SmallVector<exec::LaunchOp> launches;
  Footprint read;
  Footprint written;
};

struct FormSweeps : impl::FormSweepsPassBase<FormSweeps> {
  using Base::Base;

  void runOnOperation() override {
    const auto layout = BatchLayout::of(getOperation());
    if (failed(layout))
      return signalPassFailure();
    SymbolTable symbols(getOperation());
    for (func::FuncOp entry : entryPoints(getOperation()))
      for (Block *block : blocksWithin(entry.front()))
        if (!isa<exec::SweepOp>(block->getParentOp()))
          SweepFormer(symbols, layout->microBatchSize).run(*block);
  }
};

} // namespace
} // namespace dtc

#include "passes/verify/Communication.h"

#include "dialects/dist/Dist.h"
#include "dialects/exec/Exec.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace dtc::verify {
namespace {

using Kind = Collective::Kind;

Collective allReduce(auto op, ValueRange sources, ValueRange targets) {
  return {.name = op.getMax() ? "all_reduce max" : "all_reduce",
          .axis = op.getAxis(),
          .among = op.getAmong().value_or(ArrayRef<int64_t>()),
          .sources = sources,
          .targets = targets};
}

Collective sparse(StringRef axis, ArrayRef<int64_t> among, Value source, Value target,
                  Value nonzeros) {
  return {Kind::AllReduce, "sparse all_reduce", axis, among, {source}, {target}, nonzeros};
}

Collective reshard(auto op, exec::CollectiveKind kind) {
  return {.kind = kind == exec::CollectiveKind::AllGather       ? Kind::AllGather
                  : kind == exec::CollectiveKind::ReduceScatter ? Kind::ReduceScatter
                                                                : Kind::Take,
          .name = llvm::formatv("{0} (dimensions [{1}], groups [{2}])", exec::stringifyEnum(kind),
                                llvm::iterator_range(op.getDimensions()),
                                llvm::iterator_range(op.getGroups())),
          .axis = op.getAxis(),
          .sources = op.getInputs(),
          .targets = ValueRange(op.getOutputs())};
}

} // namespace

std::optional<Collective> collectiveOf(Operation *op) {
  using exec::CollectiveKind;
  return TypeSwitch<Operation *, std::optional<Collective>>(op)
      .Case([](dist::AllReduceOp sum) { return allReduce(sum, sum.getInputs(), sum.getOutputs()); })
      .Case([](dist::SparseAllReduceOp sum) {
        return sparse(sum.getAxis(), {}, sum.getInput(), sum, sum.getNonzeros());
      })
      .Case([](exec::AllReduceOp sum) {
        const Value view = sum.getView();
        const Collective dense = allReduce(sum, view, view);
        return sum.getNonzeros() ? sparse(dense.axis, dense.among, view, view, sum.getNonzeros())
                                 : dense;
      })
      .Case([](dist::AllGatherOp gather) { return reshard(gather, CollectiveKind::AllGather); })
      .Case([](dist::ReduceScatterOp sum) { return reshard(sum, CollectiveKind::ReduceScatter); })
      .Case([](dist::TakeOp take) { return reshard(take, CollectiveKind::Take); })
      .Case([](exec::CollectiveOp any) { return reshard(any, any.getKind()); })
      .Default([](Operation *) { return std::nullopt; });
}

SmallVector<Transfer> transfersOf(Operation *op) {
  SmallVector<Transfer> transfers;
  TypeSwitch<Operation *>(op).Case<dist::ExchangeOp, exec::ExchangeOp>([&](auto exchange) {
    const auto add = [&](bool sends, ValueRange values, ArrayRef<int64_t> peers,
                         ArrayRef<int64_t> slots) {
      for (auto [value, peer, slot] : llvm::zip_equal(values, peers, slots))
        transfers.push_back({exchange.getAxis(), sends, peer,
                             slot < 0 ? std::nullopt : std::optional(slot), value});
    };
    add(true, exchange.getInputs(), exchange.getSendPeers(), exchange.getSendSlots());
    add(false, exchange.getOutputs(), exchange.getReceivePeers(), exchange.getReceiveSlots());
  });
  return transfers;
}

} // namespace dtc::verify

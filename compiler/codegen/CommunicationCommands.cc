#include "compiler/codegen/CommunicationCommands.h"

#include "compiler/codegen/LibraryCommands.h"
#include "dialects/dist/Dist.h"

#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc::compiler {

std::optional<format::Axis> describeAxis(StringRef axis) {
  return llvm::StringSwitch<std::optional<format::Axis>>(axis)
      .Case(dist::kDataAxis, format::Axis::Data)
      .Case(dist::kShardAxis, format::Axis::Shard)
      .Case(dist::kCopyAxis, format::Axis::Copy)
      .Case(dist::kTensorAxis, format::Axis::Tensor)
      .Case(dist::kPipelineAxis, format::Axis::Pipeline)
      .Default(std::nullopt);
}

static format::Extent extentOf(ArrayRef<int64_t> shape, int64_t factor = 1) {
  return {countElements(shape) * factor, hasRows(shape)};
}

format::AllReduceT describeTraffic(exec::AllReduceOp op, const Addresses &addresses) {
  format::AllReduceT reduce;
  reduce.axis = *describeAxis(op.getAxis());
  if (const auto among = op.getAmong())
    reduce.among.assign(among->begin(), among->end());
  reduce.max = op.getMax();
  reduce.type = describeElement(op.getView().getType());
  reduce.offset = addresses.of(op.getView());
  reduce.count = extentOf(shapeOf(op.getView()));
  if (const Value nonzeros = op.getNonzeros())
    reduce.nonzeros = static_cast<int64_t>(addresses.of(nonzeros));
  return reduce;
}

format::CollectiveT describeTraffic(exec::CollectiveOp op, const Addresses &addresses) {
  static_assert(exec::getMaxEnumValForCollectiveKind() ==
                static_cast<unsigned>(format::CollectiveKind::MAX));
  format::CollectiveT collective;
  collective.kind = static_cast<format::CollectiveKind>(op.getKind());
  collective.axis = *describeAxis(op.getAxis());
  for (auto [piece, whole, dimension, groups] :
       llvm::zip(op.getPieces(), op.getWholes(), op.getDimensions(), op.getGroups())) {
    collective.type = describeElement(piece.getType());
    collective.segments.emplace_back(addresses.of(piece), addresses.of(whole),
                                     extentOf(shapeOf(piece).take_front(dimension), groups),
                                     countElements(shapeOf(piece).drop_front(dimension)) / groups);
  }
  return collective;
}

format::ExchangeT describeTraffic(exec::ExchangeOp op, const Addresses &addresses) {
  format::ExchangeT exchange;
  const auto add = [&](bool send, ValueRange views, ArrayRef<int64_t> peers,
                       ArrayRef<int64_t> slots) {
    for (auto [view, peer, slot] : llvm::zip(views, peers, slots))
      exchange.transfers.emplace_back(
          send, peer, slot, addresses.of(view),
          extentOf(shapeOf(view), byteWidth(cast<MemRefType>(view.getType()).getElementType())));
  };
  add(/*send=*/true, op.getInputs(), op.getSendPeers(), op.getSendSlots());
  add(/*send=*/false, op.getOutputs(), op.getReceivePeers(), op.getReceiveSlots());
  return exchange;
}

} // namespace dtc::compiler

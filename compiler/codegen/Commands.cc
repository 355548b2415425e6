#include "compiler/codegen/Commands.h"

#include "compiler/codegen/CommunicationCommands.h"
#include "compiler/codegen/LaunchCosts.h"
#include "compiler/codegen/LibraryCommands.h"
#include "passes/analysis/Target.h"
#include "passes/support/Origins.h"

#include "llvm/ADT/TypeSwitch.h"

#include <numeric>

using namespace mlir;
using namespace dtc::train;

namespace dtc::compiler {

CommandEmitter::CommandEmitter(ModuleOp module, int64_t maxRows, uint64_t scratchOffset,
                               Emission emission)
    : addresses(module), generator(targetsCuda(module) ? createGpuGenerator(module.getLoc())
                                                       : createHostGenerator(module.getLoc())),
      maxRows(maxRows), scratchOffset(scratchOffset), emission(emission) {}

CommandEmitter::Commands CommandEmitter::describe(Block &block) {
  Commands commands;
  for (Operation &op : block) {
    auto operation = describe(&op);
    if (!operation)
      continue;
    format::CommandT &command = *commands.emplace_back(std::make_unique<format::CommandT>());
    command.operation = std::move(*operation);
    auto clear = dyn_cast<exec::ClearIfEmptyOp>(op);
    command.slot =
        static_cast<int>(clear ? clear.getSlotAttr().getInt() : exec::slotOf(&op).value_or(-1));
    command.origin = originNumber(op.getLoc());
  }
  return commands;
}

std::unique_ptr<format::EntryPointT> CommandEmitter::emit(func::FuncOp entry) {
  auto result = std::make_unique<format::EntryPointT>();
  tickets.clear();
  result->commands = describe(entry.front());
  for (OpOperand &returned : entry.front().getTerminator()->getOpOperands()) {
    if (auto name =
            entry.getResultAttrOfType<StringAttr>(returned.getOperandNumber(), kMetricAttr)) {
      format::OutputT &output = *result->outputs.emplace_back(std::make_unique<format::OutputT>());
      output.name = name.str();
      output.offset = addresses.of(returned.get());
    }
  }
  return result;
}

std::optional<format::OperationUnion> CommandEmitter::describe(Operation *op) {
  return TypeSwitch<Operation *, std::optional<format::OperationUnion>>(op)
      .Case([&](exec::LaunchOp launch) {
        Operation *call =
            addresses.symbols.lookup<exec::KernelOp>(launch.getKernel()).getLibraryCall();
        return call ? describeLibraryCall(launch, call, addresses, maxRows, scratchOffset)
                    : asOperation(describeSweep(launch));
      })
      .Case([&](exec::SweepOp sweep) {
        return asOperation(describeSweep(llvm::to_vector(sweep.getOps<exec::LaunchOp>())));
      })
      .Case([&](exec::ClearIfEmptyOp clear) {
        const auto type = cast<MemRefType>(clear.getView().getType());
        return asOperation(format::ZeroIfEmptyT{
            .offset = addresses.of(clear.getView()),
            .bytes =
                static_cast<uint64_t>(type.getNumElements() * byteWidth(type.getElementType()))});
      })
      .Case([&](exec::LoopOp op) {
        format::LoopT loop;
        loop.name = op.getName().str();
        loop.flag = addresses.of(op.getFlag());
        loop.max_trips = op.getMaxTripsAttr().getInt();
        loop.body = describe(*op.getBody());
        return asOperation(std::move(loop));
      })
      .Case([&](exec::BranchOp op) {
        format::BranchT branch;
        branch.flag = addresses.of(op.getFlag());
        branch.if_set = describe(op.getThenRegion().front());
        branch.otherwise = describe(op.getElseRegion().front());
        return asOperation(std::move(branch));
      })
      .Case<exec::AllReduceOp, exec::CollectiveOp, exec::ExchangeOp>([&](auto start) {
        auto traffic = describeTraffic(start, addresses);
        traffic.ticket = static_cast<int>(tickets.size());
        tickets[start.getTicket()] = traffic.ticket;
        return asOperation(std::move(traffic));
      })
      .Case([&](exec::WaitOp wait) {
        return asOperation(format::WaitT{.ticket = tickets.at(wait.getTicket())});
      })
      .Default([](Operation *) { return std::nullopt; });
}

format::SweepT CommandEmitter::describeSweep(ArrayRef<exec::LaunchOp> launches) {
  format::SweepT sweep;
  uint64_t scratch = 0;
  for (exec::LaunchOp op : launches) {
    const Variant &variant = variantOf(op);
    format::LaunchT &launch =
        *sweep.launches.emplace_back(std::make_unique<format::LaunchT>(variant.launch));
    launch.origin = originNumber(op.getLoc());
    for (const Value view : op->getOperands())
      launch.arguments.push_back(addresses.of(view));
    if (launch.finish >= 0)
      launch.arguments.push_back(scratchOffset + scratch);
    scratch += variant.scratchBytes;
    unlinked.push_back(&launch);
  }
  return sweep;
}

const CommandEmitter::Variant &CommandEmitter::variantOf(exec::LaunchOp launch) {
  auto kernel = addresses.symbols.lookup<exec::KernelOp>(launch.getKernel());
  const auto layouts = llvm::map_to_vector(launch->getOperands(), layoutOf);
  const Shape alignments = llvm::map_to_vector(launch->getOperands(), [&](Value view) {
    return std::gcd(static_cast<int64_t>(addresses.of(view)), Generator::kMaxAlignment);
  });
  std::pair<Operation *, Shape> key(kernel, alignments);
  for (const Layout &layout : layouts)
    key.second.append(layout.strides);
  if (const auto found = variants.find(key); found != variants.end())
    return found->second;

  const KernelPlan plan(kernel, layouts, maxRows);
  Variant variant{emission == Emission::Whole ? generator->add(plan, alignments)
                                              : generator->outline(plan),
                  plan.scratchBytes()};
  countWork(kernel, layouts, variant.launch);
  return variants.emplace(std::move(key), std::move(variant)).first->second;
}

int CommandEmitter::originNumber(Location location) {
  static_assert(static_cast<int>(Origin::Phase::Update) == static_cast<int>(format::Phase::MAX));
  const Origin origin = originOf(location);
  if (origin.op.empty())
    return -1;
  const auto phase = static_cast<format::Phase>(origin.phase);
  const auto [entry, isNew] = originNumbers.try_emplace(
      {origin.op, origin.layer, phase, origin.part}, static_cast<int>(origins.size()));
  if (isNew)
    origins.push_back(
        std::make_unique<format::OriginT>(format::OriginT{.op = origin.op.str(),
                                                          .layer = origin.layer.str(),
                                                          .phase = phase,
                                                          .part = static_cast<int>(origin.part)}));
  return entry->second;
}

} // namespace dtc::compiler

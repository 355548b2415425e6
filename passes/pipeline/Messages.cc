#include "passes/pipeline/Messages.h"

#include "dialects/dist/Dist.h"

#include <deque>
#include <map>

using namespace mlir;

namespace dtc::pipeline {

void exchange(MutableArrayRef<Message> round, function_ref<OpBuilder &(int64_t)> builderOf) {
  struct Transfers {
    SmallVector<Message *> sends;
    SmallVector<Message *> receives;
  };
  std::map<int64_t, Transfers> stages;
  for (Message &message : round) {
    stages[message.from].sends.push_back(&message);
    stages[message.to].receives.push_back(&message);
  }
  const auto each = [](ArrayRef<Message *> messages, auto field) {
    return llvm::map_to_vector(messages, [&](Message *message) { return message->*field; });
  };
  for (const auto &[stage, transfers] : stages) {
    const auto &[sends, receives] = transfers;
    const SmallVector<Value> sent = each(sends, &Message::sent);
    const SmallVector<Value> awaited = each(receives, &Message::sent);
    auto op = builderOf(stage).create<dist::ExchangeOp>(
        (sent.empty() ? awaited : sent).front().getLoc(), ValueRange(awaited).getTypes(),
        dist::kPipelineAxis, sent, each(sends, &Message::to), each(sends, &Message::slot),
        each(receives, &Message::from), each(receives, &Message::slot));
    for (auto [message, result] : llvm::zip_equal(receives, op.getResults()))
      message->received = result;
  }
}

FailureOr<SmallVector<Message>> findMessages(ArrayRef<func::FuncOp> entries) {
  std::map<std::pair<int64_t, int64_t>, std::deque<Value>> receives;
  for (auto [stage, entry] : llvm::enumerate(entries))
    for (auto op : func::FuncOp(entry).getOps<dist::ExchangeOp>())
      for (auto [peer, result] : llvm::zip_equal(op.getReceivePeers(), op.getResults()))
        receives[{peer, stage}].push_back(result);

  SmallVector<Message> messages;
  for (const int64_t stage : llvm::seq<int64_t>(std::ssize(entries))) {
    for (auto op : func::FuncOp(entries[stage]).getOps<dist::ExchangeOp>()) {
      for (auto [peer, slot, sent] :
           llvm::zip_equal(op.getSendPeers(), op.getSendSlots(), op.getInputs())) {
        std::deque<Value> &waiting = receives[{stage, peer}];
        if (waiting.empty() || waiting.front().getType() != sent.getType())
          return op.emitOpError() << "sends " << sent.getType() << ", which stage " << peer
                                  << " does not receive next";
        messages.push_back({stage, peer, slot, sent, waiting.front()});
        waiting.pop_front();
      }
    }
  }
  for (const auto &[route, waiting] : receives)
    if (!waiting.empty())
      return waiting.front().getDefiningOp()->emitOpError()
             << "receives what stage " << route.first << " never sends";
  return messages;
}

} // namespace dtc::pipeline

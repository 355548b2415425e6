// Collectives and exchanges. On tensors an op waits for its results. On views it takes its inputs
// as it starts, and the wait writes its outputs, so that whatever relies on either moment faults.

#include "compiler/interpreter/Frame.h"
#include "dialects/dist/Dist.h"

#include <cmath>

using namespace mlir;

namespace dtc::interpreter {
namespace {

using Tensors = std::vector<Tensor>;
using Reshard = exec::CollectiveKind;

/// As tensors, both sides need one shape. As views, they need as many elements.
std::string describe(Value value, const Frame &frame) {
  Shape shape = frame.shapeOf(value);
  if (isa<MemRefType>(value.getType()))
    shape = {train::countElements(shape)};
  return llvm::formatv("{0}[{1}]", getElementTypeOrSelf(value), llvm::iterator_range(shape));
}

std::string describeSlot(const Frame &frame) {
  return frame.currentSlot() ? " in slot " + std::to_string(*frame.currentSlot()) : "";
}

/// Whether the op came from a fragment that this rank would not have run.
bool isSkipped(Operation *op, const Frame &frame) {
  return exec::slotOf(op) && frame.slotIsEmpty();
}

//===------------------------------------------------------------------------------------------===//
// Collectives
//===------------------------------------------------------------------------------------------===//

/// Sends `inputs` to every member. What this returns gives every member's, in rank order.
auto startSharing(Operation *op, Frame &frame, StringRef kind, StringRef axis, ValueRange inputs,
                  std::optional<ArrayRef<int64_t>> among = std::nullopt) {
  Rank &rank = frame.rank;
  std::string description = llvm::formatv("{0} along '{1}'", kind, axis);
  if (among)
    description += llvm::formatv(" among [{0}]", llvm::iterator_range(*among));
  for (auto [i, input] : llvm::enumerate(inputs))
    description += (i == 0 ? " of " : ", ") + describe(input, frame);
  description += describeSlot(frame);

  Shape members = among ? Shape(*among) : train::axisRange(0, rank.mesh.size(axis));
  if (!llvm::is_contained(members, rank.coordinate(axis)))
    throw Fault("this rank is not among the collective's members");
  auto terms = std::make_shared<const Tensors>(frame.tensors(inputs));
  Request request{op};
  for (int64_t member : members) {
    request.sends.push_back({rank.peer(axis, member), description, terms});
    request.receives.push_back({rank.peer(axis, member), description});
  }
  return [&rank, number = rank.post(std::move(request))] { return rank.collect(number); };
}

/// In rank order. The sums of 16-bit terms are still in fp32.
Tensors reduce(ArrayRef<Payload> members, bool max, Precision precision) {
  Tensors results = *members.front();
  for (const Payload &terms : members.drop_front()) {
    for (auto [result, term] : llvm::zip_equal(results, *terms)) {
      for (auto [total, element] : llvm::zip_equal(result.elements, term.elements)) {
        if (!max)
          total.real += element.real;
        else if (std::isnan(element.real) || element.real > total.real)
          total = element;
        if (precision == Precision::Rounded && !result.type.isF64())
          total.real = static_cast<float>(total.real);
      }
    }
  }
  return results;
}

Results startAllReduce(Operation *op, Frame &frame, StringRef axis, ValueRange inputs, bool max,
                       std::optional<ArrayRef<int64_t>> among, Value nonzeros) {
  std::string kind = max ? "a maximum" : "a sum";
  if (std::optional<int64_t> most = frame.optionalCount(nonzeros)) {
    int64_t count = llvm::count_if(frame.tensors(inputs).front().elements,
                                   [](Element element) { return element.real != 0; });
    if (count > *most)
      throw Fault("{0} elements are not zero, but at most {1} were promised", count, *most);
    kind += llvm::formatv(" with {0} nonzeros", *most);
  }
  return [terms = startSharing(op, frame, kind, axis, inputs, among), max,
          precision = frame.rank.precision] { return reduce(terms(), max, precision); };
}

/// How one tensor is dealt out: along `dimension` the whole is [groups, ranks, share].
struct Deal {
  int64_t dimension;
  int64_t groups;
  int64_t ranks;

  Shape placeInWhole(Index local, const Tensor &piece, int64_t coordinate) const {
    int64_t share = piece.shape[dimension] / groups;
    Shape place(local);
    place[dimension] =
        (((local[dimension] / share * ranks) + coordinate) * share) + (local[dimension] % share);
    return place;
  }

  Tensor take(const Tensor &whole, int64_t coordinate) const {
    Shape shape = whole.shape;
    shape[dimension] /= ranks;
    Tensor piece(whole.type, shape);
    forEachIndex(
        shape, [&](Index local) { piece[local] = whole[placeInWhole(local, piece, coordinate)]; });
    return piece;
  }

  Tensor gather(ArrayRef<Payload> members, size_t operand) const {
    const Tensor &first = (*members.front())[operand];
    Shape shape = first.shape;
    shape[dimension] *= ranks;
    Tensor whole(first.type, shape);
    for (int64_t coordinate = 0; coordinate < ranks; ++coordinate) {
      const Tensor &piece = (*members[coordinate])[operand];
      forEachIndex(piece.shape, [&](Index local) {
        whole[placeInWhole(local, piece, coordinate)] = piece[local];
      });
    }
    return whole;
  }
};

Results startReshard(auto op, Frame &frame, Reshard kind) {
  SmallVector<Deal> deals;
  for (auto [dimension, groups] : llvm::zip_equal(op.getDimensions(), op.getGroups()))
    deals.push_back({dimension, groups, frame.rank.mesh.size(op.getAxis())});
  auto takeAll = [deals, coordinate = frame.rank.coordinate(op.getAxis())](Tensors tensors) {
    for (auto [deal, tensor] : llvm::zip_equal(deals, tensors))
      tensor = deal.take(tensor, coordinate);
    return tensors;
  };
  if (kind == Reshard::Take)
    return [pieces = takeAll(frame.tensors(op.getInputs()))] { return pieces; };

  std::string name =
      llvm::formatv("{0} (dimensions [{1}], groups [{2}])", exec::stringifyEnum(kind),
                    llvm::iterator_range(op.getDimensions()), llvm::iterator_range(op.getGroups()));
  auto terms = startSharing(op, frame, name, op.getAxis(), op.getInputs());
  if (kind == Reshard::ReduceScatter)
    return [=, precision = frame.rank.precision] {
      return takeAll(reduce(terms(), /*max=*/false, precision));
    };
  return [=] {
    std::vector<Payload> members = terms();
    Tensors wholes;
    for (auto [operand, deal] : llvm::enumerate(deals))
      wholes.push_back(deal.gather(members, operand));
    return wholes;
  };
}

Results start(train::ReplicaSumOp op, Frame &frame) {
  return startAllReduce(op, frame, dist::kDataAxis, op.getInput(), false, {}, op.getNonzeros());
}
Results start(dist::SparseAllReduceOp op, Frame &frame) {
  return startAllReduce(op, frame, op.getAxis(), op.getInput(), false, {}, op.getNonzeros());
}
Results start(dist::AllReduceOp op, Frame &frame) {
  return startAllReduce(op, frame, op.getAxis(), op.getInputs(), op.getMax(), op.getAmong(), {});
}
Results start(dist::AllGatherOp op, Frame &frame) {
  return startReshard(op, frame, Reshard::AllGather);
}
Results start(dist::ReduceScatterOp op, Frame &frame) {
  return startReshard(op, frame, Reshard::ReduceScatter);
}
Results start(dist::TakeOp op, Frame &frame) { return startReshard(op, frame, Reshard::Take); }

void interpretOnTensors(auto op, Frame &frame) {
  if (!isSkipped(op, frame))
    return frame.setAll(op->getResults(), start(op, frame)());
  for (Value result : op->getResults())
    frame.set(result, frame.poisonLike(result));
}

//===------------------------------------------------------------------------------------------===//
// Exchanges
//===------------------------------------------------------------------------------------------===//

/// Visits each value with its peer's coordinate, in its own slot.
void forEachTransfer(Frame &frame, ValueRange values, ArrayRef<int64_t> peers,
                     ArrayRef<int64_t> slots, function_ref<void(Value, int64_t)> visit) {
  for (auto [value, peer, slot] : llvm::zip_equal(values, peers, slots)) {
    Frame::InSlot inSlot(frame, slot < 0 ? std::nullopt : std::optional(slot));
    visit(value, peer);
  }
}

/// What this returns gives only the tensors whose receives are not skipped.
Results startExchange(auto op, Frame &frame) {
  Rank &rank = frame.rank;
  auto messageFor = [&](Value value, int64_t peer) {
    if (peer == rank.coordinate(op.getAxis()))
      throw Fault("a rank cannot be its own peer");
    return Message{rank.peer(op.getAxis(), peer),
                   "a transfer of " + describe(value, frame) + describeSlot(frame)};
  };
  Request request{op};
  forEachTransfer(frame, op.getInputs(), op.getSendPeers(), op.getSendSlots(),
                  [&](Value value, int64_t peer) {
                    if (!frame.slotIsEmpty())
                      request.sends.emplace_back(messageFor(value, peer)).payload =
                          std::make_shared<const Tensors>(frame.tensors(value));
                  });
  forEachTransfer(frame, op.getOutputs(), op.getReceivePeers(), op.getReceiveSlots(),
                  [&](Value value, int64_t peer) {
                    if (!frame.slotIsEmpty())
                      request.receives.push_back(messageFor(value, peer));
                  });
  return [&rank, number = rank.post(std::move(request))] {
    Tensors received;
    for (const Payload &payload : rank.collect(number))
      received.push_back(payload->front());
    return received;
  };
}

void interpret(dist::ExchangeOp op, Frame &frame) {
  Tensors received = startExchange(op, frame)();
  auto next = received.begin();
  forEachTransfer(frame, op.getOutputs(), op.getReceivePeers(), op.getReceiveSlots(),
                  [&](Value value, int64_t) {
                    frame.set(value, frame.slotIsEmpty() ? frame.poisonLike(value) : *next++);
                  });
}

//===------------------------------------------------------------------------------------------===//
// On views
//===------------------------------------------------------------------------------------------===//

void addRead(Flight &flight, Value view, const Frame &frame) {
  flight.reads.push_back(frame.contiguousFootprintOf(view, Access::Read));
}

/// All reads must have been added.
void addWrite(Flight &flight, Value view, const Frame &frame) {
  Footprint footprint = frame.contiguousFootprintOf(view, Access::Write);
  if (footprint.overlapsAny(flight.reads) || footprint.overlapsAny(flight.writes))
    throw Fault("an output overlaps another of the op's views");
  flight.writes.push_back(std::move(footprint));
}

Flight takeOff(exec::AllReduceOp op, Frame &frame) {
  Flight flight;
  addWrite(flight, op.getView(), frame);
  flight.results = startAllReduce(op, frame, op.getAxis(), op.getView(), op.getMax(), op.getAmong(),
                                  op.getNonzeros());
  return flight;
}

Flight takeOff(exec::CollectiveOp op, Frame &frame) {
  Flight flight;
  for (Value view : op.getInputs())
    addRead(flight, view, frame);
  for (Value view : op.getOutputs())
    addWrite(flight, view, frame);
  flight.results = startReshard(op, frame, op.getKind());
  return flight;
}

Flight takeOff(exec::ExchangeOp op, Frame &frame) {
  Flight flight;
  forEachTransfer(frame, op.getInputs(), op.getSendPeers(), op.getSendSlots(),
                  [&](Value view, int64_t) {
                    if (!frame.slotIsEmpty())
                      addRead(flight, view, frame);
                  });
  forEachTransfer(frame, op.getOutputs(), op.getReceivePeers(), op.getReceiveSlots(),
                  [&](Value view, int64_t) {
                    if (!frame.slotIsEmpty())
                      addWrite(flight, view, frame);
                  });
  flight.results = startExchange(op, frame);
  return flight;
}

void interpretOnViews(auto op, Frame &frame) {
  Ticket ticket = frame.rank.ticketsIssued++;
  frame.rank.inFlight.emplace(ticket, isSkipped(op, frame) ? Flight() : takeOff(op, frame));
  frame.set(op, ticket);
}

void interpret(exec::WaitOp op, Frame &frame) {
  auto found = frame.rank.inFlight.extract(frame.get<Ticket>(op.getTicket()));
  if (!found)
    throw Fault("this ticket has been waited for already");
  const Flight &flight = found.mapped();
  Tensors results = flight.results ? flight.results() : Tensors();
  for (auto [footprint, result] : llvm::zip_equal(flight.writes, results))
    footprint.store(result);
}

} // namespace

void OpTable::addCommunicationOps() {
  add<train::ReplicaSumOp, dist::SparseAllReduceOp, dist::AllReduceOp, dist::AllGatherOp,
      dist::ReduceScatterOp, dist::TakeOp>(
      [](auto op, Frame &frame) { interpretOnTensors(op, frame); });
  add<exec::AllReduceOp, exec::CollectiveOp, exec::ExchangeOp>(
      [](auto op, Frame &frame) { interpretOnViews(op, frame); });
  add<dist::ExchangeOp, exec::WaitOp>([](auto op, Frame &frame) { interpret(op, frame); });
}

} // namespace dtc::interpreter

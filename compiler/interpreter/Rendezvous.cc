#include "compiler/interpreter/Rendezvous.h"

#include "mlir/IR/BuiltinOps.h"

using namespace mlir;

namespace dtc::interpreter {
namespace {

/// The first message that has not passed, with this peer or with any.
Message *nextOf(std::vector<Message> &messages, std::optional<int64_t> peer = std::nullopt) {
  auto found = llvm::find_if(messages, [&](const Message &message) {
    return !message.passed && message.peer == peer.value_or(message.peer);
  });
  return found == messages.end() ? nullptr : &*found;
}

Message *nextOf(Request &request) {
  Message *send = nextOf(request.sends);
  return send ? send : nextOf(request.receives);
}

/// Ranks that run one program may meet only in one op.
bool mayMeet(Operation *lhs, Operation *rhs) {
  return lhs == rhs || lhs->getParentOfType<ModuleOp>() != rhs->getParentOfType<ModuleOp>();
}

} // namespace

size_t Rendezvous::post(int64_t rank, Request request) {
  std::scoped_lock lock(mutex);
  members[rank].stream.push_back(std::move(request));
  advance(rank);
  changed.notify_all();
  return members[rank].stream.size() - 1;
}

std::vector<Payload> Rendezvous::collect(int64_t rank, size_t number) {
  std::unique_lock lock(mutex);
  Member &member = members[rank];
  member.needed = number + 1;
  noticeIfStuck();
  changed.wait(lock, [&] { return member.finished > number || stuck; });
  if (member.finished <= number)
    throw Stuck();
  std::vector<Payload> payloads;
  for (Message &receive : member.stream[number].receives)
    payloads.push_back(std::move(receive.payload));
  return payloads;
}

void Rendezvous::leave(int64_t rank) {
  std::scoped_lock lock(mutex);
  members[rank].left = true;
  noticeIfStuck();
}

Request *Rendezvous::active(int64_t rank) {
  Member &member = members[rank];
  return member.finished < member.stream.size() ? &member.stream[member.finished] : nullptr;
}

std::optional<std::pair<Message *, Message *>> Rendezvous::facing(int64_t from, int64_t to) {
  if (!active(from) || !active(to))
    return std::nullopt;
  Message *send = nextOf(active(from)->sends, to);
  Message *receive = nextOf(active(to)->receives, from);
  return send && receive ? std::optional(std::pair(send, receive)) : std::nullopt;
}

bool Rendezvous::pass(int64_t from, int64_t to) {
  auto sides = facing(from, to);
  if (!sides)
    return false;
  auto [send, receive] = *sides;
  if (send->description != receive->description || !mayMeet(active(from)->op, active(to)->op))
    return false;
  receive->payload = std::move(send->payload);
  send->passed = receive->passed = true;
  return true;
}

void Rendezvous::advance(int64_t rank) {
  for (SmallVector<int64_t> work{rank}; !work.empty();) {
    rank = work.pop_back_val();
    Request *request = active(rank);
    if (!request)
      continue;
    for (const Message &send : request->sends)
      if (!send.passed && pass(rank, send.peer))
        work.push_back(send.peer);
    for (const Message &receive : request->receives)
      if (!receive.passed && pass(receive.peer, rank))
        work.push_back(receive.peer);
    if (!nextOf(*request)) {
      ++members[rank].finished;
      work.push_back(rank);
    }
  }
}

void Rendezvous::noticeIfStuck() {
  auto isIdle = [](const Member &member) { return member.left || member.finished < member.needed; };
  if (llvm::all_of(members, isIdle)) {
    stuck = true;
    changed.notify_all();
  }
}

LogicalResult Rendezvous::reportMismatch() {
  for (int64_t from : llvm::seq(std::ssize(members))) {
    for (int64_t to : llvm::seq(std::ssize(members))) {
      auto sides = facing(from, to);
      if (!sides)
        continue;
      auto [send, receive] = *sides;
      InFlightDiagnostic error = emitError(active(from)->op->getLoc(), "rank ") << from << ": ";
      if (send->description == receive->description)
        error << "rank " << to << " meets this in another collective";
      else
        error << "this is " << send->description << ", but rank " << to << " expects "
              << receive->description;
      error.attachNote(active(to)->op->getLoc()) << "rank " << to << " waits here";
      return error;
    }
  }
  return success();
}

LogicalResult Rendezvous::reportStuck() {
  if (failed(reportMismatch()))
    return failure();

  // Each rank waits for another, so the trail ends at one that has returned, or comes round.
  SmallVector<int64_t> trail;
  int64_t rank = *llvm::find_if(llvm::seq(std::ssize(members)),
                                [&](int64_t candidate) { return active(candidate); });
  for (; active(rank) && !llvm::is_contained(trail, rank); rank = nextOf(*active(rank))->peer)
    trail.push_back(rank);
  if (!active(rank))
    return emitError(active(trail.back())->op->getLoc(), "rank ")
           << trail.back() << ": rank " << rank << " never joins this communication";

  InFlightDiagnostic error = emitError(active(rank)->op->getLoc(), "rank ")
                             << rank << ": deadlock: this waits for rank "
                             << nextOf(*active(rank))->peer;
  for (int64_t other : llvm::make_range(llvm::find(trail, rank) + 1, trail.end()))
    error.attachNote(active(other)->op->getLoc())
        << "rank " << other << " waits here for rank " << nextOf(*active(other))->peer;
  return error;
}

} // namespace dtc::interpreter

#pragma once

#include "compiler/interpreter/Tensor.h"

#include <condition_variable>
#include <deque>
#include <mutex>

namespace dtc::interpreter {

using Payload = std::shared_ptr<const std::vector<Tensor>>;

/// One side of a transfer between two ranks.
struct Message {
  int64_t peer = 0;
  /// All that the two sides must agree on, in words.
  std::string description;
  /// What a send carries, and what a receive gets.
  Payload payload = nullptr;
  bool passed = false;
};

/// Messages that advance together. In a collective, each member sends its terms to every member.
struct Request {
  mlir::Operation *op = nullptr;
  std::vector<Message> sends = {};
  std::vector<Message> receives = {};
};

/// Where the ranks' threads meet during one entry point. Each rank has one stream of requests, of
/// which only the oldest unfinished one is active. Nothing is buffered: a message passes only
/// between two active requests, and those between two ranks pass in order.
class Rendezvous {
public:
  explicit Rendezvous(int64_t ranks) : members(ranks) {}

  /// What `collect` throws once every rank has left or waits in vain.
  struct Stuck : std::exception {};

  /// Appends to a rank's stream without waiting, and returns the request's number.
  size_t post(int64_t rank, Request request);
  /// Waits for a request to finish, and gives what each of its receives got.
  std::vector<Payload> collect(int64_t rank, size_t number);
  /// The rank has returned or failed, and will post nothing more.
  void leave(int64_t rank);

  /// Says why the ranks were stuck, once all have left.
  mlir::LogicalResult reportStuck();

private:
  struct Member {
    std::deque<Request> stream;
    size_t finished = 0;
    /// How many requests must finish before the rank's thread goes on.
    size_t needed = 0;
    bool left = false;
  };

  Request *active(int64_t rank);
  /// The next send and receive from one rank to another, if both are active.
  std::optional<std::pair<Message *, Message *>> facing(int64_t from, int64_t to);
  bool pass(int64_t from, int64_t to);
  void advance(int64_t rank);
  void noticeIfStuck();
  mlir::LogicalResult reportMismatch();

  std::mutex mutex;
  std::condition_variable changed;
  std::vector<Member> members;
  bool stuck = false;
};

} // namespace dtc::interpreter

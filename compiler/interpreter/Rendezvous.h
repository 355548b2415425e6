#pragma once

#include "compiler/interpreter/Fault.h"
#include "compiler/interpreter/Tensor.h"

#include <condition_variable>
#include <mutex>

namespace dtc::interpreter {

/// Where the ranks' threads meet during one entry point. Each rank's n-th collective is matched
/// with every other's n-th.
class Rendezvous {
public:
  explicit Rendezvous(int64_t ranks) : members(ranks) {}

  /// Leaves a rank's terms for its next collective, and returns that collective's number.
  size_t post(int64_t rank, mlir::Operation *collective, std::vector<Tensor> terms);

  /// Waits for every rank's terms, which come in rank order. Faults if a rank leaves without
  /// posting them, or posts them for another op.
  std::vector<std::vector<Tensor>> collect(size_t number);

  /// The rank has returned or failed, and will post nothing more.
  void leave(int64_t rank);

private:
  struct Post {
    mlir::Operation *collective;
    std::vector<Tensor> terms;
  };
  struct Member {
    std::vector<Post> posts;
    bool left = false;
  };

  std::mutex mutex;
  std::condition_variable changed;
  std::vector<Member> members;
};

/// What a rank throws when the one that it waits for has left. If that one failed, its own fault is
/// the better report.
struct Abandoned : Fault {
  using Fault::Fault;
};

} // namespace dtc::interpreter

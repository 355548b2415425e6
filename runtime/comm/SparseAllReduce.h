// An all-reduce of values that are mostly zero.
#pragma once

#include "runtime/comm/Group.h"
#include "runtime/comm/Requests.h"
#include "runtime/comm/Summands.h"

#include <cstddef>
#include <cstdint>
#include <vector>

namespace dtc::runtime {

/// Each member sends the same number of (index, value) pairs to every other, and then adds up all
/// the members' pairs in order. That gives the sums of a Channel. It keeps its buffers for next
/// time.
class SparseAllReduce {
public:
  /// What each member sends.
  static std::uint64_t bytesSent(const Group &group, const Summands &values, std::size_t nonzeros);

  void start(const Group &group, const Summands &summands, std::size_t limit, Requests &requests);
  /// Writes the sums, once the requests are complete.
  void finish();

private:
  Summands values;
  std::size_t nonzeros = 0;
  /// Each member's pairs, by rising index. Those that it does not need have the index `count`.
  std::vector<std::byte> pairs;
  /// By member: how many of its pairs have been added.
  std::vector<std::size_t> cursors;
};

} // namespace dtc::runtime

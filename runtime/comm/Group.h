#pragma once

#include <string>
#include <vector>

namespace dtc::runtime {

inline constexpr int kChannels = 6;

/// Ranks that communicate together, as one of them sees it.
struct Group {
  /// In the order in which their terms are added and their pieces lie.
  std::vector<int> ranks;
  /// This rank's index in `ranks`, or -1.
  int member = 0;
  /// Below kChannels. Collectives on one channel finish in order, and never hold up another's.
  int channel = 0;
  /// Ends the description of an operation: "along the data axis".
  std::string description;

  int size() const { return static_cast<int>(ranks.size()); }

  /// Calls `visit(member, rank)` for the others. Each starts with its neighbour, so that they do
  /// not all address the first at once.
  template <typename Visit>
  void forEachPeer(Visit visit) const {
    for (int distance = 1; distance < size(); ++distance) {
      const int peer = (member + distance) % size();
      visit(peer, ranks[peer]);
    }
  }
};

} // namespace dtc::runtime

#pragma once

#include "runtime/comm/Group.h"
#include "runtime/format/Program_generated.h"

#include <array>
#include <map>
#include <vector>

namespace dtc::runtime {

/// The groups around one rank of a mesh. Each axis has a channel to itself.
class MeshGroups {
public:
  MeshGroups(const format::Mesh &mesh, int rank) : mesh(mesh), rank(rank) {}

  /// The ranks along `axis`, or only those at the coordinates `among`. It lasts as long as `this`.
  const Group &along(format::Axis axis, const std::vector<int> &among = {});
  /// The rank of that stage which has this rank's other coordinates.
  int peerInStage(int stage) const;

private:
  static constexpr int kAxes = static_cast<int>(format::Axis::MAX) + 1;
  static_assert(kAxes < kChannels, "the last channel is that of wholeJob");

  format::Mesh mesh;
  int rank;
  std::array<std::map<std::vector<int>, Group>, kAxes> groups;
};

/// All the ranks, as `rank` sees them.
Group wholeJob(int rank, int ranks);

} // namespace dtc::runtime

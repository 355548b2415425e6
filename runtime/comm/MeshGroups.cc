#include "runtime/comm/MeshGroups.h"

#include "runtime/format/Mesh.h"

#include <algorithm>
#include <cctype>
#include <format>
#include <numeric>

namespace dtc::runtime {

const Group &MeshGroups::along(format::Axis axis, const std::vector<int> &among) {
  const auto [entry, isNew] = groups.at(static_cast<int>(axis)).try_emplace(among);
  Group &group = entry->second;
  if (!isNew)
    return group;

  if (among.empty())
    group.ranks = format::groupOf(mesh, rank, axis);
  for (const int coordinate : among)
    group.ranks.push_back(format::rankAt(mesh, rank, axis, coordinate));
  const auto own = std::ranges::find(group.ranks, rank);
  group.member = own == group.ranks.end() ? -1 : static_cast<int>(own - group.ranks.begin());
  group.channel = static_cast<int>(axis);
  std::string name = format::EnumNameAxis(axis);
  name.front() = static_cast<char>(std::tolower(name.front()));
  group.description = std::format("along the {} axis", name);
  return group;
}

int MeshGroups::peerInStage(int stage) const {
  return format::rankAt(mesh, rank, format::Axis::Pipeline, stage);
}

Group wholeJob(int rank, int ranks) {
  Group group = {.ranks = std::vector<int>(ranks),
                 .member = rank,
                 .channel = kChannels - 1,
                 .description = "of all ranks"};
  std::iota(group.ranks.begin(), group.ranks.end(), 0);
  return group;
}

} // namespace dtc::runtime

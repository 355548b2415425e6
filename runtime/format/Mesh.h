// Where each rank lies in a mesh: rank = (data * pipeline size + stage) * tensor size + tensor.
#pragma once

#include "runtime/format/Program_generated.h"

#include <vector>

namespace dtc::format {

/// A mesh of whole, unsharded replicas.
inline Mesh replicated(int replicas) { return {replicas, 1, 1, 1}; }

inline int rankCount(const Mesh &mesh) { return mesh.data() * mesh.pipeline() * mesh.tensor(); }

inline int sizeOf(const Mesh &mesh, Axis axis) {
  switch (axis) {
  case Axis::Data:
    return mesh.data();
  case Axis::Shard:
    return mesh.shard();
  case Axis::Copy:
    return mesh.data() / mesh.shard();
  case Axis::Tensor:
    return mesh.tensor();
  case Axis::Pipeline:
    return mesh.pipeline();
  }
  return 0;
}

/// How far apart the ranks of neighbours along `axis` are.
inline int strideOf(const Mesh &mesh, Axis axis) {
  if (axis == Axis::Tensor)
    return 1;
  if (axis == Axis::Pipeline)
    return mesh.tensor();
  return mesh.tensor() * mesh.pipeline() * (axis == Axis::Copy ? mesh.shard() : 1);
}

inline int coordinateOf(const Mesh &mesh, int rank, Axis axis) {
  return rank / strideOf(mesh, axis) % sizeOf(mesh, axis);
}

inline int stageOf(const Mesh &mesh, int rank) { return coordinateOf(mesh, rank, Axis::Pipeline); }

/// The rank that is at `coordinate` along `axis`, and otherwise where `rank` is.
inline int rankAt(const Mesh &mesh, int rank, Axis axis, int coordinate) {
  return rank + ((coordinate - coordinateOf(mesh, rank, axis)) * strideOf(mesh, axis));
}

/// The ranks along `axis` through `rank`, by coordinate.
inline std::vector<int> groupOf(const Mesh &mesh, int rank, Axis axis) {
  std::vector<int> ranks(sizeOf(mesh, axis));
  for (int coordinate = 0; int &member : ranks)
    member = rankAt(mesh, rank, axis, coordinate++);
  return ranks;
}

} // namespace dtc::format

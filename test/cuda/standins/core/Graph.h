// Captured work, and its replay.
#pragma once

#include "test/cuda/standins/core/Scheduler.h"

namespace dtc::standin {

/// Each stream that took part in the capture is a lane, and the first is where it began. Clocks in
/// a graph count by lane.
struct Graph {
  static constexpr std::string_view kName = "graph";

  struct Node {
    SharedOperation operation;
    std::size_t lane = 0;
    Clock after;
  };

  void add(std::size_t lane, SharedOperation operation);
  /// Whether the first lane comes after all the others.
  bool isJoined() const;

  std::vector<Node> nodes;
  std::vector<Clock> lanes;
};

class ExecutableGraph {
public:
  static constexpr std::string_view kName = "executable graph";

  ExecutableGraph(Graph graph, Scheduler &scheduler);

  void launch(std::size_t stream, Scheduler &scheduler);

private:
  Graph graph;
  /// A stream of its own for each lane, so that a replay is ordered no more than was captured.
  std::vector<std::size_t> streams;
  Clock lastLaunch;
};

} // namespace dtc::standin

#include "test/cuda/standins/core/Graph.h"

namespace dtc::standin {

void Graph::add(std::size_t lane, SharedOperation operation) {
  nodes.push_back({std::move(operation), lane, lanes[lane]});
  lanes[lane].advance(lane);
}

bool Graph::isJoined() const {
  return std::all_of(lanes.begin(), lanes.end(),
                     [&](const Clock &lane) { return lanes.front().covers(lane); });
}

ExecutableGraph::ExecutableGraph(Graph graph, Scheduler &scheduler) : graph(std::move(graph)) {
  while (streams.size() < this->graph.lanes.size())
    streams.push_back(scheduler.addStream());
}

void ExecutableGraph::launch(std::size_t stream, Scheduler &scheduler) {
  Clock &outer = scheduler.clockOf(stream);
  outer.merge(lastLaunch);
  for (const std::size_t lane : streams)
    scheduler.clockOf(lane).merge(outer);

  // For each lane, its clock after each of its nodes so far.
  std::vector<std::vector<Clock>> passed(streams.size());
  for (const Graph::Node &node : graph.nodes) {
    Clock &clock = scheduler.clockOf(streams[node.lane]);
    for (std::size_t lane = 0; lane < streams.size(); ++lane)
      if (node.after[lane] > 0)
        clock.merge(passed[lane][node.after[lane] - 1]);
    scheduler.submit(streams[node.lane], node.operation);
    passed[node.lane].push_back(clock);
  }

  for (const std::size_t lane : streams)
    outer.merge(scheduler.clockOf(lane));
  lastLaunch = outer;
}

} // namespace dtc::standin

#include "compiler/plan/Cluster.h"

#include "test/unit/io/Scratch.h"

#include <catch2/generators/catch_generators.hpp>

namespace dtc::test {
namespace {

using namespace compiler;

constexpr std::string_view kSound = R"(version: 1
name: four cores
device: cpu
devices_per_host: 4
memory: 2GiB
cache: 1MB
peak_flops: {float32: 100, bfloat16: 200, float16: 300}
speeds:
  - threads: 1
    memory_bandwidth: 1e9
    matmul: &all {float32: &rates {flops: 50, latency: 0}, bfloat16: *rates, float16: *rates}
    attention: *all
    pointwise: {flops: 10, heavy_operations: 2, bandwidth: 30, latency: 1e-6}
  - {threads: 4, memory_bandwidth: 2e9, matmul: *all, attention: *all, pointwise: *rates}
inside_host: {latency: 1e-6, bandwidth: 5e9, all_gather: 4e9}
)";

Cluster loadChanged(std::string_view from, std::string_view to) {
  std::string text(kSound);
  text.replace(text.find(from), from.size(), to);
  return loadCluster(Scratch().write("cluster.yaml", text));
}

TEST_CASE("A cluster description is read, and printed so that it reads the same") {
  const Cluster first = loadChanged("cache", "devices: 8\nassumptions: [\"a: #b\"]\ncache");
  const Cluster cluster = loadCluster(Scratch().write("again.yaml", printCluster(first)));
  CHECK(cluster.name == "four cores");
  CHECK(cluster.devices == 8);
  CHECK(cluster.memoryBytes == std::int64_t{2} << 30);
  CHECK(cluster.peakFlops[format::ElementType::F16] == 300);
  REQUIRE(cluster.speeds.size() == 2);
  CHECK(cluster.speeds[0].pointwise.heavyOperations == 2);
  CHECK(cluster.speeds[1].threads == 4);
  CHECK(cluster.speeds[1].attention.bfloat16.flops == 50);
  CHECK_FALSE(cluster.speeds[1].pointwise.bandwidth);
  CHECK(cluster.insideHost.allGather == 4e9);
  CHECK_FALSE(cluster.betweenHosts);
  CHECK(cluster.assumptions == std::vector<std::string>{"a: #b"});
}

TEST_CASE("A bad cluster description is refused with its file, line and key") {
  const auto [from, to, message] = GENERATE(table<std::string, std::string, std::string>({
      {"version: 1", "", "cluster.yaml: version: is missing"},
      {"version: 1", "version: 2\nnew: 1", ":1: version: is 2, and this dtc reads only 1"},
      {"memory:", "memroy:", ":5: memroy: unknown key; did you mean 'memory'?"},
      {"memory: 2GiB", "", "memory: is missing"},
      {"name: four cores", "", "name: is missing"},
      {"four cores", R"("four\e[2J")", ":2: name: must not hold control characters"},
      {"2GiB", "plenty", ":5: memory: expected 1 to 2^60 bytes"},
      {"device: cpu", "device: tpu", ":3: device: expected one of cpu, cuda"},
      {"device: cpu", "device: cuda", ":14: speeds[1].threads: must be 1"},
      {"cache", "devices: 6\ncache", ":6: devices: must be a multiple of devices_per_host"},
      {"threads: 4", "threads: 1", ":14: speeds[1].threads: must be more than the 1"},
      {"threads: 4", "threads: 5", ":14: speeds[1].threads: is more than the 4"},
      {"{flops: 10, ", "{", ":13: speeds[0].pointwise.flops: is missing"},
      {"flops: 10,", "flops: 0,", ":13: speeds[0].pointwise.flops: expected a number that is"},
      {"5e9", ".nan", ":15: inside_host.bandwidth: expected"},
      {"5e9", "fast", ":15: inside_host.bandwidth: expected a number"},
      {"{latency: 1e-6", "{latency: -1", ":15: inside_host.latency: expected a number that is"},
      {std::string(kSound), "[1]", "expected a mapping"},
  }));
  CAPTURE(from, to);
  CHECK_REFUSED(loadChanged(from, to), message);
}

TEST_CASE("The shipped clusters load by name, and none is faster than its peak") {
  const Cluster cluster = loadCluster(GENERATE("a100", "cpu", "h100"));
  for (const auto type :
       {format::ElementType::F32, format::ElementType::BF16, format::ElementType::F16}) {
    CHECK(cluster.speeds.front().matmul[type].flops < cluster.peakFlops[type]);
    CHECK(cluster.speeds.front().attention[type].flops < cluster.peakFlops[type]);
  }
  CHECK_REFUSED(loadCluster("h1000"), "'h1000' is neither a file nor one of a100, cpu, h100");
}

TEST_CASE("Ranks share out a host's cores and memory, but have a GPU each") {
  Cluster cluster = loadChanged("cache", "devices: 8\ncache");
  const auto [ranks, hosts, cores, gibibytes] = GENERATE(table<int, int, double, double>(
      {{1, 1, 4, 8}, {2, 1, 2, 4}, {6, 2, 1, 8.0 / 3}, {8, 2, 1, 2}, {32, 2, 0.25, 0.5}}));
  const Placement placement = placeRanks(cluster, ranks);
  CHECK(placement.hosts == hosts);
  CHECK(placement.devicesPerRank == cores);
  CHECK(placement.memoryBytes == static_cast<std::uint64_t>(gibibytes * 0x1p30));

  cluster.threadsPerRank = 3;
  CHECK(placeRanks(cluster, ranks).devicesPerRank == (ranks == 1 ? 3 : cores));
  CHECK(placeRanks(cluster, ranks).memoryBytes == placement.memoryBytes);

  cluster.target = format::Target::Cuda;
  if (ranks > 8)
    CHECK_REFUSED(placeRanks(cluster, ranks), "32 ranks, but the cluster 'four cores' has only 8");
  else
    CHECK(placeRanks(cluster, ranks).memoryBytes == std::uint64_t{2} << 30);
}

} // namespace
} // namespace dtc::test

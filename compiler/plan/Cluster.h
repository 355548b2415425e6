// What predictions know of the hardware. docs/prediction.md has the file format.
#pragma once

#include "runtime/format/Program_generated.h"

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace dtc::compiler {

/// What one family of kernels achieves on one rank. Rates are per second, and absent ones are no
/// limit.
struct KernelRates {
  double flops = 0;
  std::optional<double> heavyOperations;
  /// Bytes that it loads and stores, wherever they lie.
  std::optional<double> bandwidth;
  /// Seconds that any command takes.
  double latency = 0;
};

template <typename T>
struct ByPrecision {
  T float32 = {};
  T bfloat16 = {};
  T float16 = {};

  const T &operator[](format::ElementType type) const {
    if (type == format::ElementType::BF16)
      return bfloat16;
    return type == format::ElementType::F16 ? float16 : float32;
  }
};

/// What one rank achieves while all of its host's devices are busy.
struct RankSpeed {
  /// The devices that it has. Always 1 on GPUs.
  std::int64_t threads = 1;
  double memoryBandwidth = 0;
  ByPrecision<KernelRates> matmul;
  ByPrecision<KernelRates> attention;
  KernelRates pointwise;
};

struct Link {
  /// Seconds for one hop.
  double latency = 0;
  /// Bytes sent per second, while as many arrive. It holds for the collectives that have none.
  double bandwidth = 0;
  std::optional<double> allReduce;
  std::optional<double> allGather;
  std::optional<double> reduceScatter;
};

/// Ethernet of 10 Gbit/s.
inline constexpr Link kPlainNetwork = {.latency = 50e-6, .bandwidth = 1.25e9};

/// Hosts that are all alike. A device is a GPU, or one core of a CPU.
struct Cluster {
  /// For people, such as "H100 SXM 80GB".
  std::string name;
  format::Target target = format::Target::Cpu;
  /// Absent: as many as a job asks for.
  std::optional<std::int64_t> devices;
  std::int64_t devicesPerHost = 1;
  /// These three are per device.
  std::int64_t memoryBytes = 0;
  std::int64_t cacheBytes = 0;
  ByPrecision<double> peakFlops;
  /// By rising `threads`.
  std::vector<RankSpeed> speeds;
  /// Bandwidths are per rank.
  Link insideHost;
  /// Bandwidths are per host. Absent: kPlainNetwork.
  std::optional<Link> betweenHosts;
  /// Sentences on what is not measured, which every prediction repeats.
  std::vector<std::string> assumptions;
  /// The most cores that a rank will use, if the command line limits them. It is not in the file.
  std::optional<std::int64_t> threadsPerRank;
};

/// `nameOrFile` is the name of one in clusters/, such as "h100", or a file. Throws InputError.
Cluster loadCluster(const std::string &nameOrFile);
/// A file that loadCluster reads back, with rates to three digits.
std::string printCluster(const Cluster &cluster);

/// Where `dtc calibrate` keeps this machine's description, or empty for a user with no home.
std::filesystem::path calibrationFile(format::Target target);
/// This machine's devices and memory, with speeds that are a guess.
Cluster guessMachine(format::Target target);
/// What stands in when the user names no cluster: this machine as `dtc calibrate` found it, or
/// else a guess. Its `assumptions` say which.
Cluster defaultCluster(format::Target target, std::int64_t ranks);

/// How a job's ranks lie on a cluster: in order, host after host.
struct Placement {
  std::int64_t hosts = 1;
  std::int64_t ranksPerHost = 1;
  /// A rank has one GPU, or its share of its host's cores, which may be less than one.
  double devicesPerRank = 1;
  /// What one rank may use.
  std::uint64_t memoryBytes = 0;
};

/// Throws InputError if the cluster has too few GPUs.
Placement placeRanks(const Cluster &cluster, std::int64_t ranks);

} // namespace dtc::compiler

#include "compiler/plan/Cluster.h"

#include "dtc/Error.h"
#include "runtime/comm/Communicator.h"
#include "runtime/cuda/CudaDevice.h"
#include "runtime/cuda/GpuMemory.h"
#include "runtime/io/HostMemory.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <climits>
#include <cmath>
#include <cstdlib>
#include <format>
#include <fstream>

namespace fs = std::filesystem;

namespace dtc::compiler {
namespace {

/// A job with more ranks to a core than this is surely meant for other machines.
constexpr std::int64_t kMaxRanksPerCore = 8;

std::int64_t divideUp(std::int64_t count, std::int64_t by) { return (count + by - 1) / by; }

std::string hostName() {
  std::array<char, HOST_NAME_MAX + 1> name = {};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

/// A core's share of the outermost cache, if the kernel tells.
std::optional<std::int64_t> cachePerCore() {
  std::optional<std::int64_t> bytes;
  for (int level = 0;; ++level) {
    const fs::path cache = std::format("/sys/devices/system/cpu/cpu0/cache/index{}", level);
    std::int64_t kibibytes = 0;
    std::string mask;
    if (!(std::ifstream(cache / "size") >> kibibytes) ||
        !(std::ifstream(cache / "shared_cpu_map") >> mask))
      return bytes;
    int sharers = 0;
    for (const char digit : mask)
      sharers += std::popcount(std::strtoul(std::string(1, digit).c_str(), nullptr, 16));
    if (kibibytes > 0 && sharers > 0)
      bytes = kibibytes * 1024 / sharers;
  }
}

/// Gives it the devices and the memory that this process may use now.
void takeStock(Cluster &cluster) {
  if (cluster.target == format::Target::Cpu) {
    cluster.devicesPerHost =
        std::int64_t{runtime::defaultThreadCount()} * runtime::localRankCount();
    const std::uint64_t bytes =
        std::min<std::uint64_t>(runtime::availableMemory().bytes, 1LL << 60);
    cluster.memoryBytes = static_cast<std::int64_t>(bytes) / cluster.devicesPerHost;
    cluster.devices = cluster.devicesPerHost;
    return;
  }
  try {
    const std::vector<std::uint64_t> gpus = runtime::gpuMemory();
    cluster.devices = cluster.devicesPerHost = std::ssize(gpus);
    cluster.memoryBytes = static_cast<std::int64_t>(std::ranges::min(gpus));
  } catch (const Error &) {
    // Planning needs no GPU.
    return;
  }
}

} // namespace

fs::path calibrationFile(format::Target target) {
  // Hosts of different makes may share a home.
  const std::string name =
      std::format("{}-{}.yaml", hostName(), target == format::Target::Cpu ? "cpu" : "cuda");
  for (const auto &[variable, below] :
       {std::pair("XDG_CACHE_HOME", "dtc/machines"), std::pair("HOME", ".cache/dtc/machines")})
    if (const char *value = std::getenv(variable); value != nullptr && *value != '\0')
      return fs::absolute(value) / below / name;
  return {};
}

Cluster guessMachine(format::Target target) {
  Cluster cluster = loadCluster(target == format::Target::Cpu ? "cpu" : "h100");
  takeStock(cluster);
  if (target == format::Target::Cpu)
    cluster.cacheBytes = cachePerCore().value_or(cluster.cacheBytes);
  if (cluster.devices)
    cluster.name = hostName();
  if (target == format::Target::Cuda)
    cluster.assumptions.emplace_back(
        "The GPUs are as fast as H100s. `dtc calibrate` measures this machine's.");
  return cluster;
}

Cluster defaultCluster(format::Target target, std::int64_t ranks) {
  const fs::path file = calibrationFile(target);
  std::error_code ignored;
  Cluster cluster = fs::exists(file, ignored) ? loadCluster(file) : guessMachine(target);
  takeStock(cluster);
  const std::int64_t ranksPerDevice = target == format::Target::Cpu ? kMaxRanksPerCore : 1;
  if (cluster.devices && ranks > *cluster.devices * ranksPerDevice) {
    cluster.devices.reset();
    cluster.assumptions.push_back(
        std::format("This machine is too small for {} ranks, so they get {} like it.", ranks,
                    divideUp(ranks, cluster.devicesPerHost)));
  }
  return cluster;
}

Placement placeRanks(const Cluster &cluster, std::int64_t ranks) {
  const std::int64_t perHost = cluster.devicesPerHost;
  const std::int64_t devices = std::min(ranks, cluster.devices.value_or(ranks));
  const std::int64_t hosts = divideUp(devices, perHost);
  if (cluster.target == format::Target::Cuda) {
    if (devices < ranks)
      throw InputError(std::format("the job has {} ranks, but the cluster '{}' has only {} GPU(s)",
                                   ranks, cluster.name, devices));
    return {hosts, std::min(ranks, perHost), 1, static_cast<std::uint64_t>(cluster.memoryBytes)};
  }
  const std::int64_t local = divideUp(ranks, hosts);
  const double share = static_cast<double>(perHost) / static_cast<double>(local);
  const double memory = std::min(static_cast<double>(cluster.memoryBytes) * share, 0x1p62);
  const double cores = std::min<double>(share, cluster.threadsPerRank.value_or(perHost));
  return {hosts, local, cores < 1 ? cores : std::floor(cores), static_cast<std::uint64_t>(memory)};
}

} // namespace dtc::compiler

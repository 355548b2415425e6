#include "tools/dtc/Search.h"

#include "compiler/job/Entry.h"
#include "compiler/job/OpenJob.h"
#include "compiler/search/RankingReport.h"
#include "runtime/comm/Communicator.h"
#include "runtime/cuda/CudaDevice.h"
#include "runtime/cuda/GpuMemory.h"
#include "tools/common/Ranks.h"

#include <format>
#include <iostream>

namespace dtc::cli {
namespace {

using compiler::Cluster;
using compiler::OpenJob;
using Counts = std::vector<std::int64_t>;

/// Each rank gets as many cores as the others, and none is left over.
Counts countsOnCores(std::int64_t cores, int threads) {
  return threads > 0 ? Counts{std::max<std::int64_t>(cores / threads, 1)}
                     : compiler::divisorsOf(cores);
}

/// The numbers of ranks to choose among, rising.
Counts rankCountsFor(const OpenJob &open, const Hardware &hardware) {
  const auto refuse = [&](const std::string &cause) {
    compiler::failAt(open.job.origins, "parallel",
                     cause +
                         "; give their number as parallel.devices, or as --devices to --search");
  };
  if (open.devices)
    return {*open.devices};
  if (!hardware.cluster.empty()) {
    const Cluster cluster = compiler::loadCluster(hardware.cluster);
    if (!cluster.devices)
      refuse(std::format("the cluster '{}' has any number of devices", cluster.name));
    const bool isOneCpu =
        cluster.target == format::Target::Cpu && *cluster.devices <= cluster.devicesPerHost;
    return isOneCpu ? countsOnCores(*cluster.devices, hardware.threads) : Counts{*cluster.devices};
  }
  if (runtime::startedByLauncher())
    return {findLaunchedRank().ranks};
  if (hardware.device == DeviceKind::Cpu)
    return countsOnCores(runtime::defaultThreadCount(), hardware.threads);
  try {
    return {std::ssize(runtime::gpuMemory())};
  } catch (const runtime::NoGpu &) {
    refuse("there are no GPUs here to count");
    throw;
  }
}

struct Outcome {
  Cluster cluster;
  compiler::Ranking ranking;
};

Outcome searchOn(const OpenJob &open, const Hardware &hardware, const CompileOptions &options) {
  const Counts counts = rankCountsFor(open, hardware);
  const Cluster cluster = hardware.clusterFor(counts.back());
  return {cluster, compiler::search(open.job, counts, cluster, options)};
}

} // namespace

Cluster Hardware::clusterFor(std::int64_t ranks) const {
  const auto target = device == DeviceKind::Cuda ? format::Target::Cuda : format::Target::Cpu;
  Cluster found =
      cluster.empty() ? compiler::defaultCluster(target, ranks) : compiler::loadCluster(cluster);
  if (threads > 0)
    found.threadsPerRank = threads;
  return found;
}

JobFlags settleLayout(JobFlags flags, const Hardware &hardware) {
  const OpenJob open = OpenJob::load(flags.file, flags.overrides);
  if (!open.isOpen)
    return flags;
  const auto [cluster, ranking] = searchOn(open, hardware, flags.options);
  ranking.checkFits();
  std::cerr << printChoice(ranking, cluster);
  for (std::string &setting : overridesFor(ranking.job, ranking.candidates.front().layout))
    flags.overrides.push_back(std::move(setting));
  return flags;
}

void printSearch(JobFlags flags, std::optional<std::int64_t> devices, const Hardware &hardware,
                 bool asJson) {
  if (devices)
    flags.overrides.push_back(std::format("parallel.devices={}", *devices));
  const auto [cluster, ranking] =
      searchOn(OpenJob::load(flags.file, flags.overrides), hardware, flags.options);
  print(asJson ? printRankingAsJson(ranking, cluster) : printRanking(ranking, cluster));
  ranking.checkFits();
}

} // namespace dtc::cli

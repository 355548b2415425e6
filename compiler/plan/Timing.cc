#include "compiler/plan/Timing.h"

#include "runtime/format/Mesh.h"
#include "runtime/format/Sizes.h"

#include <algorithm>
#include <cmath>

namespace dtc::compiler {
namespace {

double secondsAt(double amount, const std::optional<double> &rate) {
  return rate ? amount / *rate : 0;
}

/// An arena that fits stays in the cache. Of a larger one, a command is taken to find there half of
/// what it touches, since the one before has just made it, unless that too is more than fits.
double missedShare(double bytes, double arenaBytes, double cacheBytes) {
  const auto held = [&](double size) { return size <= cacheBytes ? 1 : cacheBytes / size; };
  return (1 - held(arenaBytes)) * (1 - (held(bytes) / 2));
}

const RankSpeed &nearestSpeed(const Cluster &cluster, double threads) {
  return *std::ranges::min_element(cluster.speeds, {}, [&](const RankSpeed &speed) {
    return std::abs(std::log(static_cast<double>(speed.threads) / threads));
  });
}

double bandwidthOf(const Link &link, Pattern pattern) {
  if (pattern == Pattern::AllReduce)
    return link.allReduce.value_or(link.bandwidth);
  return (pattern == Pattern::AllGather ? link.allGather : link.reduceScatter)
      .value_or(link.bandwidth);
}

} // namespace

Work workOf(const format::CommandT &command, const format::Slot &slot, double arenaBytes,
            double cacheBytes) {
  Work work = {.cost = format::costOf(command, slot)};
  work.memoryBytes = work.cost.bytes * missedShare(work.cost.bytes, arenaBytes, cacheBytes);
  const format::AttentionGradientT *gradient = command.operation.AsAttentionGradient();
  if (const format::MatmulT *matmul = command.operation.AsMatmul()) {
    work.family = Family::Matmul;
    work.type = matmul->type;
  } else if (const format::ConvolutionT *convolution = command.operation.AsConvolution()) {
    work.family = Family::Matmul;
    work.type = convolution->type;
  } else if (const format::AttentionT *attention =
                 gradient != nullptr ? gradient->forward.get() : command.operation.AsAttention()) {
    work.family = Family::Attention;
    work.type = attention->type;
  }
  return work;
}

const KernelRates &ratesFor(const Work &work, const RankSpeed &speed) {
  if (work.family == Family::Pointwise)
    return speed.pointwise;
  return (work.family == Family::Matmul ? speed.matmul : speed.attention)[work.type];
}

double secondsOf(const Work &work, const KernelRates &rates, double memoryBandwidth) {
  const double core = (work.cost.flops / rates.flops) +
                      secondsAt(work.cost.heavyOperations, rates.heavyOperations) +
                      secondsAt(work.cost.bytes, rates.bandwidth);
  const double memory = work.memoryBytes / memoryBandwidth;
  // A roofline with a round corner: the two overlap, but never wholly.
  return rates.latency + std::sqrt((core * core) + (memory * memory));
}

Timing::Timing(const Cluster &cluster, const format::Mesh &mesh, const Placement &placement)
    : cluster(cluster), mesh(mesh), placement(placement),
      between(cluster.betweenHosts.value_or(kPlainNetwork)),
      isGpu(cluster.target == format::Target::Cuda),
      speed(nearestSpeed(cluster, placement.devicesPerRank)),
      slowdown(static_cast<double>(speed.threads) / placement.devicesPerRank),
      crowding(std::max(1.0, 1 / placement.devicesPerRank)) {}

Work Timing::workOf(const format::CommandT &command, const format::Slot &slot,
                    double arenaBytes) const {
  return compiler::workOf(command, slot, arenaBytes,
                          static_cast<double>(cluster.cacheBytes) * placement.devicesPerRank);
}

double Timing::secondsOf(const Work &work) const {
  return slowdown * compiler::secondsOf(work, ratesFor(work, speed), speed.memoryBandwidth);
}

double Timing::copySeconds(double bytes) const {
  return slowdown * 2 * bytes / speed.memoryBandwidth;
}

/// A GPU has an adapter of its own. A CPU's ranks share their host's.
double Timing::networkShare(double hostBandwidth) const {
  return hostBandwidth /
         static_cast<double>(isGpu ? cluster.devicesPerHost : placement.ranksPerHost);
}

double Timing::collectiveSeconds(Pattern pattern, format::Axis axis, double bytes,
                                 format::ElementType type, int members) const {
  const std::int64_t stride = format::strideOf(mesh, axis);
  const std::int64_t along = format::sizeOf(mesh, axis);
  const double ranks = members > 0 ? members : static_cast<double>(along);
  if (ranks == 1)
    return pattern == Pattern::AllReduce ? 0 : copySeconds(bytes);

  // All the groups along an axis run at once, so one that straddles hosts holds up the others.
  const bool isInside = placement.hosts == 1 || placement.ranksPerHost % (stride * along) == 0;
  const std::int64_t neighbours = placement.ranksPerHost / stride;
  const double local =
      isInside ? ranks : std::clamp(static_cast<double>(neighbours), 1.0, ranks - 1);
  const double hosts = std::ceil(ranks / local);
  const double passes = pattern == Pattern::AllReduce ? 2 : 1;
  const double sent = passes * bytes * (ranks - 1) / ranks;
  const Link &inside = cluster.insideHost;
  const double near = bandwidthOf(inside, pattern);
  const double far = networkShare(bandwidthOf(between, pattern));

  if (!isGpu) {
    // Each rank sends straight to every other.
    const double leaving = (ranks - local) / (ranks - 1);
    const double latency = passes * (isInside ? inside : between).latency;
    return (crowding * (latency + (sent * (1 - leaving) / near))) + (sent * leaving / far);
  }

  // NCCL's rings leave a host through the adapters of all their members there.
  const double bandwidth = isInside ? near : std::min(near, local * far);
  const double ring = ((ranks - hosts) * inside.latency) + ((hosts - 1) * between.latency);
  const double tree = ((local - 1) * inside.latency) + (std::log2(hosts) * between.latency);
  const double latency = pattern == Pattern::AllReduce ? 2 * std::min(ring, tree) : ring;
  // As in NcclLink.cc, such a sum is converted to fp32 and travels so.
  if (pattern != Pattern::AllGather && format::byteWidth(type) == 2 && ranks > 2)
    return latency + (2 * sent / bandwidth) + (passes * copySeconds(1.5 * bytes));
  return latency + (sent / bandwidth);
}

double Timing::messageSeconds(int fromStage, int toStage, double bytes) const {
  const std::int64_t perHost = placement.ranksPerHost;
  const std::int64_t perStage = mesh.tensor();
  const std::int64_t perReplica = perStage * mesh.pipeline();
  const auto [first, last] = std::minmax(fromStage, toStage);
  const bool shareAHost = first * perStage / perHost == (((last + 1) * perStage) - 1) / perHost;
  if (placement.hosts == 1 || perHost % perReplica == 0 ||
      (shareAHost && (mesh.data() == 1 || perReplica % perHost == 0)))
    return crowding * (cluster.insideHost.latency + (bytes / cluster.insideHost.bandwidth));
  return between.latency + (bytes / networkShare(between.bandwidth));
}

} // namespace dtc::compiler

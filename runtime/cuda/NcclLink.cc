#include "runtime/comm/MeshGroups.h"
#include "runtime/cuda/Link.h"
#include "runtime/format/Mesh.h"
#include "runtime/format/Sizes.h"

#include <nccl.h>

#include <algorithm>
#include <cstring>
#include <format>
#include <ranges>
#include <set>
#include <utility>

#define DTC_NCCL(name, ...) checkNccl(DTC_FUNCTION(Nccl, name)(__VA_ARGS__), #name)

namespace dtc::runtime::gpu {
namespace {

using format::Axis;
using format::ElementType;

/// 2.18 brought ncclCommSplit.
constexpr int kOldestNccl = NCCL_VERSION(2, 18, 0);
/// NCCL is slow to start and to end on many hosts, however short the timeout.
constexpr Watchdog::Seconds kMinStartTime{60};
constexpr std::uint64_t kScratchAlignment = 256;

void checkNccl(ncclResult_t result, const char *activity) {
  if (result == ncclSuccess)
    return;
  const std::string_view detail = DTC_FUNCTION(Nccl, ncclGetLastError)(nullptr);
  throw Error(std::format("{} failed: {}{}{}", activity,
                          DTC_FUNCTION(Nccl, ncclGetErrorString)(result),
                          detail.empty() ? "" : ": ", detail));
}

ncclDataType_t ncclType(ElementType type) {
  if (type == ElementType::F64)
    return ncclFloat64;
  if (type == ElementType::BF16)
    return ncclBfloat16;
  return type == ElementType::F16 ? ncclFloat16 : ncclFloat32;
}

/// The type in which a sum travels. NCCL rounds at each hop, which is once only between two ranks.
ElementType wireType(ElementType type, int ranks) {
  return format::byteWidth(type) == 2 && ranks > 2 ? ElementType::F32 : type;
}

/// One way to cut all the ranks into groups. Axes that cut them alike share NCCL's buffers.
struct Partition {
  Partition(const format::Mesh &mesh, Axis axis, std::vector<int> among)
      : size(format::sizeOf(mesh, axis)), stride(format::strideOf(mesh, axis)),
        among(std::move(among)) {}

  int size;
  int stride;
  std::vector<int> among;

  auto operator<=>(const Partition &) const = default;
};

/// Every rank must make every split, so this looks at all the stages.
std::set<Partition> partitionsOf(const format::ProgramT &program) {
  std::set<Partition> partitions;
  const auto add = [&](Axis axis, const std::vector<int> &among) {
    if (format::sizeOf(program.mesh, axis) > 1 || format::rankCount(program.mesh) == 1)
      partitions.emplace(program.mesh, axis, among);
  };
  for (const auto &stage : program.stages)
    forEachOperation(*stage, [&](const format::OperationUnion &operation) {
      if (const format::AllReduceT *allReduce = operation.AsAllReduce())
        add(allReduce->axis, allReduce->among);
      else if (const format::CollectiveT *collective = operation.AsCollective())
        add(collective->axis, {});
      else if (operation.AsExchange() != nullptr)
        add(Axis::Pipeline, {});
    });
  return partitions;
}

/// A segment on its way, with NCCL's layout of the whole: [ranks, count].
struct Parcel {
  Address piece = 0;
  Address whole = 0;
  std::int64_t count = 0;
};

class NcclLink final : public Link {
public:
  NcclLink(Gpu &gpu, const format::ProgramT &program, Communicator &communicator)
      : gpu(gpu), stream(gpu.streams.communication), mesh(program.mesh),
        groups(mesh, communicator.rank()),
        scratch(gpu.context, gpu.streams, "values on their way to other ranks") {
    int version = 0;
    DTC_NCCL(ncclGetVersion, &version);
    if (version < kOldestNccl)
      throw InputError(std::format("cannot use NCCL {}.{}: dtc needs 2.18 or later",
                                   version / 10000, version % 10000 / 100));
    connect(program, communicator);
  }

  void start(const format::AllReduceT &allReduce, const format::Slot &slot) override {
    const Group &group = groups.along(allReduce.axis, allReduce.among);
    ncclComm_t peers = communicators.at({mesh, allReduce.axis, allReduce.among});
    const Address values = gpu.memory.at(allReduce.offset);
    const std::int64_t count = format::resolve(allReduce.count, slot);
    if (count == 0)
      return;
    Errand errand = {allReduce.ticket, "an all-reduce " + group.description};

    // NCCL's maximum may lose a NaN.
    if (allReduce.max) {
      const std::uint64_t bytes = count * format::byteWidth(allReduce.type);
      const Address terms = scratch.reserve(bytes * group.size());
      errand.bytesSent = bytes * (group.size() - 1);
      const Combine combine = {allReduce.type, true, values, terms, group.size(), count};
      return issue(errand, {}, callsFor(combine), [&] {
        DTC_NCCL(ncclAllGather, pointerTo(values), pointerTo(terms), bytes, ncclUint8, peers,
                 stream);
      });
    }

    const ElementType wire = wireType(allReduce.type, group.size());
    const std::uint64_t width = format::byteWidth(wire);
    const std::int64_t share = (count + group.size() - 1) / group.size();
    errand.bytesSent = width * (count + (share * (group.size() - 2)));
    Address sums = values;
    Calls before;
    Calls after;
    if (wire != allReduce.type) {
      sums = scratch.reserve(count * width);
      before = callsFor(std::array{Move{sums, values, count, {}}}, wire, allReduce.type);
      after = callsFor(std::array{Move{values, sums, count, {}}}, allReduce.type, wire);
    }
    issue(errand, before, after, [&] {
      DTC_NCCL(ncclAllReduce, pointerTo(sums), pointerTo(sums), count, ncclType(wire), ncclSum,
               peers, stream);
    });
  }

  void start(const format::CollectiveT &collective, const format::Slot &slot) override {
    const Group &group = groups.along(collective.axis);
    ncclComm_t peers = communicators.at({mesh, collective.axis, {}});
    const bool gathers = collective.kind == format::CollectiveKind::AllGather;
    const ElementType wire = gathers ? collective.type : wireType(collective.type, group.size());
    const std::uint64_t width = format::byteWidth(wire);
    const Shipment shipment = pack(collective, slot, group, wire);
    Errand errand = {collective.ticket,
                     (gathers ? "an all-gather " : "a reduce-scatter ") + group.description};
    for (const Parcel &parcel : shipment.parcels)
      errand.bytesSent += parcel.count * width * (group.size() - 1);

    issue(errand, callsFor(shipment.before, wire, collective.type),
          callsFor(shipment.after, collective.type, wire), [&] {
            for (const auto &[piece, whole, count] : shipment.parcels)
              if (gathers)
                DTC_NCCL(ncclAllGather, pointerTo(piece), pointerTo(whole), count * width,
                         ncclUint8, peers, stream);
              else
                DTC_NCCL(ncclReduceScatter, pointerTo(whole), pointerTo(piece), count,
                         ncclType(wire), ncclSum, peers, stream);
          });
  }

  void start(const format::ExchangeT &exchange, std::span<const format::Slot> slots) override {
    ncclComm_t peers = communicators.at({mesh, Axis::Pipeline, {}});
    const auto bytesOf = [&](const format::Transfer &transfer) -> std::size_t {
      const format::Slot slot = transfer.slot() < 0 ? format::Slot() : slots[transfer.slot()];
      return transfer.slot() >= 0 && slot.rows == 0 ? 0 : format::resolve(transfer.bytes(), slot);
    };
    Errand errand = {exchange.ticket, "an exchange between stages"};
    for (const format::Transfer &transfer : exchange.transfers)
      errand.bytesSent += transfer.send() ? bytesOf(transfer) : 0;

    issue(errand, {}, {}, [&] {
      for (const format::Transfer &transfer : exchange.transfers) {
        void *message = pointerTo(gpu.memory.at(transfer.offset()));
        const std::size_t bytes = bytesOf(transfer);
        if (bytes == 0)
          continue;
        if (transfer.send())
          DTC_NCCL(ncclSend, message, bytes, ncclUint8, transfer.peer(), peers, stream);
        else
          DTC_NCCL(ncclRecv, message, bytes, ncclUint8, transfer.peer(), peers, stream);
      }
    });
  }

  void wait(int ticket) override { gpu.streams.wait(ticket); }

private:
  /// A collective's segments, and the moves around NCCL's calls.
  struct Shipment {
    std::vector<Parcel> parcels;
    std::vector<Move> before;
    std::vector<Move> after;
  };

  /// A segment of one run travels as it lies, unless it must be widened. The others go through
  /// the scratch memory.
  Shipment pack(const format::CollectiveT &collective, const format::Slot &slot, const Group &group,
                ElementType wire) {
    const std::uint64_t width = format::byteWidth(wire);
    const auto roomFor = [&](const format::Segment &segment) -> std::uint64_t {
      const std::int64_t runs = format::resolve(segment.runs(), slot);
      if (runs == 1 && wire == collective.type)
        return 0;
      const std::uint64_t bytes = runs * segment.run_length() * group.size() * width;
      return (bytes + kScratchAlignment - 1) / kScratchAlignment * kScratchAlignment;
    };
    std::uint64_t room = 0;
    for (const format::Segment &segment : collective.segments)
      room += roomFor(segment);
    Address next = scratch.reserve(room);

    Shipment shipment;
    for (const format::Segment &segment : collective.segments) {
      const std::int64_t runs = format::resolve(segment.runs(), slot);
      const std::int64_t length = segment.run_length();
      const std::int64_t count = runs * length;
      if (count == 0)
        continue;
      const Address piece = gpu.memory.at(segment.piece());
      const Address whole = gpu.memory.at(segment.whole());
      Parcel &parcel = shipment.parcels.emplace_back(Parcel{piece, whole, count});
      if (roomFor(segment) == 0)
        continue;
      parcel.whole = std::exchange(next, next + roomFor(segment));
      const std::int64_t ranks = group.size();
      if (collective.kind == format::CollectiveKind::AllGather) {
        shipment.after.push_back({whole,
                                  parcel.whole,
                                  length,
                                  {{{ranks, length, count}, {runs, ranks * length, length}}}});
        continue;
      }
      shipment.before.push_back({parcel.whole,
                                 whole,
                                 length,
                                 {{{ranks, count, length}, {runs, length, ranks * length}}}});
      if (wire != collective.type) {
        parcel.piece = parcel.whole + (group.member * count * width);
        shipment.after.push_back({piece, parcel.piece, count, {}});
      }
    }
    return shipment;
  }

  /// Queues some kernels, the NCCL calls that `call` makes, as one group, and more kernels.
  void issue(const Errand &errand, const Calls &before, const Calls &after,
             const std::function<void()> &call) {
    gpu.launcher.prepare(before);
    gpu.launcher.prepare(after);
    gpu.streams.communicate(errand, [&] {
      gpu.launcher.launch(before, stream);
      DTC_NCCL(ncclGroupStart);
      call();
      DTC_NCCL(ncclGroupEnd);
      gpu.launcher.launch(after, stream);
    });
  }

  void connect(const format::ProgramT &program, Communicator &communicator) {
    const int rank = communicator.rank();
    ncclUniqueId id{};
    if (rank == 0)
      DTC_NCCL(ncclGetUniqueId, &id);
    std::vector<std::byte> bytes(sizeof id);
    std::memcpy(bytes.data(), &id, sizeof id);
    communicator.broadcast(bytes);
    std::memcpy(&id, bytes.data(), sizeof id);
    communicator.barrier();

    const auto made = std::make_shared<std::vector<ncclComm_t>>();
    gpu.streams.dependOnPeers([made] {
      for (ncclComm_t peers : *made) {
        ncclResult_t state = ncclSuccess;
        DTC_NCCL(ncclCommGetAsyncError, peers, &state);
        checkNccl(state, "communication through NCCL");
      }
    });
    const Watchdog::Seconds limit = std::max(communicator.timeout(), kMinStartTime);
    gpu.context.atEnd([made, rank, limit] {
      Watchdog watchdog(rank);
      const Watchdog::Call call(watchdog);
      watchdog.arm(limit, "the end of NCCL");
      for (ncclComm_t peers : *made | std::views::reverse) {
        DTC_NCCL(ncclCommFinalize, peers);
        DTC_NCCL(ncclCommDestroy, peers);
      }
    });

    Watchdog watchdog(rank);
    const Watchdog::Call call(watchdog);
    watchdog.arm(limit, "the start of NCCL");
    ncclComm_t world = nullptr;
    DTC_NCCL(ncclCommInitRank, &world, communicator.size(), id, rank);
    made->push_back(world);
    for (const Partition &partition : partitionsOf(program)) {
      ncclComm_t &peers = communicators[partition] = world;
      if (partition.size == communicator.size() && partition.among.empty())
        continue;
      const int coordinate = rank / partition.stride % partition.size;
      const bool isMember =
          partition.among.empty() || std::ranges::count(partition.among, coordinate) > 0;
      const int color = isMember ? rank - (coordinate * partition.stride) : NCCL_SPLIT_NOCOLOR;
      DTC_NCCL(ncclCommSplit, world, color, coordinate, &peers, nullptr);
      if (isMember)
        made->push_back(peers);
    }
  }

  Gpu &gpu;
  CUstream stream;
  format::Mesh mesh;
  MeshGroups groups;
  Scratch scratch;
  std::map<Partition, ncclComm_t> communicators;
};

} // namespace

std::unique_ptr<Link> createNcclLink(Gpu &gpu, const format::ProgramT &program,
                                     Communicator &communicator) {
  return std::make_unique<NcclLink>(gpu, program, communicator);
}

} // namespace dtc::runtime::gpu

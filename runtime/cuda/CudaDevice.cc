#include "runtime/cuda/CudaDevice.h"

#include "runtime/comm/MeshGroups.h"
#include "runtime/cuda/Convolutions.h"
#include "runtime/cuda/EventStopwatch.h"
#include "runtime/cuda/Link.h"
#include "runtime/cuda/Products.h"
#include "runtime/executor/Device.h"
#include "runtime/format/Sizes.h"
#include "runtime/format/Stages.h"

#include <unordered_map>
#include <utility>

namespace dtc::runtime {
namespace gpu {
namespace {

bool shareGpus(const Context &context, Communicator &communicator) {
  const CUuuid own = context.identity();
  const auto all = communicator.gather(std::as_bytes(std::span(&own, 1)));
  const std::set<std::vector<std::byte>> distinct(all.begin(), all.end());
  std::vector<std::byte> answer(distinct.size() < all.size() ? 1 : 0);
  communicator.broadcast(answer);
  return !answer.empty();
}

class CudaDevice final : public Device {
public:
  CudaDevice(const format::ProgramT &program, Communicator &communicator,
             const CudaOptions &options)
      : communicator(communicator), stage(format::stageOf(program, communicator.rank())),
        groups(program.mesh, communicator.rank()), options(options), gpu(stage, communicator),
        products(gpu) {
    allocateArena();
    uploadSweeps();
    connect(program);
  }

  std::string description() const override {
    std::string text = "cuda (" + gpu.context.name();
    if (link)
      text += options.transport == CudaTransport::Nccl ? ", NCCL" : ", MPI";
    return text + (options.usesGraphs ? ", graphs)" : ")");
  }

  void upload(std::uint64_t offset, std::span<const std::byte> bytes) override {
    const Watchdog::Call call = enter();
    gpu.streams.order(gpu.streams.compute, gpu.streams.copy);
    gpu.staging.upload(gpu.memory.at(offset), bytes);
  }

  void download(std::uint64_t offset, std::span<std::byte> bytes) override {
    const Watchdog::Call call = enter();
    gpu.staging.download(gpu.memory.at(offset), bytes);
    if (!bytes.empty())
      std::exchange(*fault, Fault()).check();
  }

  void zero(std::uint64_t offset, std::uint64_t bytes) override {
    const Watchdog::Call call = enter();
    if (bytes > 0)
      DTC_CUDA(cuMemsetD8Async, gpu.memory.at(offset), 0, bytes, gpu.streams.compute);
  }

  void run(const format::SweepT &sweep, const format::Slot &slot) override {
    const Watchdog::Call call = enter();
    const auto &[calls, offset] = sweeps.at(&sweep);
    launch(calls.callsFor(slot, sweepTables + offset));
  }
  void run(const format::MatmulT &matmul, const format::Slot &slot) override {
    const Watchdog::Call call = enter();
    products.run(matmul, slot);
  }
  void run(const format::AttentionT &attention, const format::Slot &slot) override {
    runKernels(attention, slot);
  }
  void run(const format::AttentionGradientT &gradient, const format::Slot &slot) override {
    runKernels(gradient, slot);
  }
  void run(const format::ConvolutionT &convolution, const format::Slot &slot) override {
    const Watchdog::Call call = enter();
    runConvolution(gpu, products, convolution, slot);
  }
  void run(const format::PoolT &pool, const format::Slot &slot) override { runKernels(pool, slot); }
  void run(const format::ScatterAddT &scatter, const format::Slot &slot) override {
    runKernels(scatter, slot);
  }
  void run(const format::TopKT &topK, const format::Slot &slot) override { runKernels(topK, slot); }
  void run(const format::TapeCopyT &copy, const format::Slot &slot) override {
    runKernels(copy, slot);
  }

  void start(const format::AllReduceT &allReduce, const format::Slot &slot) override {
    const Watchdog::Call call = enter();
    if (travels(groups.along(allReduce.axis, allReduce.among)))
      link->start(allReduce, slot);
  }
  void start(const format::CollectiveT &collective, const format::Slot &slot) override {
    const Watchdog::Call call = enter();
    const Group &group = groups.along(collective.axis);
    if (collective.kind != format::CollectiveKind::Take && travels(group))
      link->start(collective, slot);
    else
      movePieces(collective, slot, group);
  }
  void start(const format::ExchangeT &exchange, std::span<const format::Slot> slots) override {
    const Watchdog::Call call = enter();
    if (!exchange.transfers.empty())
      link->start(exchange, slots);
  }
  void wait(int ticket) override {
    const Watchdog::Call call = enter();
    if (link)
      link->wait(ticket);
  }

  /// The first time loads kernels, plans products and connects NCCL, which a capture cannot.
  void repeat(const void *key, const std::function<void()> &issue) override {
    if (!options.usesGraphs)
      return issue();
    const auto [entry, isNew] = graphs.try_emplace(key);
    if (isNew)
      return issue();
    gpu.context.makeCurrent();
    if (entry->second.executable == nullptr)
      entry->second = gpu.streams.capture(issue);
    const Watchdog::Call call = enter();
    gpu.streams.launch(entry->second);
  }

  std::uint64_t bytesSent() const override {
    return communicator.bytesSent() + gpu.streams.bytesSent();
  }

  std::unique_ptr<Stopwatch> createStopwatch() override {
    return std::make_unique<EventStopwatch>(gpu);
  }

private:
  struct Sweep {
    SweepCalls calls;
    /// Of its table, within `sweepTables`.
    std::uint64_t offset = 0;
  };

  void allocateArena() {
    const std::uint64_t hostBytes = stage.arena_bytes - stage.host_offset;
    fault = new (gpu.context.allocatePinned(sizeof(Fault), "the kernels' reports")) Fault();
    gpu.memory = {
        .arena = gpu.context.allocate(stage.host_offset, "the program's state and activations"),
        .hostOffset = hostBytes > 0 ? stage.host_offset : UINT64_MAX,
        .host = addressOf(gpu.context.allocatePinned(hostBytes, "offloaded values")),
        .fault = addressOf(fault)};
    zero(0, stage.host_offset);
    zero(stage.host_offset, hostBytes);
  }

  void uploadSweeps() {
    std::vector<std::uint64_t> words;
    forEachOperation(stage, [&](const format::OperationUnion &operation) {
      const format::SweepT *source = operation.AsSweep();
      if (source == nullptr)
        return;
      Sweep sweep = {{*source, *stage.code, gpu.memory}, std::span(words).size_bytes()};
      words.insert(words.end(), sweep.calls.table().begin(), sweep.calls.table().end());
      sweeps.emplace(source, std::move(sweep));
    });
    const auto bytes = std::as_bytes(std::span(words));
    sweepTables = gpu.context.allocate(bytes.size(), "the kernels' arguments");
    gpu.staging.upload(sweepTables, bytes);
  }

  void connect(const format::ProgramT &program) {
    if (communicator.size() == 1 && options.transport != CudaTransport::Nccl)
      return;
    if (options.transport == CudaTransport::Automatic)
      options.transport =
          shareGpus(gpu.context, communicator) ? CudaTransport::Mpi : CudaTransport::Nccl;
    if (options.transport == CudaTransport::Mpi && options.usesGraphs)
      throw InputError("CUDA graphs cannot hold communication through MPI; they need NCCL, and so "
                       "a GPU for each rank");
    link = options.transport == CudaTransport::Nccl ? createNcclLink(gpu, program, communicator)
                                                    : createMpiLink(gpu, program, communicator);
  }

  /// Every call begins with this: the thread may be a new one, and MPI has no thread of its own.
  Watchdog::Call enter() {
    gpu.context.makeCurrent();
    if (options.transport == CudaTransport::Mpi)
      communicator.progress();
    return Watchdog::Call(gpu.streams.watchdog);
  }

  void launch(const Calls &calls) { gpu.launcher.launch(calls, gpu.streams.compute); }

  template <typename Operation>
  void runKernels(const Operation &operation, const format::Slot &slot) {
    const Watchdog::Call call = enter();
    if constexpr (requires { workspaceBytes(operation, slot); })
      gpu.memory.workspace = gpu.workspace.reserve(workspaceBytes(operation, slot));
    launch(callsFor(operation, slot, gpu.memory));
  }

  /// A job of one rank has a link only if it asked for NCCL, which is then a test of NCCL.
  bool travels(const Group &group) const {
    return link && group.member >= 0 && (group.size() > 1 || communicator.size() == 1);
  }

  /// A Take, or any collective of one rank.
  void movePieces(const format::CollectiveT &collective, const format::Slot &slot,
                  const Group &group) {
    std::vector<Move> moves;
    for (const format::Segment &segment : collective.segments) {
      const std::int64_t length = segment.run_length();
      const std::uint64_t own = group.member * length * format::byteWidth(collective.type);
      Move move = {
          gpu.memory.at(segment.piece()), gpu.memory.at(segment.whole()) + own, length, {}};
      move.loops.front() = {format::resolve(segment.runs(), slot), length, group.size() * length};
      if (collective.kind == format::CollectiveKind::AllGather)
        std::swap(move.to, move.from);
      moves.push_back(move);
    }
    launch(callsFor(moves, collective.type, collective.type));
  }

  Communicator &communicator;
  const format::StageT &stage;
  MeshGroups groups;
  CudaOptions options;
  Gpu gpu;
  Products products;
  Fault *fault = nullptr;
  std::unordered_map<const format::SweepT *, Sweep> sweeps;
  Address sweepTables = 0;
  std::unique_ptr<Link> link;
  std::unordered_map<const void *, Graph> graphs;
};

} // namespace
} // namespace gpu

void requireGpu() { gpu::findGpu(); }

std::unique_ptr<Device> createCudaDevice(const format::ProgramT &program,
                                         Communicator &communicator, const CudaOptions &options) {
  return std::make_unique<gpu::CudaDevice>(program, communicator, options);
}

} // namespace dtc::runtime

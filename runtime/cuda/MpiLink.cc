#include "runtime/cpu/Transport.h"
#include "runtime/cuda/Link.h"
#include "runtime/format/Sizes.h"
#include "runtime/format/Stages.h"

namespace dtc::runtime::gpu {
namespace {

/// What an operation reads is copied to the same offsets of a second arena on the host, and what it
/// writes is copied back at its wait.
class MpiLink final : public Link {
public:
  MpiLink(Gpu &gpu, const format::ProgramT &program, Communicator &communicator)
      : gpu(gpu), communicator(communicator), mesh(program.mesh),
        mirror(format::stageOf(program, communicator.rank()).arena_bytes,
               "the host's copy of values that travel"),
        transport(communicator, mesh, mirror) {}

  void start(const format::AllReduceT &allReduce, const format::Slot &slot) override {
    const Range values = {allReduce.offset, format::resolve(allReduce.count, slot) *
                                                format::byteWidth(allReduce.type)};
    fetch(values);
    if (allReduce.nonzeros >= 0)
      fetch({static_cast<std::uint64_t>(allReduce.nonzeros), sizeof(std::int64_t)});
    results[allReduce.ticket] = {values};
    transport.start(allReduce, slot);
  }

  void start(const format::CollectiveT &collective, const format::Slot &slot) override {
    const bool gathers = collective.kind == format::CollectiveKind::AllGather;
    for (const format::Segment &segment : collective.segments) {
      const Range piece = {segment.piece(), format::resolve(segment.runs(), slot) *
                                                segment.run_length() *
                                                format::byteWidth(collective.type)};
      const Range whole = {segment.whole(), piece.bytes * format::sizeOf(mesh, collective.axis)};
      fetch(gathers ? piece : whole);
      results[collective.ticket].push_back(gathers ? whole : piece);
    }
    transport.start(collective, slot);
  }

  void start(const format::ExchangeT &exchange, std::span<const format::Slot> slots) override {
    // Earlier commands may still use the place of a message that is to come.
    gpu.streams.order(gpu.streams.compute, gpu.streams.copy);
    for (const format::Transfer &transfer : exchange.transfers) {
      const format::Slot slot = transfer.slot() < 0 ? format::Slot() : slots[transfer.slot()];
      if (transfer.slot() >= 0 && slot.rows == 0)
        continue;
      const Range message = {transfer.offset(),
                             static_cast<std::uint64_t>(format::resolve(transfer.bytes(), slot))};
      if (transfer.send())
        fetch(message);
      else
        results[exchange.ticket].push_back(message);
    }
    transport.start(exchange, slots);
  }

  void wait(int ticket) override {
    communicator.wait(ticket);
    if (const auto entry = results.extract(ticket))
      for (const Range &range : entry.mapped())
        gpu.staging.upload(gpu.memory.at(range.offset), mirrored(range));
  }

private:
  struct Range {
    std::uint64_t offset = 0;
    std::uint64_t bytes = 0;
  };

  std::span<std::byte> mirrored(const Range &range) const {
    return {mirror.at<std::byte>(range.offset), range.bytes};
  }

  void fetch(const Range &range) {
    gpu.staging.download(gpu.memory.at(range.offset), mirrored(range));
  }

  Gpu &gpu;
  Communicator &communicator;
  format::Mesh mesh;
  Pages mirror;
  Transport transport;
  /// By ticket.
  std::map<int, std::vector<Range>> results;
};

} // namespace

std::unique_ptr<Link> createMpiLink(Gpu &gpu, const format::ProgramT &program,
                                    Communicator &communicator) {
  return std::make_unique<MpiLink>(gpu, program, communicator);
}

} // namespace dtc::runtime::gpu

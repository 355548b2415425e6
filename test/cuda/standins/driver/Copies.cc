// Copies and memsets. Those without Async run on stream 0, so they are not here.
#include "test/cuda/standins/driver/Driver.h"

#include <cstring>

using namespace dtc::standin;

namespace {

enum class Side : std::uint8_t { Host, Device, Either };

/// One end of a copy: rows that are `pitch` bytes apart.
struct Rows {
  Side side = Side::Either;
  Address start = 0;
  std::uint64_t pitch = 0;

  Range row(std::uint64_t index, std::uint64_t width) const {
    return {start + index * pitch, width};
  }
  Range span(std::uint64_t width, std::uint64_t height) const {
    return {start, (height - 1) * pitch + width};
  }
};

/// Returns the range if it is pinned, and else nothing.
Range checkEnd(const Memory &memory, Side side, Range range, std::string_view what) {
  if (side == Side::Host) {
    const Allocation *first = memory.find({range.begin, 1});
    require(first && first->isOnHost(), "pinned-copy", {what, " is not pinned host memory"});
  } else if (side == Side::Device) {
    memory.requireMapped(range, what);
  }
  return memory.get(range, what).isOnHost() ? range : Range();
}

CUresult copy(const char *name, Rows target, Rows source, std::uint64_t width, std::uint64_t height,
              CUstream stream) {
  return withContext(name, [&](Context &context) {
    context.stream(stream);
    if (width == 0 || height == 0)
      return;
    Memory &memory = context.memory;
    const auto run = [=, &memory](Footprint &footprint) {
      for (std::uint64_t i = 0; i < height; ++i) {
        footprint.read.add(source.row(i, width));
        footprint.written.add(target.row(i, width));
        std::memmove(memory.bytesAt(target.row(i, width)), memory.bytesAt(source.row(i, width)),
                     width);
      }
      require(!footprint.read.firstShared(footprint.written), "overlap",
              {"its source overlaps its target"});
      return true;
    };
    const Range from = checkEnd(memory, source.side, source.span(width, height), "the source");
    const Range to = checkEnd(memory, target.side, target.span(width, height), "the target");
    // The host may use what lies between rows, so only a dense end is watched whole.
    const auto watched = [&](Range range, Rows rows) {
      return range.bytes && rows.pitch > width ? rows.row(0, width) : range;
    };
    context.submit(stream,
                   {Operation::Kind::Copy, name, run, watched(from, source), watched(to, target)});
  });
}

Rows rowsOf(CUmemorytype type, const void *host, CUdeviceptr device, size_t x, size_t y,
            size_t pitch, size_t width) {
  require(type != CU_MEMORYTYPE_ARRAY, "not-simulated", {"arrays"});
  require(x + width <= pitch && pitch <= INT32_MAX, "arguments",
          {"a pitch of ", pitch, " is less than a row, or is 2 GiB or more"});
  const std::uint64_t offset = y * pitch + x;
  if (type == CU_MEMORYTYPE_HOST)
    return {Side::Host, addressOf(host) + offset, pitch};
  return {type == CU_MEMORYTYPE_DEVICE ? Side::Device : Side::Either, device + offset, pitch};
}

CUresult fill(const char *name, Address start, std::uint32_t value, std::uint64_t width,
              std::uint64_t count, CUstream stream) {
  return withContext(name, [&](Context &context) {
    const Range range{start, width * count};
    require(start % width == 0, "alignment", {"the address is not a multiple of ", width});
    context.memory.requireMapped(range, "the target");
    const auto run = [=, &context](Footprint &footprint) {
      std::byte *bytes = context.memory.bytesAt(range);
      if (value == 0)
        std::fill_n(bytes, range.bytes, std::byte{0});
      else
        for (std::uint64_t i = 0; i < range.bytes; ++i)
          bytes[i] = static_cast<std::byte>(value >> (8 * (i & (width - 1))));
      footprint.written.add(range);
      return true;
    };
    context.submit(stream, {Operation::Kind::Fill, name, run});
  });
}

} // namespace

CUresult cuMemcpyAsync(CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream stream) {
  return copy(__func__, {Side::Either, target}, {Side::Either, source}, bytes, 1, stream);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr target, const void *source, size_t bytes, CUstream stream) {
  return copy(__func__, {Side::Device, target}, {Side::Host, addressOf(source)}, bytes, 1, stream);
}

CUresult cuMemcpyDtoHAsync(void *target, CUdeviceptr source, size_t bytes, CUstream stream) {
  return copy(__func__, {Side::Host, addressOf(target)}, {Side::Device, source}, bytes, 1, stream);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream stream) {
  return copy(__func__, {Side::Device, target}, {Side::Device, source}, bytes, 1, stream);
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *c, CUstream stream) {
  const Activity activity(__func__);
  return copy(__func__,
              rowsOf(c->dstMemoryType, c->dstHost, c->dstDevice, c->dstXInBytes, c->dstY,
                     c->dstPitch, c->WidthInBytes),
              rowsOf(c->srcMemoryType, c->srcHost, c->srcDevice, c->srcXInBytes, c->srcY,
                     c->srcPitch, c->WidthInBytes),
              c->WidthInBytes, c->Height, stream);
}

CUresult cuMemsetD8Async(CUdeviceptr start, unsigned char value, size_t count, CUstream stream) {
  return fill(__func__, start, value, 1, count, stream);
}

CUresult cuMemsetD16Async(CUdeviceptr start, unsigned short value, size_t count, CUstream stream) {
  return fill(__func__, start, value, 2, count, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr start, unsigned value, size_t count, CUstream stream) {
  return fill(__func__, start, value, 4, count, stream);
}

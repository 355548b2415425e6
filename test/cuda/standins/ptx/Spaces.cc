#include "test/cuda/standins/ptx/Spaces.h"

#include "test/cuda/standins/core/Poison.h"

#include <cstring>
#include <deque>

namespace dtc::standin::ptx {
namespace {

// Marks on a writer's stamp.
constexpr Stamp kAtomic = 1U << 31;
constexpr Stamp kInFlight = 1U << 30;

constexpr const char *kSpaceNames[] = {"generic", "global", "shared", "local", "parameter"};

bool isRead(Access access) { return access <= Access::ReadOnly; }

Space spaceOfGeneric(Address address) {
  for (const Space space : {Space::Shared, Space::Local, Space::Param})
    if (address >> 32 == genericBase(space) >> 32)
      return space;
  return Space::Global;
}

} // namespace

Spaces::Spaces(const Launch &launch, Memory &memory)
    : ordering((volume(launch.block) + kWarpSize - 1) / kWarpSize), memory(memory),
      refusesRacyReads(launch.refusesRacyReads), arguments(launch.arguments),
      localBytes((launch.kernel->localBytes + 15) / 16 * 16),
      local(localBytes * volume(launch.block)), windows(1) {
  std::size_t used = 0;
  const auto addWindow = [&](Range range) {
    windows.emplace_back(range, used);
    used += (range.bytes + 15) / 16 * 16;
  };
  addWindow({kDynamicShared, launch.dynamicBytes});
  for (const Range variable : launch.kernel->sharedVariables)
    addWindow(variable);
  shared.resize(used);
  sharedCells.resize(used);
  poison(spoiled);
}

void Spaces::startBlock() {
  ordering.startBlock();
  poison(local);
  poison(shared);
  std::fill(sharedCells.begin(), sharedCells.end(), Cell());
}

std::byte *Spaces::access(const Warp &warp, unsigned lane, Space space, Range range, Access access,
                          const void *value) {
  if (space == Space::Generic) {
    space = spaceOfGeneric(range.begin);
    range.begin -= genericBase(space);
  }
  const Request request{warp, lane, space, range, access};
  const Place place = locate(request);
  if (range.begin & (range.bytes - 1))
    fail(request, "alignment", {"which is not aligned to that width"});
  if (!place.cells)
    return place.data;

  bool isSpoiled = false;
  // Neighbouring bytes nearly always have one history.
  for (std::uint64_t i = 0; i < range.bytes;) {
    const Cell before = place.cells[i];
    const bool changesNothing = before.writer && value && space == Space::Global &&
                                std::memcmp(value, place.data, range.bytes) == 0;
    const Cell after = update(request, before, changesNothing, isSpoiled);
    do
      place.cells[i++] = after;
    while (i < range.bytes && place.cells[i] == before);
  }
  return isSpoiled ? spoiled.data() : place.data;
}

[[gnu::always_inline]] inline Spaces::Place Spaces::locate(const Request &request) {
  const Range range = request.range;
  if (request.space == Space::Global)
    return locateGlobal(request);
  if (request.space == Space::Shared)
    return locateShared(request);
  const bool isLocal = request.space == Space::Local;
  if (!Range{0, isLocal ? localBytes : arguments.size()}.contains(range))
    fail(request, "bounds", {"which is outside what the kernel declares"});
  if (isLocal)
    return {&local[(request.warp.index * kWarpSize + request.lane) * localBytes + range.begin]};
  if (!isRead(request.access))
    fail(request, "address-space", {"which is constant"});
  return {&arguments[range.begin]};
}

inline Spaces::Place Spaces::locateShared(const Request &request) {
  // Shared addresses may be held in 32-bit registers.
  const Range range{zeroExtend(request.range.begin, 32), request.range.bytes};
  const std::uint64_t number = range.begin >> kSharedWindowBits;
  if (number >= windows.size() || !windows[number].first.contains(range))
    fail(request, "bounds", {"which is outside every shared variable"});
  const std::size_t offset = windows[number].second + (range.begin - windows[number].first.begin);
  return {&shared[offset], &sharedCells[offset]};
}

inline Spaces::Place Spaces::locateGlobal(const Request &request) {
  const Address address = request.range.begin;
  CachedPage &cached = cache[(address / kPageBytes * 0x9e3779b97f4a7c15) >> 56];
  if (!cached.range.contains(request.range))
    cachePage(request, cached);
  return {cached.data + (address - cached.range.begin), cached.cells + address % kPageBytes};
}

[[gnu::noinline]] void Spaces::cachePage(const Request &request, CachedPage &cached) {
  const Allocation *allocation = memory.find(request.range);
  if (spaceOfGeneric(request.range.begin) != Space::Global || (allocation && !allocation->isMapped))
    fail(request, "address-space", {"which is not in that space"});
  if (!allocation)
    fail(request, "bounds", {"which is outside every allocation"});
  const Address start = request.range.begin / kPageBytes * kPageBytes;
  const Address begin = std::max(start, allocation->range.begin);
  cached.range = {begin, std::min(start + kPageBytes, allocation->range.end()) - begin};
  cached.data = memory.bytesAt(cached.range);
  // Kept between launches: fresh memory costs more than a small kernel does.
  static auto &pool = *new std::deque<Page>;
  Page *&page = pages[start];
  if (!page) {
    page = pages.size() > pool.size() ? &pool.emplace_back() : &pool[pages.size() - 1];
    page->fill({});
  }
  cached.cells = page->data();
}

[[gnu::always_inline]] inline Spaces::Cell
Spaces::update(const Request &request, Cell cell, bool changesNothing, bool &isSpoiled) const {
  const auto distanceOf = [&](Stamp stamp) {
    return ordering.distance(stamp, request.warp.index, request.lane);
  };
  const Stamp self = ordering.stamp(request.warp.index, request.lane);
  const Stamp writer = cell.writer & ~(kAtomic | kInFlight);
  const Access access = request.access;
  if (access == Access::Land)
    return {.writer = self};

  const bool toleratesReads = request.space == Space::Global && !refusesRacyReads;
  if (writer) {
    if (cell.writer & kInFlight)
      fail(request, "async-copy",
           {"before thread ", ordering.threadOf(writer), " has waited for its cp.async to there"});
    if (distanceOf(writer) != Distance::Ordered) {
      isSpoiled |= isRead(access) && toleratesReads;
      if (isSpoiled || changesNothing || (access == Access::Atomic && cell.writer & kAtomic))
        return cell;
      failRace(request, writer, "wrote");
    }
    if (access == Access::ReadOnly)
      fail(request, "global-race", {"with ld.global.nc, after the kernel wrote there"});
  }

  if (isRead(access)) {
    const Distance last = distanceOf(cell.reader);
    if (last != Distance::Ordered && last >= distanceOf(cell.otherReader))
      cell.otherReader = cell.reader;
    cell.reader = self;
    return cell;
  }
  for (const Stamp reader : {cell.reader, cell.otherReader})
    if (!toleratesReads && distanceOf(reader) != Distance::Ordered)
      failRace(request, reader, "read");
  return {self | (access == Access::Atomic ? kAtomic : access == Access::Depart ? kInFlight : 0)};
}

void Spaces::failRace(const Request &request, Stamp other, const char *verb) const {
  const bool isFar =
      ordering.distance(other, request.warp.index, request.lane) == Distance::OtherBlock;
  fail(request, request.space == Space::Shared ? "shared-race" : "global-race",
       {"which thread ", ordering.threadOf(other), isFar ? " of another block " : " ", verb,
        isFar ? "" : " with no barrier between"});
}

void Spaces::fail(const Request &request, std::string_view rule, Pieces message) const {
  const Address address = request.range.begin;
  request.warp.fail(rule, request.lane,
                    {isRead(request.access) ? "it reads " : "it writes ", request.range.bytes, " ",
                     kSpaceNames[static_cast<int>(request.space)], " bytes at ",
                     request.space == Space::Global ? memory.describe(address) : hex(address), ", ",
                     join(message)});
}

void Spaces::report(Footprint &footprint) const {
  const auto useOf = [&](const Cell &cell) {
    return cell.writer ? &footprint.written : cell.reader ? &footprint.read : nullptr;
  };
  for (const auto &[start, page] : pages) {
    const Page &cells = *page;
    for (std::uint64_t i = 0, end = 0; i < kPageBytes; i = end) {
      Ranges *use = useOf(cells[i]);
      while (end < kPageBytes && useOf(cells[end]) == use)
        ++end;
      if (use)
        use->add({start + i, end - i});
    }
  }
}

} // namespace dtc::standin::ptx

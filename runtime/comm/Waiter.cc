#include "runtime/comm/Waiter.h"

#include "dtc/Error.h"
#include "runtime/comm/RollCall.h"
#include "runtime/comm/World.h"

#include <algorithm>
#include <array>
#include <format>
#include <string>
#include <utility>

namespace dtc::runtime {
namespace {

using namespace std::chrono_literals;

constexpr auto kTimeToBeEnded = 10s;
constexpr std::size_t kMaxRanksNamed = 8;

/// Writes "for rank 1 in an all-reduce along the data axis" and a null, allocating nothing.
void describe(const Stall &stall, std::span<char> text) {
  char *end = text.data();
  const auto room = [&] { return &text.back() - end; };
  if (stall.peer)
    end = std::format_to_n(end, room(), "for rank {} ", *stall.peer).out;
  end = std::format_to_n(end, room(), "in {}", stall.operation).out;
  if (stall.group != nullptr)
    end = std::format_to_n(end, room(), " {}", stall.group->description).out;
  *end = '\0';
}

std::string whileWaiting(std::string_view event, const Stall &stall) {
  std::array<char, kStallNoteBytes> awaited = {};
  describe(stall, awaited);
  return std::format("{}, while this rank was waiting {}", event, awaited.data());
}

std::string blame(const std::vector<int> &silent) {
  if (silent.empty())
    return "every rank still answers";
  std::string names;
  for (const int rank : std::span(silent).first(std::min(silent.size(), kMaxRanksNamed)))
    names += std::format("{}rank {}", names.empty() ? "" : ", ", rank);
  if (silent.size() > kMaxRanksNamed)
    names += std::format(" and {} more", silent.size() - kMaxRanksNamed);
  return "no answer from " + names;
}

} // namespace

void Waiter::fail(std::string_view cause) {
  if (!std::exchange(isFailed, true))
    announceFailure(world, communicator.rank(), communicator.size(), cause);
}

void Waiter::nap(const Stall &stall) {
  if (const std::optional<std::string> failure = findAnnouncedFailure(world)) {
    isFailed = true;
    throw Error(whileWaiting(*failure, stall));
  }
  const Clock::time_point now = Clock::now();
  if (lastNap)
    stalled += std::min<Clock::duration>(now - *lastNap, kLongestNap);
  lastNap = now;
  if (!options.stallNote.empty())
    describe(stall, options.stallNote);
  if (stalled >= options.timeout || isRollCalled(world))
    giveUp(stall);
  std::this_thread::sleep_for(50us);
}

void Waiter::endStall() {
  if (!std::exchange(lastNap, std::nullopt))
    return;
  stalled = {};
  if (!options.stallNote.empty())
    options.stallNote.front() = '\0';
}

void Waiter::giveUp(const Stall &stall) {
  isFailed = true;
  const std::vector<int> silent = findSilentRanks(world, communicator.rank(), communicator.size());
  if (!silent.empty())
    noteLostRank();
  const std::string message = whileWaiting(
      std::format("timed out after {} s: {}", options.timeout.count(), blame(silent)), stall);
  // A rank that comes late finds that all the others have answered.
  const bool isLate = silent.empty() && stalled < options.timeout;
  if (options.onTimeout) {
    // The launcher wakes a stopped rank only to end it.
    if (isLate)
      std::this_thread::sleep_for(kTimeToBeEnded);
    options.onTimeout(message);
  }
  throw Error(isLate
                  ? std::format("another rank has timed out, after {} s", options.timeout.count())
                  : message);
}

} // namespace dtc::runtime

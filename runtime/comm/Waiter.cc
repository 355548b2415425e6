#include "runtime/comm/Waiter.h"

#include "runtime/comm/RollCall.h"

#include <algorithm>
#include <array>
#include <format>
#include <iostream>
#include <string>
#include <utility>

namespace dtc::runtime {
namespace {

using namespace std::chrono_literals;

/// A longer gap between naps means that the whole job was suspended, which is no rank's fault.
constexpr auto kLongestNap = 500ms;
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

void Waiter::nap(const Stall &stall) {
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

/// It does not throw, since the messages under way point into the callers' memory.
void Waiter::giveUp(const Stall &stall) const {
  std::array<char, kStallNoteBytes> awaited = {};
  describe(stall, awaited);
  const std::vector<int> silent = findSilentRanks(world, communicator.rank(), communicator.size());
  // The launcher wakes a stopped rank to end it, which then finds that all the others have
  // answered.
  if (silent.empty() && stalled < options.timeout)
    std::this_thread::sleep_for(kTimeToBeEnded);
  const std::string message =
      std::format("timed out after {} s: {}, while this rank was waiting {}",
                  options.timeout.count(), blame(silent), awaited.data());
  if (options.onTimeout)
    options.onTimeout(message);
  else
    std::cerr << std::format("error: rank {}: {}\n", communicator.rank(), message);
  communicator.abort(1);
}

} // namespace dtc::runtime

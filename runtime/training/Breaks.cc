#include "runtime/training/Breaks.h"

#include "runtime/comm/Communicator.h"

#include <algorithm>
#include <utility>

namespace dtc::runtime {
namespace {

constexpr std::chrono::duration<double> kAgreementPeriod{0.01};
/// It travels as a byte.
constexpr int kMaxStride = 255;

} // namespace

Breaks::Breaks(Communicator &communicator, double saveMinutes, std::function<bool()> isStopWanted)
    : communicator(communicator), savePeriod(saveMinutes), isStopWanted(std::move(isStopWanted)) {}

Break Breaks::afterStep() {
  if (communicator.size() == 1)
    return wantedHere();
  return --countdown > 0 ? Break::None : agree();
}

Break Breaks::wantedHere() const {
  if (isStopWanted && isStopWanted())
    return Break::Stop;
  const bool isDue = savePeriod.count() > 0 && Clock::now() - lastSave >= savePeriod;
  return isDue ? Break::Save : Break::None;
}

Break Breaks::agree() {
  const auto own = static_cast<std::byte>(wantedHere());
  std::byte strongest{};
  for (const std::vector<std::byte> &wanted : communicator.gather({&own, 1}))
    strongest = std::max(strongest, wanted.front());
  const Clock::time_point now = Clock::now();
  const double fitting = stride * (kAgreementPeriod / (now - std::exchange(lastAgreement, now)));
  const auto next =
      static_cast<int>(std::clamp<double>(fitting, 1, std::min(2 * stride, kMaxStride)));

  std::vector<std::byte> decision = {strongest, static_cast<std::byte>(next)};
  communicator.broadcast(decision);
  countdown = stride = static_cast<int>(decision[1]);
  return static_cast<Break>(decision[0]);
}

} // namespace dtc::runtime

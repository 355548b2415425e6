#include "runtime/training/Progress.h"

#include <cmath>
#include <format>

namespace dtc::runtime {
namespace {

constexpr std::chrono::milliseconds kTerminalInterval{250};
constexpr std::chrono::seconds kLogInterval{10};
constexpr std::string_view kEraseLine = "\r\x1b[K";

double toSeconds(Progress::Clock::duration duration) {
  return std::chrono::duration<double>(duration).count();
}

} // namespace

std::string formatDuration(double seconds) {
  if (seconds < 10)
    return std::format("{:.1f}s", seconds);
  const long long whole = std::llround(std::fmin(seconds, 1e15));
  if (whole < 60)
    return std::format("{}s", whole);
  if (whole < 3600)
    return std::format("{}m{:02}s", whole / 60, whole % 60);
  return std::format("{}h{:02}m", whole / 3600, whole / 60 % 60);
}

Progress::Progress(std::ostream &stream, bool isTerminal, std::int64_t firstStep,
                   std::int64_t steps, std::string unit, Clock::time_point start)
    : stream(stream), isTerminal(isTerminal), firstStep(firstStep), steps(steps),
      unit(std::move(unit)), window{.start = start} {}

Progress::~Progress() {
  if (isLineOpen)
    stream << '\n' << std::flush;
}

void Progress::update(std::int64_t step, float loss, double units, Clock::time_point now) {
  // Loss scaling goes on past a loss that is not finite, which must not hide the others.
  if (std::isfinite(loss)) {
    ++window.steps;
    window.loss += loss;
  }
  window.units += units;
  if (step == firstStep)
    firstStepEnd = now;

  const bool stays = step == firstStep || step == steps;
  if (!stays && now - window.start < (isTerminal ? kTerminalInterval : kLogInterval))
    return;
  // The last line gives the last step's own loss, since a short run has only one window.
  const double shown =
      step == steps || window.steps == 0 ? loss : window.loss / static_cast<double>(window.steps);
  if (stays || !isTerminal) {
    note(describe(step, shown, now));
  } else {
    stream << std::format("{}{}", kEraseLine, describe(step, shown, now)) << std::flush;
    isLineOpen = true;
  }
  window = {.start = now};
}

void Progress::note(std::string_view text) {
  stream << std::format("{}{}\n", isLineOpen ? kEraseLine : "", text) << std::flush;
  isLineOpen = false;
}

std::string Progress::describe(std::int64_t step, double loss, Clock::time_point now) const {
  std::string line = std::format("step {}/{}  loss {:.5g}  {:.0f} {}/s", step, steps, loss,
                                 window.units / toSeconds(now - window.start), unit);
  if (step == steps)
    return line;
  const double perStep =
      step == firstStep ? toSeconds(now - window.start)
                        : toSeconds(now - firstStepEnd) / static_cast<double>(step - firstStep);
  return std::format("{}  {} left", line,
                     formatDuration(perStep * static_cast<double>(steps - step)));
}

} // namespace dtc::runtime

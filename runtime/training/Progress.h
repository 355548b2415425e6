#pragma once

#include <chrono>
#include <cstdint>
#include <ostream>
#include <string>

namespace dtc::runtime {

/// Such as "42s", "3m05s" or "2h07m".
std::string formatDuration(double seconds);

/// The progress line: rewritten in place on a terminal, and an occasional new line elsewhere.
class Progress {
public:
  using Clock = std::chrono::steady_clock;

  /// `unit` is what the rate counts, such as "tokens".
  Progress(std::ostream &stream, bool isTerminal, std::int64_t firstStep, std::int64_t steps,
           std::string unit, Clock::time_point start);
  Progress(const Progress &) = delete;
  Progress &operator=(const Progress &) = delete;
  ~Progress();

  /// Records a step that took in `units`. Cheap, unless it is time to print.
  void update(std::int64_t step, float loss, double units, Clock::time_point now);
  /// Prints a line that stays.
  void note(std::string_view text);

private:
  std::string describe(std::int64_t step, double loss, Clock::time_point now) const;

  /// The steps since the line was last printed. Their means are steadier than one step's figures.
  struct Window {
    Clock::time_point start;
    std::int64_t steps = 0;
    double loss = 0;
    double units = 0;
  };

  std::ostream &stream;
  bool isTerminal;
  std::int64_t firstStep;
  std::int64_t steps;
  std::string unit;
  Window window;
  /// The first step pays for page faults, so the time left is judged from the later ones.
  Clock::time_point firstStepEnd;
  bool isLineOpen = false;
};

} // namespace dtc::runtime

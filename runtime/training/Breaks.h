#pragma once

#include <chrono>
#include <cstdint>
#include <functional>

namespace dtc::runtime {

class Communicator;

/// What clocks and signals ask for between two steps.
enum class Break : std::uint8_t { None, Save, Stop };

/// Makes all ranks take the same break after the same step, though their clocks differ and a signal
/// may reach only one. Fast steps are not held up by asking each time: the ranks then agree about a
/// hundred times a second.
class Breaks {
public:
  /// `saveMinutes` may be 0 for never, and `isStopWanted` empty.
  Breaks(Communicator &communicator, double saveMinutes, std::function<bool()> isStopWanted);

  /// All ranks call it after each step.
  Break afterStep();
  /// Starts the time to the next save anew.
  void noteSave() { lastSave = Clock::now(); }

private:
  using Clock = std::chrono::steady_clock;

  Break wantedHere() const;
  Break agree();

  Communicator &communicator;
  std::chrono::duration<double, std::chrono::minutes::period> savePeriod;
  std::function<bool()> isStopWanted;
  Clock::time_point lastSave = Clock::now();
  Clock::time_point lastAgreement = Clock::now();
  /// The steps from one agreement to the next, and those that are left of them.
  int stride = 1;
  int countdown = 1;
};

} // namespace dtc::runtime

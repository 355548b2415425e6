#pragma once

#include "runtime/comm/Communicator.h"

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace dtc::runtime {

/// A call that all ranks make together.
enum class Call : std::uint8_t { Start, Step, Evaluate, Finish, Read, Write, Save, Resume };

/// What a rank's arguments come to, for the others to compare with their own.
struct Arguments {
  std::uint64_t digest = 0;
  std::int64_t rows = 0;
  bool isSplit = false;
};

/// Keeps ranks in step whose calls come from code that is not dtc's. Whatever goes wrong on one
/// becomes an exception on all, and none waits for a rank that has gone another way.
class Lockstep {
public:
  Lockstep(int ranks, std::chrono::duration<double> timeout);

  Communicator &communicator() const { return *ranks; }

  /// Begins a call, and returns what `check` gave on each rank. Throws InputError on all of them if
  /// `check` does on any, or if they are in different calls.
  std::vector<Arguments> meet(Call call, const std::function<Arguments()> &check);
  /// For work that may fail on this rank alone, which then fails the others.
  void run(const std::function<void()> &work);
  /// For work that throws Error on all ranks or on none, which leaves them in step.
  void runAgreed(const std::function<void()> &work);

private:
  std::unique_ptr<Communicator> ranks;
  /// The last exception's message.
  std::string failure;
};

} // namespace dtc::runtime

#pragma once

#include <nanobind/nanobind.h>

namespace dtc::python {

/// Holds up the interpreter's exit while it lives. Once that has begun, it raises SystemExit in any
/// other thread. A daemon thread that asked for the GIL after the shutdown, with dtc's frames on
/// its stack, would abort the process.
class ExitDelay {
public:
  ExitDelay();
  ExitDelay(const ExitDelay &) = delete;
  ExitDelay &operator=(const ExitDelay &) = delete;
  ~ExitDelay();

  /// Call it once, when the module is imported.
  static void install();
};

/// Lets other Python threads run while it lives.
class WithoutGil {
  ExitDelay delay;
  nanobind::gil_scoped_release released;
};

} // namespace dtc::python

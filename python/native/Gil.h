#pragma once

#include <nanobind/nanobind.h>

namespace dtc::python {

/// Lets other Python threads run while it lives.
///
/// A daemon thread that came back to an interpreter that had shut down would abort the process. So
/// the interpreter's exit waits for these to end, and a later one raises SystemExit in its thread.
class WithoutGil {
public:
  WithoutGil();
  WithoutGil(const WithoutGil &) = delete;
  WithoutGil &operator=(const WithoutGil &) = delete;
  ~WithoutGil();

  /// Call it once, when the module is imported.
  static void holdUpExit();

private:
  PyThreadState *thread = nullptr;
};

} // namespace dtc::python

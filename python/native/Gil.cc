#include "python/native/Gil.h"

#include <chrono>
#include <optional>
#include <thread>

namespace nb = nanobind;

namespace dtc::python {
namespace {

// The GIL guards both.
int running = 0;
std::optional<std::thread::id> exitingThread;

void awaitRunningCalls() {
  exitingThread = std::this_thread::get_id();
  while (running > 0) {
    const nb::gil_scoped_release released;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

} // namespace

ExitDelay::ExitDelay() {
  if (exitingThread && exitingThread != std::this_thread::get_id()) {
    PyErr_SetNone(PyExc_SystemExit);
    throw nb::python_error();
  }
  ++running;
}

ExitDelay::~ExitDelay() { --running; }

void ExitDelay::install() {
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(awaitRunningCalls));
  // A forked child has none of the other threads.
  nb::module_::import_("os").attr("register_at_fork")(nb::arg("after_in_child") =
                                                          nb::cpp_function([] { running = 0; }));
}

} // namespace dtc::python

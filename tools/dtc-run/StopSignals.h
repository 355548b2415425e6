// The signals that ask a job to finish its step, save and stop.
#pragma once

#include <array>
#include <csignal>

namespace dtc::cli {

inline constexpr std::array kStopSignals = {SIGINT, SIGTERM, SIGUSR1, SIGHUP};

/// From now on they are only noted, except that a second SIGINT ends the process. Ignored ones stay
/// so.
void noteStopSignals();
bool hasStopSignalCome();

} // namespace dtc::cli

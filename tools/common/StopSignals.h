// The signals that ask a job to finish its step, save and stop. Ignored ones stay so.
#pragma once

#include <array>
#include <csignal>

namespace dtc::cli {

inline constexpr std::array kStopSignals = {SIGINT, SIGTERM, SIGUSR1, SIGHUP};

/// From now on they end the process with kStoppedEarly: before training there is nothing to save.
void exitOnStopSignals();
/// Makes them wait, also across exec, for either of the calls beside this one.
void holdStopSignals();
/// From now on they are only noted, except that a second SIGINT ends the process.
void noteStopSignals();
bool hasStopSignalCome();

} // namespace dtc::cli

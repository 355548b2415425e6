// A limit on calls that block inside MPI, where dtc cannot poll: its start and its end.
#pragma once

#include <chrono>
#include <string>

namespace dtc::cli {

/// Unless cleared in time, prints `message` as an error and ends this process, whereupon the
/// launcher ends the other ranks. It replaces an earlier deadline.
void setDeadline(std::chrono::duration<double> limit, const std::string &message);
void clearDeadline();

} // namespace dtc::cli

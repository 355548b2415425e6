// Work that may fail on some ranks only. If it throws Error on any, all ranks throw the first
// one's, and so can go on together. The work itself must not communicate.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace dtc::runtime {

class Communicator;

/// Rank 0 gets each rank's result, and the others get none.
std::vector<std::string> gatherFromRanks(Communicator &communicator,
                                         const std::function<std::string()> &work);
void onEveryRank(Communicator &communicator, const std::function<void()> &work);
/// Every rank gets the result.
std::string onFirstRank(Communicator &communicator, const std::function<std::string()> &work);

} // namespace dtc::runtime

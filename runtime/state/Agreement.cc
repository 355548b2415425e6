#include "runtime/state/Agreement.h"

#include "dtc/Error.h"
#include "runtime/comm/Communicator.h"

namespace dtc::runtime {
namespace {

/// An outcome is one of these letters, and then the result or the message.
constexpr char kDone = 'D';
constexpr char kFailed = 'F';
constexpr char kBadInput = 'I';

std::string attempt(const std::function<std::string()> &work) {
  try {
    return kDone + work();
  } catch (const InputError &error) {
    return kBadInput + std::string(error.what());
  } catch (const Error &error) {
    return kFailed + std::string(error.what());
  }
}

std::string toText(const std::vector<std::byte> &bytes) {
  return {reinterpret_cast<const char *>(bytes.data()), bytes.size()};
}

/// Returns or throws rank 0's outcome.
std::string settle(Communicator &communicator, const std::string &outcome) {
  const auto own = std::as_bytes(std::span(outcome));
  std::vector<std::byte> bytes(own.begin(), own.end());
  communicator.broadcast(bytes);
  const std::string first = toText(bytes);
  if (first.front() == kBadInput)
    throw InputError(first.substr(1));
  if (first.front() == kFailed)
    throw Error(first.substr(1));
  return first.substr(1);
}

} // namespace

std::vector<std::string> gatherFromRanks(Communicator &communicator,
                                         const std::function<std::string()> &work) {
  const std::string own = attempt(work);
  std::string verdict(1, kDone);
  std::vector<std::string> results;
  for (const std::vector<std::byte> &bytes : communicator.gather(std::as_bytes(std::span(own)))) {
    const std::string outcome = toText(bytes);
    if (verdict.front() == kDone && outcome.front() != kDone)
      verdict = outcome;
    results.push_back(outcome.substr(1));
  }
  settle(communicator, verdict);
  return results;
}

void onEveryRank(Communicator &communicator, const std::function<void()> &work) {
  gatherFromRanks(communicator, [&] {
    work();
    return std::string();
  });
}

std::string onFirstRank(Communicator &communicator, const std::function<std::string()> &work) {
  return settle(communicator, communicator.rank() == 0 ? attempt(work) : "");
}

} // namespace dtc::runtime

#include "runtime/api/Lockstep.h"

#include "dtc/Error.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <format>

namespace dtc::runtime {
namespace {

/// One rank's word at the start of a call.
struct Opening {
  Arguments arguments;
  Call call = Call::Start;
  bool isRefused = false;
};

std::string_view describe(Call call) {
  constexpr std::array kDescriptions = {
      "starts a trainer", "takes a step",     "evaluates", "finishes",
      "reads a tensor",   "sets a parameter", "saves",     "resumes"};
  return kDescriptions.at(static_cast<std::size_t>(call));
}

std::unique_ptr<Communicator> joinRanks(int ranks, std::chrono::duration<double> timeout) {
  if (!(timeout.count() > 0))
    throw InputError(std::format("the timeout must be above 0 s, not {}", timeout.count()));
  if (ranks == 1)
    return createSoloCommunicator();
  if (!startedByLauncher())
    throw InputError(std::format("the program needs {0} ranks, but this process runs alone; start "
                                 "it with `mpiexec -n {0}`",
                                 ranks));
  return createMpiCommunicator({.timeout = timeout});
}

std::vector<Opening> exchange(Communicator &ranks, const Opening &own) {
  const std::vector<std::byte> bytes = ranks.allGather(std::as_bytes(std::span(&own, 1)));
  std::vector<Opening> all(ranks.size());
  std::memcpy(all.data(), bytes.data(), bytes.size());
  return all;
}

void checkSameCall(const std::vector<Opening> &all) {
  for (std::size_t rank = 1; rank < all.size(); ++rank)
    if (all[rank].call != all.front().call)
      throw InputError(std::format("all ranks must make the same calls, but rank 0 {} while rank "
                                   "{} {}",
                                   describe(all.front().call), rank, describe(all[rank].call)));
}

/// Throws the first rank's refusal, if any has one.
void shareRefusal(Communicator &ranks, const std::vector<Opening> &all, const std::string &own) {
  const auto first = std::ranges::find_if(all, &Opening::isRefused);
  if (first == all.end())
    return;
  const auto rank = static_cast<int>(first - all.begin());
  const auto text = std::as_bytes(std::span(own));
  std::vector<std::byte> bytes(text.begin(), text.end());
  ranks.broadcast(bytes, rank);
  const std::string message(reinterpret_cast<const char *>(bytes.data()), bytes.size());
  throw InputError(std::ranges::all_of(all, &Opening::isRefused)
                       ? message
                       : std::format("rank {}: {}", rank, message));
}

} // namespace

Lockstep::Lockstep(int ranks, std::chrono::duration<double> timeout)
    : ranks(joinRanks(ranks, timeout)) {}

std::vector<Arguments> Lockstep::meet(Call call, const std::function<Arguments()> &check) {
  Opening own = {.call = call};
  std::string refusal;
  run([&] {
    try {
      own.arguments = check();
    } catch (const InputError &error) {
      own.isRefused = true;
      refusal = error.what();
    }
  });

  std::vector<Arguments> arguments;
  runAgreed([&] {
    const std::vector<Opening> all = exchange(*ranks, own);
    checkSameCall(all);
    shareRefusal(*ranks, all, refusal);
    for (const Opening &opening : all)
      arguments.push_back(opening.arguments);
  });
  return arguments;
}

void Lockstep::run(const std::function<void()> &work) {
  runAgreed([&] {
    try {
      work();
    } catch (const Error &error) {
      ranks->fail(error.what());
      throw;
    }
  });
}

void Lockstep::runAgreed(const std::function<void()> &work) {
  if (ranks->hasFailed())
    throw Error("the trainer is out of use after an earlier failure: " + failure);
  try {
    work();
  } catch (const Error &error) {
    failure = error.what();
    throw;
  } catch (const std::exception &error) {
    failure = error.what();
    ranks->fail(failure);
    throw;
  }
}

} // namespace dtc::runtime

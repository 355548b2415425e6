#pragma once

#include "runtime/checkpoint/Manifest.h"

#include <future>
#include <optional>
#include <thread>

namespace dtc::runtime {

class Session;

/// Writes a run's checkpoints, and removes those that the job does not keep. All ranks make the
/// same calls.
///
/// Training waits only while the state is copied to the kernel's page cache, which takes none of
/// the rank's memory. A thread then syncs the file, and that of rank 0 gives the checkpoint its
/// name once every rank's is on disk.
class CheckpointWriter {
public:
  /// `latest` is the checkpoint that the run starts from, if any. `keep` overrides the job's count.
  CheckpointWriter(Session &session, std::filesystem::path runFolder, std::filesystem::path latest,
                   std::optional<std::int64_t> keep = std::nullopt);

  /// Waits for the checkpoint before, and begins the next. The state may change once this returns.
  void begin(std::int64_t step, const DataPosition &data);
  /// Waits for the checkpoint that was begun last, and returns its path, or else `latest`.
  const std::filesystem::path &finish();
  /// Throws Error, on this rank alone, if its thread has failed. Does not wait.
  void checkProgress();

private:
  void writeOrThrow(std::int64_t step, const DataPosition &data);
  [[noreturn]] void fail(std::string_view cause) const;

  Session &session;
  std::filesystem::path runFolder;
  std::filesystem::path latest;
  std::optional<std::int64_t> keep;
  std::filesystem::path underWay;
  std::shared_future<void> outcome;
  /// Last, so that it is joined before the rest is destroyed.
  std::jthread thread;
};

/// Removes what interrupted saves have left in a run's folder.
void removeDrafts(const std::filesystem::path &runFolder);

/// Moves aside a run's checkpoints of `step` and later, but for `spared`. Returns their new paths.
std::vector<std::filesystem::path> abandonFrom(std::int64_t step,
                                               const std::filesystem::path &runFolder,
                                               const std::filesystem::path &spared = {});

} // namespace dtc::runtime

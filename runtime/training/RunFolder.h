#pragma once

#include "runtime/io/File.h"

#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

namespace dtc::runtime {

/// The folder that a job writes to, held against other jobs for as long as this lives.
///
/// A folder becomes a run with its first line of metrics or its first checkpoint. A job that fails
/// before then leaves nothing that stands in the way of the next attempt, even if it is killed.
class RunFolder {
public:
  /// Throws InputError, and touches nothing, if another job has the folder, or if it holds a run
  /// and that is not to be resumed. An empty path asks for a new folder under runs/.
  RunFolder(const std::filesystem::path &requested, bool resumes);
  RunFolder(const RunFolder &) = delete;
  RunFolder &operator=(const RunFolder &) = delete;
  ~RunFolder();

  /// Throws as the constructor would for what the folder holds: a way to say so before slow work.
  static void checkUsable(const std::filesystem::path &folder, bool resumes);
  /// Makes a new folder under runs/.
  static std::filesystem::path createDefault();

  /// Makes the run that of this job, as of `step` and its checkpoint. Later metrics are dropped,
  /// and the checkpoints that will be replaced are moved aside. Returns where those are now.
  std::vector<std::filesystem::path> rewind(std::string_view jobYaml, std::int64_t step,
                                            const std::filesystem::path &checkpoint) const;

  const std::filesystem::path &path() const { return folder; }
  std::filesystem::path metricsPath() const;
  std::filesystem::path summaryPath() const;

private:
  std::filesystem::path folder;
  bool isNew = true;
  Descriptor lock;
};

} // namespace dtc::runtime

#pragma once

#include "runtime/io/File.h"

#include <filesystem>
#include <string_view>

namespace dtc::runtime {

/// The folder that a job writes to, held against other jobs for as long as this lives.
///
/// A folder becomes a run with its first line of metrics or its first checkpoint. A job that fails
/// before then leaves nothing that stands in the way of the next attempt, even if it is killed.
class RunFolder {
public:
  /// Throws InputError, and touches nothing, if the folder holds a run or another job has it. An
  /// empty path asks for a new folder under runs/.
  RunFolder(const std::filesystem::path &requested, std::string_view jobYaml);
  RunFolder(const RunFolder &) = delete;
  RunFolder &operator=(const RunFolder &) = delete;
  ~RunFolder();

  /// Throws InputError if the folder holds a run: a way to say so before slow work.
  static void checkUnused(const std::filesystem::path &folder);

  const std::filesystem::path &path() const { return folder; }
  std::filesystem::path metricsPath() const;
  std::filesystem::path summaryPath() const;

private:
  std::filesystem::path folder;
  bool isNew = true;
  Descriptor lock;
};

} // namespace dtc::runtime

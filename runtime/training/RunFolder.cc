#include "runtime/training/RunFolder.h"

#include "dtc/Error.h"
#include "runtime/checkpoint/Manifest.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <ctime>
#include <format>

namespace fs = std::filesystem;

namespace dtc::runtime {
namespace {

constexpr std::string_view kJobName = "job.yaml";
constexpr std::string_view kMetricsName = "metrics.jsonl";
constexpr std::string_view kSummaryName = "summary.json";

bool isPresent(const fs::path &path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

bool holdsRun(const fs::path &folder) {
  std::error_code ignored;
  return isPresent(folder / kSummaryName) || isPresent(folder / kCheckpointsFolder) ||
         (isPresent(folder / kMetricsName) && fs::file_size(folder / kMetricsName, ignored) != 0);
}

std::string localTimeStamp() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  ::localtime_r(&now, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%Y%m%d-%H%M%S", &parts)};
}

fs::path createDefaultFolder() {
  const fs::path parent = "runs";
  createFolder(parent);
  const std::string stamp = localTimeStamp();
  for (int attempt = 1;; ++attempt) {
    fs::path folder = parent / (attempt == 1 ? stamp : std::format("{}-{}", stamp, attempt));
    if (::mkdir(folder.c_str(), 0777) == 0)
      return folder;
    if (errno != EEXIST)
      throwSystemError(folder, "create the folder");
  }
}

} // namespace

void RunFolder::checkUnused(const fs::path &folder) {
  if (folder.empty())
    return;
  if (holdsRun(folder))
    throw InputError(std::format("{}: already holds a run. Choose another --out; --resume is not "
                                 "available yet",
                                 folder.string()));
  // A job creates its metrics file first, so a job.yaml without one is the user's own.
  if (isPresent(folder / kJobName) && !isPresent(folder / kMetricsName))
    throw InputError(std::format("{}: the run would overwrite this file. Choose another --out",
                                 (folder / kJobName).string()));
}

RunFolder::RunFolder(const fs::path &requested, std::string_view jobYaml) : folder(requested) {
  if (folder.empty()) {
    folder = createDefaultFolder();
  } else {
    checkUnused(folder);
    isNew = !isPresent(folder);
    createFolder(folder);
  }

  lock = Descriptor(::open(metricsPath().c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  if (!lock)
    throw InputError(std::format("{}: cannot create: {}", metricsPath().string(), describeErrno()));
  // Other failures mean a file system without locks, which is no reason not to train.
  if (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    throw InputError(std::format("{}: another job is running there. Choose another --out; --resume "
                                 "is not available yet",
                                 folder.string()));
  // Another job may have come and gone since the first look.
  checkUnused(folder);
  writeFileAtomically(folder / kJobName, jobYaml);
}

RunFolder::~RunFolder() {
  if (holdsRun(folder))
    return;
  std::error_code ignored;
  fs::remove(folder / kJobName, ignored);
  fs::remove(metricsPath(), ignored);
  if (isNew)
    fs::remove(folder, ignored);
}

fs::path RunFolder::metricsPath() const { return folder / kMetricsName; }

fs::path RunFolder::summaryPath() const { return folder / kSummaryName; }

} // namespace dtc::runtime

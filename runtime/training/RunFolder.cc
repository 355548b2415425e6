#include "runtime/training/RunFolder.h"

#include "dtc/Error.h"
#include "runtime/checkpoint/Checkpoint.h"
#include "runtime/checkpoint/CheckpointWriter.h"
#include "runtime/training/EventFile.h"
#include "runtime/training/MetricsLog.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <ctime>
#include <format>
#include <thread>

namespace fs = std::filesystem;

namespace dtc::runtime {
namespace {

constexpr std::string_view kJobName = "job.yaml";
constexpr std::string_view kMetricsName = "metrics.jsonl";
constexpr std::string_view kSummaryName = "summary.json";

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

/// The ranks of a job that was killed take a moment to go, so one that resumes it tries for a
/// while.
bool takeLock(const Descriptor &file, bool isPatient) {
  for (int attempts = isPatient ? 60 : 1;;) {
    // Other failures mean a file system without locks, which is no reason not to train.
    if (::flock(file.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
      return true;
    if (--attempts == 0)
      return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

} // namespace

fs::path RunFolder::createDefault() {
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

void RunFolder::checkUsable(const fs::path &folder, bool resumes) {
  if (folder.empty())
    return;
  if (!resumes && holdsRun(folder))
    throw InputError(std::format(
        "{}: already holds a run. Add --resume to go on with it, or choose another --out",
        folder.string()));
  // A job creates its metrics file first, so a job.yaml without one is the user's own.
  if (isPresent(folder / kJobName) && !isPresent(folder / kMetricsName) && !holdsRun(folder))
    throw InputError(std::format("{}: the run would overwrite this file. Choose another --out",
                                 (folder / kJobName).string()));
}

RunFolder::RunFolder(const fs::path &requested, bool resumes) : folder(requested) {
  if (folder.empty()) {
    folder = createDefault();
  } else {
    checkUsable(folder, resumes);
    isNew = !isPresent(folder);
    createFolder(folder);
  }

  lock = Descriptor(::open(metricsPath().c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  if (!lock)
    throw InputError(std::format("{}: cannot create: {}", metricsPath().string(), describeErrno()));
  if (!takeLock(lock, resumes))
    throw InputError(
        std::format("{}: another job is running there. Choose another --out", folder.string()));
  // Another job may have come and gone since the first look.
  checkUsable(folder, resumes);
}

/// In this order, a job that is killed on the way still leaves each checkpoint its metrics.
std::vector<fs::path> RunFolder::rewind(std::string_view jobYaml, std::int64_t step,
                                        const fs::path &checkpoint) const {
  std::error_code ignored;
  removeDrafts(folder);
  std::vector<fs::path> abandoned = abandonFrom(step, folder, checkpoint);
  dropLinesAfter(step, metricsPath());
  for (const fs::path &file : events::listFiles(folder))
    events::dropAfter(step, file);
  fs::remove(summaryPath(), ignored);
  writeFileAtomically(folder / kJobName, jobYaml);
  return abandoned;
}

RunFolder::~RunFolder() {
  if (holdsRun(folder))
    return;
  std::error_code ignored;
  fs::remove(folder / kJobName, ignored);
  fs::remove(metricsPath(), ignored);
  for (const fs::path &file : events::listFiles(folder))
    fs::remove(file, ignored);
  if (isNew)
    fs::remove(folder, ignored);
}

fs::path RunFolder::metricsPath() const { return folder / kMetricsName; }

fs::path RunFolder::summaryPath() const { return folder / kSummaryName; }

} // namespace dtc::runtime

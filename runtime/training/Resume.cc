#include "runtime/training/Resume.h"

#include "dtc/Error.h"
#include "runtime/checkpoint/Restore.h"
#include "runtime/executor/Session.h"
#include "runtime/state/Agreement.h"
#include "runtime/state/Weights.h"

#include <format>
#include <sstream>

namespace fs = std::filesystem;

namespace dtc::runtime {
namespace {

/// The value of a key that has keys of its own.
constexpr std::string_view kSection = "on";

/// A printed job has a line for each key, and indents each section by two spaces.
std::map<std::string, std::string> valuesByKey(const std::string &job) {
  std::map<std::string, std::string> values;
  std::vector<std::string> keys;
  std::istringstream lines(job);
  for (std::string line; std::getline(lines, line);) {
    const std::size_t indent = line.find_first_not_of(' ');
    const std::size_t colon = line.find(':');
    if (colon == std::string::npos)
      continue;
    keys.resize(std::min(keys.size(), indent / 2));
    keys.push_back((keys.empty() ? "" : keys.back() + '.') + line.substr(indent, colon - indent));
    values[keys.back()] = colon + 2 < line.size() ? line.substr(colon + 2) : std::string(kSection);
  }
  return values;
}

std::string join(const std::vector<std::string> &items, std::string_view separator) {
  std::string text;
  for (const std::string &item : items)
    text.append(text.empty() ? "" : separator).append(item);
  return text;
}

/// As rank 0 sees them, newest first.
std::vector<fs::path> findCandidates(Communicator &communicator, const fs::path &runFolder,
                                     const fs::path &named) {
  std::istringstream list(onFirstRank(communicator, [&] {
    std::string paths;
    for (const fs::path &path : named.empty() ? listCheckpoints(runFolder) : findCheckpoints(named))
      paths += fs::absolute(path).string() + '\0';
    return paths;
  }));
  std::vector<fs::path> candidates;
  for (std::string path; std::getline(list, path, '\0');)
    candidates.emplace_back(path);
  return candidates;
}

std::unique_ptr<Checkpoint> openFirstWhole(const std::vector<fs::path> &candidates,
                                           Communicator &communicator,
                                           std::vector<std::string> &notes) {
  std::string damage;
  for (const fs::path &candidate : candidates) {
    try {
      return openVerified(candidate, communicator);
    } catch (const InputError &error) {
      if (candidates.size() == 1)
        throw;
      damage += std::format("\n  {}", error.what());
      notes.push_back(
          std::format("warning: skipped {}: {}", candidate.filename().string(), error.what()));
    }
  }
  throw InputError("no checkpoint is whole:" + damage);
}

void checkFits(const Checkpoint &checkpoint, const format::RunT &run, const DataPosition &data,
               const TrainingOptions &options) {
  const Manifest &saved = checkpoint.manifest();
  if (saved.step > run.steps)
    throw InputError(
        std::format("{}: is at step {}, but the job ends at step {}; raise train.steps",
                    checkpoint.path().string(), saved.step, run.steps));
  if (options.resetsData ||
      (saved.data.rowsPerEpoch == data.rowsPerEpoch && saved.data.fingerprint == data.fingerprint))
    return;
  throw InputError(std::format(
      "{}: the data has changed since this checkpoint ({}); add --reset-data to start at its first "
      "row",
      checkpoint.path().string(),
      saved.data.rowsPerEpoch == data.rowsPerEpoch
          ? "its rows are as many, but not the same"
          : std::format("from {} rows to {}", saved.data.rowsPerEpoch, data.rowsPerEpoch)));
}

Start resume(Session &session, const std::vector<fs::path> &candidates, const DataPosition &data,
             const TrainingOptions &options) {
  const format::RunT &run = *session.program().run;
  std::vector<std::string> notes;
  const auto checkpoint = openFirstWhole(candidates, session.communicator(), notes);
  const Manifest &saved = checkpoint->manifest();
  const UnmatchedState unmatched = restore(session, *checkpoint);
  checkFits(*checkpoint, run, data, options);

  notes.push_back(
      std::format("resuming after step {} from {}", saved.step, checkpoint->path().string()));
  for (const std::string &difference : compareJobs(saved.job, run.job_yaml))
    notes.push_back("  " + difference);
  if (!unmatched.fresh.empty())
    notes.push_back("  state that starts afresh: " + join(unmatched.fresh, ", "));
  if (!unmatched.dropped.empty())
    notes.push_back("  state that the job has no use for: " + join(unmatched.dropped, ", "));
  if (options.resetsData)
    notes.emplace_back("  the data starts at its first row");
  return {.step = saved.step,
          .position = options.resetsData ? 0 : saved.data.position,
          .checkpoint = checkpoint->path(),
          .notes = std::move(notes)};
}

} // namespace

Start startSession(Session &session, const fs::path &runFolder, const DataPosition &data,
                   const TrainingOptions &options) {
  Start start;
  if (options.resume) {
    const auto candidates = findCandidates(session.communicator(), runFolder, *options.resume);
    if (!candidates.empty())
      return resume(session, candidates, data, options);
    start.notes.emplace_back("there is no checkpoint yet, so the run starts at step 1");
  }
  loadWeights(session);
  session.startUp();
  return start;
}

std::vector<std::string> compareJobs(const std::string &before, const std::string &after) {
  std::map<std::string, std::pair<std::string, std::string>> both;
  for (const auto &[key, value] : valuesByKey(before))
    both[key].first = value;
  for (const auto &[key, value] : valuesByKey(after))
    both[key].second = value;

  const auto shown = [](const std::string &value) { return value.empty() ? "not set" : value; };
  std::vector<std::string> lines;
  std::string toggled;
  for (const auto &[key, values] : both) {
    const auto &[old, current] = values;
    if (old == current || (!toggled.empty() && key.starts_with(toggled)))
      continue;
    // A strategy that comes or goes gets one line, and the job's own sections speak by their keys.
    if (old == kSection || current == kSection) {
      if (key.find('.') == std::string::npos)
        continue;
      toggled = key + '.';
    }
    lines.push_back(std::format("{} was {}, and is {}", key, shown(old), shown(current)));
  }
  return lines;
}

} // namespace dtc::runtime

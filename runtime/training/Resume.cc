#include "runtime/training/Resume.h"

#include "dtc/Error.h"
#include "runtime/checkpoint/Restore.h"
#include "runtime/executor/Session.h"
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

/// A job that counts epochs takes the rows that are left, whatever batches took the others.
std::int64_t findLastStep(const Checkpoint &checkpoint, const format::ProgramT &program,
                          std::int64_t position, std::int64_t rowsPerEpoch) {
  const format::RunT &run = *program.run;
  const std::int64_t step = checkpoint.manifest().step;
  if (run.epochs == 0) {
    if (step > run.steps)
      throw InputError(
          std::format("{}: is at step {}, but the job ends at step {}; raise train.steps",
                      checkpoint.path().string(), step, run.steps));
    return run.steps;
  }
  const auto stepsFor = [&](std::int64_t rows) { return ((rows - 1) / program.batch_size) + 1; };
  const std::int64_t epoch = (position / rowsPerEpoch) + 1;
  const std::int64_t left = stepsFor(rowsPerEpoch - (position % rowsPerEpoch)) +
                            ((run.epochs - epoch) * stepsFor(rowsPerEpoch));
  if (left < 0)
    throw InputError(
        std::format("{}: is past the end of epoch {}, which is the job's last; raise train.epochs",
                    checkpoint.path().string(), run.epochs));
  return step + left;
}

void checkData(const Checkpoint &checkpoint, const DataPosition &data,
               const TrainingOptions &options) {
  const Manifest &saved = checkpoint.manifest();
  if (options.resetsData ||
      (saved.data.rowsPerEpoch == data.rowsPerEpoch && saved.data.fingerprint == data.fingerprint))
    return;
  if (saved.data.fingerprint.empty())
    throw InputError(std::format("{}: was saved by a program that fed its own batches; add "
                                 "--reset-data to start at the first row of the job's data",
                                 checkpoint.path().string()));
  throw InputError(std::format(
      "{}: the data has changed since this checkpoint ({}); add --reset-data to start at its first "
      "row",
      checkpoint.path().string(),
      saved.data.rowsPerEpoch == data.rowsPerEpoch
          ? "its rows are as many, but not the same"
          : std::format("from {} rows to {}", saved.data.rowsPerEpoch, data.rowsPerEpoch)));
}

/// `notes` has the checkpoints that were skipped.
Start resume(Session &session, const Checkpoint &checkpoint, const DataPosition &data,
             const TrainingOptions &options, std::vector<std::string> notes) {
  const format::RunT &run = *session.program().run;
  const Manifest &saved = checkpoint.manifest();
  const UnmatchedState unmatched = restore(session, checkpoint);
  checkData(checkpoint, data, options);
  const std::int64_t position = options.resetsData ? 0 : saved.data.position;
  const std::int64_t lastStep =
      findLastStep(checkpoint, session.program(), position, data.rowsPerEpoch);

  for (std::string &note : notes)
    note.insert(0, "warning: ");
  notes.push_back(
      std::format("resuming after step {} from {}", saved.step, checkpoint.path().string()));
  for (const std::string &difference : compareJobs(saved.job, run.job_yaml))
    notes.push_back("  " + difference);
  for (const std::string &line : unmatched.describe())
    notes.push_back("  " + line);
  if (options.resetsData)
    notes.emplace_back("  the data starts at its first row");
  if (lastStep != run.steps)
    notes.push_back(
        std::format("  the epochs now end at step {}, not {}; to end a decay there, set "
                    "optimizer.schedule.decay_steps",
                    lastStep, run.steps));
  return {.step = saved.step,
          .position = position,
          .lastStep = lastStep,
          .checkpoint = checkpoint.path(),
          .notes = std::move(notes)};
}

} // namespace

Start startSession(Session &session, const fs::path &runFolder, const DataPosition &data,
                   const TrainingOptions &options) {
  Start start = {.lastStep = session.program().run->steps};
  if (options.resume) {
    const fs::path &named = *options.resume;
    const auto list = [&] {
      return named.empty() ? listCheckpoints(runFolder) : findCheckpoints(named);
    };
    std::vector<std::string> skipped;
    if (const auto checkpoint = openFirstWhole(list, session.communicator(), skipped))
      return resume(session, *checkpoint, data, options, std::move(skipped));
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

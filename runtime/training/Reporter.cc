#include "runtime/training/Reporter.h"

#include "runtime/checkpoint/Checkpoint.h"
#include "runtime/format/Sizes.h"
#include "runtime/format/Stages.h"
#include "runtime/io/Shell.h"
#include "runtime/io/Text.h"
#include "runtime/training/EventFile.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <iostream>

namespace dtc::runtime {
namespace {

/// A classifier may take tokens too, but it has one label for each row.
bool isLanguageModel(const format::ProgramT &program) {
  const auto inputs = format::inputsOf(program);
  const auto isTokens = [](const auto &input) { return input->name == kInputIds; };
  const auto isClasses = [](const auto &input) {
    return input->name == kLabels && input->row_shape.empty();
  };
  return std::ranges::any_of(inputs, isTokens) && std::ranges::none_of(inputs, isClasses);
}

std::int64_t countParameters(const format::ProgramT &program) {
  std::int64_t count = 0;
  for (const format::StateT *state : format::statesOf(program))
    if (format::isParameter(state->role))
      count += elementCount(state->whole_shape);
  return count;
}

/// Nothing, if the number of ranks says it all.
std::string describeMesh(const format::Mesh &mesh) {
  if (mesh.data() == format::rankCount(mesh))
    return "";
  return std::format(" (data {}, tensor {}, pipeline {})", mesh.data(), mesh.tensor(),
                     mesh.pipeline());
}

template <typename Duration>
double toSeconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

} // namespace

Reporter::Reporter(const Session &session, const Data &data, const RunFolder &folder,
                   const TrainingOptions &options, std::int64_t stepsTaken, std::int64_t lastStep)
    : program(session.program()), folder(folder), lastStep(lastStep),
      countsTokens(isLanguageModel(program)),
      log(folder.metricsPath(), events::nameNextFile(folder.path()), stepsTaken + 1),
      progress(std::cerr, options.isTerminal, stepsTaken + 1, lastStep,
               countsTokens ? "tokens" : "rows", Progress::Clock::now()) {
  announce(data, session.describeDevice(), options.threads);
}

void Reporter::announce(const Data &data, const std::string &device, int threads) {
  progress.note(std::format("device: {}, {} of {}{}", device,
                            counted(format::rankCount(program.mesh), "rank"),
                            counted(threads, "thread"), describeMesh(program.mesh)));
  progress.note(std::format("model: {}, {:.1f} MiB planned per rank, compiled in {}",
                            counted(countParameters(program), "parameter"),
                            std::ldexp(format::largestArenaBytes(program), -20),
                            formatDuration(program.compile_seconds)));
  progress.note(std::format("data: {} to train on, {} held out",
                            counted(data.training.rows(), "row"),
                            formatCount(data.heldOut.rows())));
  for (const Dataset *dataset : {&data.training, &data.heldOut}) {
    const auto isUnused = [](const auto &file) { return file->rows() == 0; };
    const Dataset::Files &files = dataset->files();
    const auto first = std::ranges::find_if(files, isUnused);
    // Rows that are held out by fraction come from the training files.
    if (first != files.end() && (dataset == &data.training || files != data.training.files()))
      progress.note(std::format("warning: {} too short to give a row, such as {}",
                                counted(std::ranges::count_if(files, isUnused), "file"),
                                (*first)->path().string()));
  }
  progress.note(std::format("run folder: {}", folder.path().string()));
}

/// A full disk may show here before it does in a save.
void Reporter::useLog(const auto &action) const {
  try {
    action();
  } catch (const Error &error) {
    const auto checkpoints = listCheckpoints(folder.path());
    throw Error(std::format("{}. {}", error.what(),
                            describeLastGood(checkpoints.empty() ? "" : checkpoints.front())));
  }
}

void Reporter::record(const StepRecord &record) {
  writeLine(record);
  ++recordedSteps;
  skippedSteps += wasSkipped(record.outputs) ? 1 : 0;
  const double units =
      countsTokens ? record.outputs.at("weight") : static_cast<double>(record.rows);
  progress.update(record.step, record.outputs.at("loss"), units, record.end);
  if (record.evalLoss)
    progress.note(
        std::format("step {}/{}  held-out loss {:.5g}", record.step, lastStep, *record.evalLoss));
}

void Reporter::writeLine(const StepRecord &record) {
  line.reset(record.step, toSeconds(std::chrono::system_clock::now().time_since_epoch()));
  line.add("loss", record.outputs.at("loss"));
  for (const auto &[name, value] : record.outputs) {
    if (name == "weight" && countsTokens)
      line.add("tokens", std::int64_t{std::lround(value)});
    else if (name == "skipped")
      line.add(name, value != 0);
    else if (name != "loss")
      line.add(name, value);
  }
  if (record.evalLoss)
    line.add("eval_loss", *record.evalLoss);
  if (format::rankCount(program.mesh) > 1)
    line.add("bytes_sent", static_cast<std::int64_t>(record.bytesSent));
  line.add("epoch", record.epoch);
  line.add("step_seconds", toSeconds(record.end - record.begin));
  useLog([&] { log.append(line); });
}

void Reporter::sync() {
  useLog([&] { log.sync(); });
}

void Reporter::close() {
  useLog([&] { log.close(); });
}

void Reporter::conclude(std::int64_t step, double seconds,
                        const std::filesystem::path &checkpoint) {
  progress.note(std::format("trained {} in {}; metrics are in {}", counted(recordedSteps, "step"),
                            formatDuration(seconds), folder.metricsPath().string()));
  if (skippedSteps > 0)
    progress.note(std::format("{}loss scaling skipped {} for overflow",
                              skippedSteps == recordedSteps ? "warning: " : "",
                              counted(skippedSteps, "step")));
  if (step < lastStep)
    progress.note(std::format("stopped early, after step {} of {}", step, lastStep));
  if (checkpoint.empty()) {
    progress.note("the model is not saved, since the job says `checkpoint: false`");
    return;
  }
  if (step < lastStep) {
    progress.note(std::format("the run is saved in {}; to go on, repeat the command with\n"
                              "  --out {} --resume",
                              checkpoint.string(), quoteForShell(folder.path())));
    return;
  }
  progress.note(std::format("the model is in {}; to get it as model.safetensors, run\n"
                            "  dtc export {} --to {}",
                            checkpoint.string(), quoteForShell(folder.path()),
                            quoteForShell(folder.path() / "export")));
}

} // namespace dtc::runtime

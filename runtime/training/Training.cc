#include "runtime/training/Training.h"

#include "dtc/Error.h"
#include "runtime/checkpoint/Checkpoint.h"
#include "runtime/checkpoint/CheckpointWriter.h"
#include "runtime/comm/Communicator.h"
#include "runtime/data/Batches.h"
#include "runtime/format/Stages.h"
#include "runtime/profile/Profiler.h"
#include "runtime/state/Agreement.h"
#include "runtime/training/Breaks.h"
#include "runtime/training/Reporter.h"
#include "runtime/training/Resume.h"
#include "runtime/training/Summary.h"

#include <algorithm>
#include <cmath>
#include <format>

namespace fs = std::filesystem;

namespace dtc::runtime {
namespace {

using Clock = Progress::Clock;
using Seconds = std::chrono::duration<double>;

/// The files may have changed since the program was compiled, so they are checked again.
Data openCheckedData(const format::ProgramT &program) {
  const std::vector<const format::InputT *> inputs = format::inputsOf(program);
  std::vector<std::string> names;
  names.reserve(inputs.size());
  for (const format::InputT *input : inputs)
    names.push_back(input->name);
  Data data = openData(*program.run->data, names);
  for (const format::InputT *input : inputs)
    data.check(*input);
  if (const std::int64_t limit = program.run->eval_rows; limit > 0)
    data.heldOut = data.heldOut.slice(0, std::min(limit, data.heldOut.rows()));
  return data;
}

/// A bad held-out row would otherwise show only after all the training.
void checkRows(Session &session, const Dataset &rows) {
  for (Batches batches(rows, session.program().batch_size); batches.position() < rows.rows();) {
    batches.advance();
    session.checkAllRows(batches);
  }
}

/// The mean loss over all the rows, with each batch counted by its weight.
float evaluate(Session &session, const Dataset &rows) {
  double sum = 0;
  double weight = 0;
  for (Batches batches(rows, session.program().batch_size); batches.position() < rows.rows();) {
    batches.advance();
    const Outputs &outputs = session.evaluate(batches);
    sum += static_cast<double>(outputs.at("loss")) * outputs.at("weight");
    weight += outputs.at("weight");
  }
  return weight == 0 ? 0 : static_cast<float>(sum / weight);
}

/// Why training cannot go on after this step, if it cannot.
std::optional<std::string> findDivergence(const StepRecord &record) {
  if (scalesLoss(record.outputs))
    return std::nullopt;
  for (const auto &[name, meaning] : {std::pair{"loss", "loss"}, {"grad_norm", "gradient norm"}})
    if (const float value = record.outputs.at(name); !std::isfinite(value))
      return std::format("the {} is non-finite ({}) at step {}; try a lower learning rate, and "
                         "look for NaN or huge values in the data, a negative loss weight, or a "
                         "computed index that is out of range",
                         meaning, std::isnan(value) ? "NaN" : "infinite", record.step);
  return std::nullopt;
}

/// One rank's part in a run.
class Training {
public:
  Training(const Program &program, Communicator &communicator, const TrainingOptions &options)
      : run(*program.contents().run), communicator(communicator), options(options),
        data(openCheckedData(program.contents())),
        session(program, communicator, options.threads, options.cuda),
        batches(data.training, program.contents().batch_size,
                run.data->shuffle ? std::optional(run.seed) : std::nullopt) {
    onEveryRank(communicator, [&] { checkRows(session, data.heldOut); });
    fingerprint = onFirstRank(communicator, [&] { return fingerprintOf(*run.data); });
    path = onFirstRank(communicator, [&] {
      return folder.emplace(options.out, options.resume.has_value()).path().string();
    });
  }

  /// Returns whether the last step was reached.
  bool toTheEnd() {
    CheckpointWriter writer(session, path, begin());
    if (options.profiles)
      profiler.emplace(session);
    const Clock::time_point start = Clock::now();
    Breaks breaks(communicator, run.checkpoint_minutes, options.isStopWanted);
    while (step < lastStep) {
      if (const std::optional<std::string> divergence = takeStep()) {
        writer.finish();
        throw Error(*divergence);
      }
      const Break wanted = breaks.afterStep();
      if (wanted == Break::Stop || step == lastStep)
        break;
      writer.checkProgress();
      if (wanted == Break::Save || (run.checkpoint_every > 0 && step % run.checkpoint_every == 0)) {
        save(writer);
        breaks.noteSave();
      }
    }
    const Clock::time_point end = Clock::now();
    if (run.checkpoint && writer.finish() != checkpointPath(path, step))
      save(writer);
    const fs::path checkpoint = run.checkpoint ? writer.finish() : "";
    conclude({.step = step,
              .trainSeconds = Seconds(end - start).count(),
              .saveSeconds = Seconds(Clock::now() - end).count()},
             checkpoint);
    return step == lastStep;
  }

private:
  /// Returns the checkpoint that it starts from, if any.
  fs::path begin() {
    const Start start = startSession(session, path, position(), options);
    step = start.step;
    lastStep = start.lastStep;
    batches.seek(start.position);
    // No rank has found fault with the input, so the folder may now be changed.
    return onFirstRank(communicator, [&] {
      const auto abandoned = folder->rewind(run.job_yaml, step, start.checkpoint);
      reporter.emplace(session, data, *folder, options, step, lastStep);
      for (const std::string &note : start.notes)
        reporter->note(note);
      for (const fs::path &moved : abandoned)
        reporter->note("moved aside: " + moved.string());
      std::error_code ignored;
      const fs::path own = checkpointPath(path, step);
      return (fs::equivalent(own, start.checkpoint, ignored) ? own : start.checkpoint).string();
    });
  }

  /// Returns why training cannot go on, if it cannot. All ranks find the same.
  std::optional<std::string> takeStep() {
    const Clock::time_point begin = Clock::now();
    batches.advance();
    const Outputs &outputs = profiler ? profiler->step(batches, step + 1) : session.step(batches);
    StepRecord record{.step = ++step,
                      .epoch = batches.epoch(),
                      .rows = batches.rows(),
                      .bytesSent = session.bytesSent(),
                      .outputs = outputs,
                      .begin = begin,
                      .end = Clock::now()};

    std::optional<std::string> divergence = findDivergence(record);
    if (step == lastStep && !divergence)
      session.finish();
    const bool isEvalDue = step == lastStep || (run.eval_every > 0 && step % run.eval_every == 0);
    if (isEvalDue && !divergence && data.heldOut.rows() > 0)
      record.evalLoss = evaluate(session, data.heldOut);
    if (reporter)
      reporter->record(record);
    return divergence;
  }

  DataPosition position() const {
    return {.position = batches.position(),
            .rowsPerEpoch = data.training.rows(),
            .fingerprint = fingerprint};
  }

  /// No checkpoint is ever ahead of the metrics, so a resumed run has a line for every step.
  void save(CheckpointWriter &writer) {
    if (reporter)
      reporter->sync();
    writer.begin(step, position());
  }

  void conclude(const Totals &totals, const fs::path &checkpoint) {
    const std::string summary =
        gatherSummary(communicator, session.program(), options.threads, totals);
    const std::string profile = profiler ? profiler->save(path) : "";
    // A launcher ends all ranks once one leaves with a status, so none leaves before this is done.
    onFirstRank(communicator, [&] {
      reporter->close();
      writeFileAtomically(folder->summaryPath(), summary);
      if (profiler)
        reporter->note(profile);
      reporter->conclude(step, totals.trainSeconds, checkpoint);
      return "";
    });
  }

  const format::RunT &run;
  Communicator &communicator;
  const TrainingOptions &options;
  const Data data;
  Session session;
  Batches batches;
  std::optional<Profiler> profiler;
  std::string fingerprint;
  fs::path path;
  /// Both on rank 0 alone.
  std::optional<RunFolder> folder;
  std::optional<Reporter> reporter;
  std::int64_t step = 0;
  std::int64_t lastStep = 0;
};

} // namespace

bool train(const Program &program, Communicator &communicator, const TrainingOptions &options) {
  if (!program.contents().run || !program.contents().run->data)
    throw InputError("the program was compiled without data, for a caller that feeds it batches");
  return Training(program, communicator, options).toTheEnd();
}

} // namespace dtc::runtime

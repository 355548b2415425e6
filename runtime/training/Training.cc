#include "runtime/training/Training.h"

#include "dtc/Error.h"
#include "runtime/checkpoint/Save.h"
#include "runtime/comm/Communicator.h"
#include "runtime/data/Batches.h"
#include "runtime/format/Stages.h"
#include "runtime/io/Weights.h"
#include "runtime/training/Reporter.h"
#include "runtime/training/Summary.h"

#include <algorithm>
#include <cmath>
#include <format>

namespace dtc::runtime {
namespace {

using Clock = Progress::Clock;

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

/// Returns the data position. `reporter` is null on all ranks but the first.
std::int64_t runSteps(Session &session, const Data &data, Reporter *reporter) {
  const format::RunT &run = *session.program().run;
  Batches batches(data.training, session.program().batch_size,
                  run.data->shuffle ? std::optional(run.seed) : std::nullopt);
  for (std::int64_t step = 1; step <= run.steps; ++step) {
    const Clock::time_point begin = Clock::now();
    batches.advance();
    const Outputs &outputs = session.step(batches);
    StepRecord record{.step = step,
                      .epoch = batches.epoch(),
                      .rows = batches.rows(),
                      .bytesSent = session.bytesSent(),
                      .outputs = outputs,
                      .begin = begin,
                      .end = Clock::now()};

    const std::optional<std::string> divergence = findDivergence(record);
    if (step == run.steps && !divergence)
      session.finish();
    const bool isEvalDue = step == run.steps || (run.eval_every > 0 && step % run.eval_every == 0);
    if (isEvalDue && !divergence && data.heldOut.rows() > 0)
      record.evalLoss = evaluate(session, data.heldOut);
    if (reporter != nullptr)
      reporter->record(record);
    if (divergence)
      throw Error(*divergence);
  }
  return batches.position();
}

std::filesystem::path save(const Session &session, Communicator &communicator, const Data &data,
                           std::int64_t position, const std::filesystem::path &runFolder) {
  const format::RunT &run = *session.program().run;
  if (!run.checkpoint)
    return {};
  return saveCheckpoint(
      runFolder, communicator, session.program(), run.steps,
      {.position = position, .rowsPerEpoch = data.training.rows(), .shuffle = run.data->shuffle},
      std::bind_front(&Session::readState, &session));
}

} // namespace

void train(const Program &program, Communicator &communicator, const TrainingOptions &options) {
  const format::ProgramT &contents = program.contents();
  if (!contents.run || !contents.run->data)
    throw InputError("the program was compiled without data, for a caller that feeds it batches");
  const bool isFirst = communicator.rank() == 0;

  const Data data = openCheckedData(contents);
  Session session(program, communicator, options.threads);
  checkRows(session, data.heldOut);
  loadWeights(session);
  session.startUp();
  // Past this point no rank has found fault with the input, so the run may be created.
  communicator.barrier();

  std::optional<RunFolder> folder;
  std::optional<Reporter> reporter;
  if (isFirst)
    reporter.emplace(contents, data, folder.emplace(options.out, contents.run->job_yaml), options);
  const Clock::time_point start = Clock::now();
  const std::int64_t position = runSteps(session, data, reporter ? &*reporter : nullptr);
  const double seconds = std::chrono::duration<double>(Clock::now() - start).count();

  const std::filesystem::path checkpoint =
      save(session, communicator, data, position, folder ? folder->path() : "");
  if (!folder || !reporter) {
    gatherSummary(communicator, contents, options.threads, seconds);
    return;
  }
  reporter->close();
  writeFileAtomically(folder->summaryPath(),
                      gatherSummary(communicator, contents, options.threads, seconds));
  reporter->conclude(seconds, checkpoint);
}

} // namespace dtc::runtime

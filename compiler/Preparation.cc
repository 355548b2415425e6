#include "compiler/Preparation.h"

#include "compiler/PassSettings.h"
#include "compiler/builder/ModelContents.h"
#include "compiler/builder/Splits.h"
#include "compiler/job/Checks.h"
#include "compiler/library/HuggingFace.h"
#include "compiler/library/Mlp.h"
#include "dtc/Error.h"
#include "runtime/data/Data.h"
#include "runtime/format/Stages.h"
#include "runtime/io/Glob.h"

#include <fnmatch.h>

#include <algorithm>
#include <format>

namespace dtc::compiler {
namespace {

/// Puts the place of `key` in the job before any InputError of `action`.
auto blaming(const Job &job, const std::string &key, const auto &action) {
  try {
    return action();
  } catch (const InputError &error) {
    failAt(job.origins, key, error.what());
  }
}

/// Returns whether `read` succeeded.
bool readOrExcuse(const Excuse &excuse, const auto &read) {
  try {
    read();
    return true;
  } catch (const InputError &error) {
    if (!excuse)
      throw;
    excuse(error.what());
    return false;
  }
}

std::vector<std::string> listFiles(const Job &job, const std::string &key,
                                   const std::vector<std::string> &patterns) {
  std::vector<std::string> files;
  for (const std::string &pattern : patterns)
    for (const auto &file : blaming(job, key, [&] { return runtime::expandGlob({}, pattern); }))
      files.push_back(file);
  return files;
}

std::unique_ptr<format::DataT> describeData(const Job &job) {
  const DataSettings &settings = job.data;
  auto data = std::make_unique<format::DataT>();
  if (!settings.text.empty()) {
    data->kind = format::DataKind::Text;
    data->files = listFiles(job, "data.text", settings.text);
  } else if (!settings.tokens.empty()) {
    data->kind = format::DataKind::Tokens;
    data->files = listFiles(job, "data.tokens", settings.tokens);
  } else {
    data->kind = format::DataKind::Tensors;
    data->files = listFiles(job, "data.tensors", settings.tensors);
  }
  data->eval_files = listFiles(job, "data.eval", settings.eval);
  data->eval_fraction = settings.evalFraction;
  data->sequence_length = settings.tensors.empty() ? settings.sequenceLength : 0;
  data->token_bytes = settings.tokenDtype == TokenType::UInt32 ? 4 : 2;
  data->shuffle = settings.shuffle;
  return data;
}

/// The tokens that a language model predicts in each row.
std::int64_t sequenceLength(const Job &job) {
  if (job.data.tensors.empty())
    return job.data.sequenceLength;
  const std::unique_ptr<format::DataT> data = describeData(job);
  const std::string input(runtime::kInputIds);
  const Shape row = runtime::openData(*data, {input}).rowShape(input);
  if (row.size() != 1 || row.front() < 2)
    throw InputError(std::format("{}: tensor '{}' needs rows of at least 2 tokens, but a row has "
                                 "the shape {}",
                                 data->files.front(), input, toString(row)));
  return row.front() - 1;
}

Model buildModel(Job &job, const Excuse &excuse) {
  ModelSettings &settings = job.model;
  if (settings.mlp)
    return buildMlp(*settings.mlp, job.origins);
  if (!settings.ir.empty())
    return Model::load(settings.ir);
  std::int64_t length = 0;
  const auto refuse = [](const std::string &reason) {
    throw InputError(reason + "\nnote: the model takes its sequence length from that file; to do "
                              "without it, give data.tokens and data.sequence_length instead");
  };
  readOrExcuse(excuse ? refuse : Excuse(), [&] { length = sequenceLength(job); });
  return buildHuggingFaceModel(settings, job.origins, length);
}

Model addWeights(const Job &job, Model model, const Excuse &excuse) {
  const ModelSettings &settings = job.model;
  const bool hasOwn = !settings.weights.empty();
  if (!hasOwn && settings.pretrained.empty())
    return model;
  const auto read = [&] {
    model = blaming(job, hasOwn ? "model.weights" : "model.pretrained", [&] {
      return model.withWeights(hasOwn ? settings.weights.string() : settings.pretrained,
                               settings.aoa);
    });
  };
  if (readOrExcuse(excuse, read))
    return model;
  ModelContents contents = model.contents();
  for (const Declaration &parameter : contents.parameters)
    contents.weights.emplace_back().state = parameter.name;
  return Model(std::move(contents));
}

/// Returns the rows of one epoch.
std::int64_t checkDataFeedsModel(const Job &job, const format::DataT &spec, const Model &model) {
  std::vector<std::string> names;
  for (const Declaration &input : model.inputs())
    names.push_back(input.name);
  return blaming(job, "data", [&] {
    const runtime::Data data = runtime::openData(spec, names);
    for (const Declaration &declared : model.inputs()) {
      format::InputT input;
      input.name = declared.name;
      input.type = isFloat(declared.type) ? format::ElementType::F32 : format::ElementType::I64;
      input.row_shape.assign(declared.shape.begin() + 1, declared.shape.end());
      data.check(input);
    }
    return data.training.rows();
  });
}

bool matches(const std::string &pattern, const Declaration &parameter) {
  return ::fnmatch(pattern.c_str(), parameter.name.c_str(), 0) == 0;
}

void checkPattern(const Job &job, const std::string &key, const std::string &pattern,
                  const Model &model) {
  std::vector<std::string_view> names;
  for (const Declaration &parameter : model.parameters()) {
    if (matches(pattern, parameter))
      return;
    names.emplace_back(parameter.name);
  }
  failAt(job.origins, key,
         std::format("'{}' matches no parameter; {}", pattern,
                     names.empty() ? "the model has none"
                                   : std::format("the nearest is '{}'", nearest(pattern, names))));
}

void checkFrozenPatterns(const Job &job, const Model &model) {
  std::vector<Declaration> trained = model.parameters();
  for (const std::string &pattern : job.model.frozen) {
    checkPattern(job, "model.frozen", pattern, model);
    std::erase_if(trained, [&](const Declaration &each) { return matches(pattern, each); });
    if (trained.empty())
      failAt(job.origins, "model.frozen", "matches every parameter, so there is nothing to train");
  }
}

Model applySplitRules(const Job &job, const Model &model) {
  const auto keyOf = [](const SplitRule &rule) { return joinKey("model.split", rule.pattern); };
  std::map<std::string, SplitRule> winners;
  for (const SplitRule &rule : job.model.split) {
    checkPattern(job, keyOf(rule), rule.pattern, model);
    for (const Declaration &parameter : model.parameters())
      if (matches(rule.pattern, parameter))
        winners[parameter.name] = rule;
  }
  for (const Declaration &parameter : model.parameters())
    if (const auto winner = winners.find(parameter.name); winner != winners.end())
      if (const auto misfit = findMisfit(winner->second, parameter))
        failAt(job.origins, keyOf(winner->second),
               *misfit + "; a later pattern may give it another rule, or none");
  return winners.empty() ? model : withSplits(model, winners);
}

/// What each checkpoint keeps beside the state.
void recordJob(format::RunT &run, const Job &job, const Model &model) {
  run.job_yaml = job.toYaml();
  for (const format::AttachmentT &attachment : model.contents().attachments)
    run.attachments.push_back(std::make_unique<format::AttachmentT>(attachment));
}

PreparedJob prepareExcusing(const Job &given, const Excuse &excuse, const Excuse &weightsExcuse) {
  Job job = checkedJob(given);
  auto run = std::make_unique<format::RunT>();
  readOrExcuse(excuse, [&] { run->data = describeData(job); });
  const Model model = applySplitRules(job, addWeights(job, buildModel(job, excuse), weightsExcuse));
  checkFrozenPatterns(job, model);

  std::int64_t rows = job.train.batchSize;
  if (run->data)
    readOrExcuse(excuse, [&] { rows = checkDataFeedsModel(job, *run->data, model); });
  run->steps = fillDefaults(job, rows);
  run->epochs = job.train.epochs.value_or(0);
  run->seed = job.train.seed;
  run->eval_every = job.train.evalEvery;
  run->eval_rows = job.train.evalRows.value_or(0);
  run->checkpoint = job.checkpoint.enabled;
  run->checkpoint_every = job.checkpoint.every.value_or(0);
  run->checkpoint_minutes = job.checkpoint.everyMinutes.value_or(0);
  run->checkpoint_keep = job.checkpoint.keep.value_or(0);
  recordJob(*run, job, model);
  return {.model = model, .settings = pipelineSettingsOf(job), .job = job, .run = std::move(run)};
}

} // namespace

PreparedJob prepare(const Job &job, const Excuse &excuse) {
  return prepareExcusing(job, excuse, excuse);
}

PreparedJob prepareToResume(const Job &job) {
  return prepareExcusing(job, nullptr, [](const std::string &) {});
}

PreparedJob prepare(const Model &model, const TrainingSettings &settings) {
  Job job = checkedSettings({.model = {.frozen = settings.frozen, .split = settings.split},
                             .train = settings.train,
                             .optimizer = settings.optimizer,
                             .parallel = settings.parallel,
                             .strategy = settings.strategy});
  checkFrozenPatterns(job, model);
  fillDefaults(job, /*rows=*/std::nullopt);
  auto run = std::make_unique<format::RunT>();
  recordJob(*run, job, model);
  return {.model = applySplitRules(job, model),
          .settings = pipelineSettingsOf(job),
          .job = job,
          .run = std::move(run)};
}

void checkTokenWidth(const Job &job, const format::ProgramT &program) {
  constexpr std::int64_t kDefaultTokenValues = 1 << 16;
  if (job.data.tokens.empty() || job.data.tokenDtype)
    return;
  for (const format::InputT *input : format::inputsOf(program))
    for (const format::IndexBound &bound : input->bounds)
      if (bound.limit() > kDefaultTokenValues &&
          runtime::openData(*program.run->data).hasRawTokens())
        failAt(job.origins, "data.token_dtype",
               std::format("must be given for raw token files, since the vocabulary of {} is "
                           "above {}",
                           bound.limit(), kDefaultTokenValues));
}

} // namespace dtc::compiler

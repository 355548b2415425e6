// The trainer on compiled programs. Cases tagged [mpi] take every rank that was launched.
#include "dtc/Trainer.h"

#include "dtc/Compile.h"
#include "dtc/Export.h"
#include "runtime/comm/Communicator.h"
#include "runtime/state/Agreement.h"
#include "runtime/training/Training.h"
#include "test/unit/io/Scratch.h"

#include <catch2/catch_approx.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <cmath>
#include <numeric>

namespace fs = std::filesystem;

namespace dtc::test {
namespace {

using Catch::Approx;
using Catch::Matchers::ContainsSubstring;

constexpr std::int64_t kBatchSize = 12;
constexpr std::int64_t kWidth = 5;

Model makeModel(std::int64_t hidden = 6) {
  ModelBuilder builder;
  Value x = builder.input("x", {kRows, kWidth});
  const Value y = builder.input("y", {kRows}, DType::Int64);
  for (const std::string name : {"first", "second", "third"}) {
    const auto scope = builder.scope(name);
    const Value weight = builder.parameter(name, {hidden, x.shape().back()}, Normal{0.5});
    x = dropout(tanh(linear(x, weight)), 0.25);
  }
  return builder.finish(crossEntropy(x, y));
}

/// Each is compiled once. `layout` has a job file's keys, and N stands for the launched ranks.
const Program &programFor(std::string layout, const std::string &optimizer = "adam") {
  if (const std::size_t at = layout.find('N'); at != std::string::npos)
    layout.replace(at, 1, std::to_string(launchedRanks()));
  const std::string settings =
      "{train: {batch_size: 12, micro_batch_size: 2}, optimizer: {name: " + optimizer +
      ", learning_rate: 0.01}, " + layout + "}";
  static std::map<std::string, Program> programs;
  if (!programs.contains(settings))
    programs.emplace(settings, compile(makeModel(), TrainingSettings::parse(settings)));
  return programs.at(settings);
}

constexpr const char *kSerial = "parallel: {data: 1}";
constexpr const char *kSharded = "parallel: {data: N}, strategy: {sharding: true}";
constexpr const char *kStaged = "parallel: {pipeline: N}";

Trainer start(const std::string &layout, const std::string &optimizer = "adam") {
  return Trainer(programFor(layout, optimizer), {.threads = 1});
}

/// A stretch of endless data.
struct Rows {
  Rows(std::int64_t first, std::int64_t count) : x(count * kWidth), y(count) {
    for (std::int64_t index = 0; index < std::ssize(x); ++index)
      x[index] = std::sin(static_cast<float>((first * kWidth) + index));
    for (std::int64_t row = 0; row < count; ++row)
      y[row] = (first + row) % 3;
  }
  Batch batch() const { return {{"x", {x, {std::ssize(y), kWidth}}}, {"y", {y, {std::ssize(y)}}}}; }

  std::vector<float> x;
  std::vector<std::int64_t> y;
};

std::vector<float> train(Trainer &trainer, int steps) {
  std::vector<float> losses;
  while (std::ssize(losses) < steps)
    losses.push_back(trainer.step(Rows(trainer.rowsTaken(), kBatchSize).batch()).loss);
  return losses;
}

std::vector<float> allParameters(const Trainer &trainer) {
  std::vector<float> all;
  for (const auto &[name, value] : trainer.parameters())
    std::ranges::copy(elementsOf<float>(value.bytes), std::back_inserter(all));
  return all;
}

void checkClose(const std::vector<float> &actual, const std::vector<float> &expected) {
  REQUIRE(actual.size() == expected.size());
  for (std::size_t index = 0; index < actual.size(); ++index)
    CHECK(actual[index] == Approx(expected[index]).margin(1e-5));
}

/// A folder that all ranks share.
struct Shared {
  ~Shared() { ranks->barrier(); }

  std::unique_ptr<runtime::Communicator> ranks = launchedRanks() > 1
                                                     ? runtime::createMpiCommunicator()
                                                     : runtime::createSoloCommunicator();
  Scratch own;
  fs::path folder = runtime::onFirstRank(*ranks, [&] { return (own / "run").string(); });
  bool isLast = ranks->rank() == ranks->size() - 1;
};

TEST_CASE_METHOD(Shared, "A resumed trainer goes on with the same bits, or under another layout",
                 "[mpi]") {
  Trainer original = start(kSharded);
  train(original, 2);
  const fs::path checkpoint = original.save(folder, {.note = "naïve \"note\"\n"});
  CHECK(checkpoint == folder / "checkpoints/step-2");
  const Tensor moment = original.state("second", "moment1");
  const std::vector<float> losses = train(original, 2);
  const std::vector<float> parameters = allParameters(original);

  for (const std::string layout : {kSharded, kStaged, kSerial}) {
    CAPTURE(layout);
    Trainer trainer = start(layout);
    train(trainer, 1);
    const Resumed resumed = trainer.resume(folder);
    CHECK(resumed.checkpoint == checkpoint);
    CHECK(resumed.note == "naïve \"note\"\n");
    CHECK(resumed.warnings.empty());
    CHECK(trainer.stepsTaken() == 2);
    CHECK(trainer.state("second", "moment1").values == moment.values);
    checkClose(train(trainer, 2), losses);
    checkClose(allParameters(trainer), parameters);
    if (layout == kSharded)
      CHECK(allParameters(trainer) == parameters);
  }
}

TEST_CASE_METHOD(Shared, "A checkpoint that cannot be read or written changes nothing", "[mpi]") {
  Trainer trainer = start(kSharded);
  const fs::path first = trainer.save(folder);
  train(trainer, 1);
  const fs::path second = trainer.save(folder);
  train(trainer, 1);
  const std::vector<float> before = allParameters(trainer);
  if (ranks->rank() == 0) {
    fs::resize_file(second / "rank-0.safetensors", 100);
    own.write("run/file", "");
  }
  ranks->barrier();

  CHECK_REFUSED(trainer.resume(second), "rank-0.safetensors");
  CHECK_REFUSED(trainer.resume(folder / "absent"), "no such folder");
  CHECK_THROWS_AS(trainer.save(folder / "file"), Error);
  CHECK_REFUSED(trainer.save(first), "counts as one checkpoint");
  CHECK_REFUSED(trainer.save(folder, {.note = isLast ? "\xff" : ""}), "must be UTF-8");
  CHECK(trainer.stepsTaken() == 2);
  CHECK(allParameters(trainer) == before);

  const Resumed resumed = trainer.resume(folder);
  CHECK(resumed.checkpoint == first);
  CHECK_THAT(resumed.warnings.at(0), ContainsSubstring("skipped step-1"));
}

TEST_CASE_METHOD(Shared, "A trainer's folder is a run's") {
  Trainer trainer = start(kSerial);
  for (int step = 0; step < 3; ++step) {
    train(trainer, 1);
    trainer.save(folder, {.keep = 2});
  }
  CHECK(!fs::exists(folder / "checkpoints/step-1"));
  const runtime::SafetensorsFile exported(
      exportModel({.source = folder, .destination = own / "model"}).weights);
  CHECK(elementsOf<float>(exported.tensor("third").bytes) == trainer.parameter("third").values);

  trainer.resume(folder / "checkpoints/step-2");
  trainer.save(folder, {.note = "again"});
  CHECK(fs::exists(folder / "abandoned/step-2"));
  CHECK(fs::exists(folder / "abandoned/step-3"));
  CHECK(trainer.resume(folder).note == "again");

  Trainer other(compile(makeModel(7), {}));
  const std::vector<float> before = allParameters(other);
  CHECK_REFUSED(other.resume(folder), "'first' is [6, 5] in the checkpoint and [7, 5]");
  CHECK(allParameters(other) == before);
  CHECK_REFUSED(other.state("first", "ema"), "it has moment1, moment2");
}

TEST_CASE_METHOD(Shared, "State that a checkpoint lacks starts afresh, whatever came before") {
  start(kSerial, "sgd").save(folder);
  Trainer trainer = start(kSerial);
  const std::vector<float> losses = train(trainer, 3);
  CHECK_THAT(trainer.resume(folder).warnings.at(0), ContainsSubstring("moment1, moment2"));
  CHECK(train(trainer, 3) == losses);
}

TEST_CASE_METHOD(Shared, "A trainer and the training loop take over from each other") {
  const Rows all(0, 2 * kBatchSize);
  makeModel().save(own / "model.mlir");
  Job job = {.model = {.ir = own / "model.mlir"},
             .data = {.tensors = {own.writeTensors(
                          "rows.safetensors",
                          {{.name = "y", .type = DType::Int64, .shape = {2 * kBatchSize}},
                           {.name = "x", .shape = {2 * kBatchSize, kWidth}}},
                          bytesOf(all.y) + bytesOf(all.x))},
                      .shuffle = false},
             .train = {.steps = 1}};
  runtime::train(compile(job), *ranks, {.out = folder});
  job.train.steps = 4;
  const Program program = compile(job);
  runtime::train(program, *ranks, {.out = own / "unbroken"});

  Trainer trainer(program);
  trainer.resume(folder);
  train(trainer, 1);
  trainer.save(folder);
  CHECK_REFUSED(runtime::train(program, *ranks, {.out = folder, .resume = ""}), "--reset-data");
  runtime::train(program, *ranks, {.out = folder, .resume = "", .resetsData = true});

  trainer.resume(folder);
  const std::vector<float> parameters = allParameters(trainer);
  trainer.resume(own / "unbroken");
  CHECK(allParameters(trainer) == parameters);
}

TEST_CASE("Running statistics follow a split batch's micro-batches in order", "[mpi]") {
  ModelBuilder builder;
  const Value x = builder.input("x", {kRows, kWidth});
  const Model model = builder.finish(mean(exp(builder.batchNorm("norm", x, {.momentum = 0.5}))));
  Trainer trainer(compile(model, {.train = {.batchSize = kBatchSize, .microBatchSize = 2},
                                  .parallel = {.data = launchedRanks()}}));
  const std::int64_t first = std::int64_t{3} * trainer.replica();
  trainer.step(Rows(first, 3).batch(), Feed::Split);

  // Each replica has a micro-batch of two rows, and then one of one.
  float expected = 0;
  for (std::int64_t replica = 0; replica < trainer.replicas(); ++replica) {
    const std::vector<float> rows = Rows(3 * replica, 3).x;
    expected = (expected + ((rows[0] + rows[kWidth]) / 2)) / 2;
    expected = (expected + rows[2 * kWidth]) / 2;
  }
  CHECK(trainer.parameter("norm.running_mean").values[0] == Approx(expected));
  CHECK(trainer.parameter("norm.num_batches_tracked").values[0] ==
        static_cast<float>(2 * trainer.replicas()));
}

TEST_CASE("A split batch is the replicas' rows in turn", "[mpi]") {
  for (const std::string layout : {kSharded, kStaged}) {
    Trainer serial = start(kSerial);
    Trainer trainer = start(layout);
    const std::int64_t most = trainer.maxSplitRows();
    CHECK(most == kBatchSize / trainer.replicas());
    for (std::vector<std::int64_t> counts :
         {std::vector{most, most, most}, {3, 1, 4}, {0, 3, 0}, {1, 0, most}, {0, 0, 1}}) {
      counts.resize(trainer.replicas());
      const std::int64_t total = std::reduce(counts.begin(), counts.end());
      CAPTURE(layout, counts);
      const Rows own(std::reduce(counts.begin(), counts.begin() + trainer.replica()),
                     counts[trainer.replica()]);
      if (total == 0) {
        CHECK_REFUSED(trainer.step({}, Feed::Split), "0 rows over all replicas");
        continue;
      }
      const Rows whole(0, total);
      CHECK(trainer.step(own.batch(), Feed::Split).loss == Approx(serial.step(whole.batch()).loss));
      const Evaluation evaluation =
          trainer.evaluate(own.y.empty() ? Batch() : own.batch(), Feed::Split);
      CHECK(evaluation.loss == Approx(serial.evaluate(whole.batch()).loss));
      CHECK(evaluation.weight == static_cast<float>(total));
    }
    CHECK(trainer.rowsTaken() == serial.rowsTaken());
    checkClose(allParameters(trainer), allParameters(serial));
  }
}

TEST_CASE_METHOD(Shared, "What one rank gets wrong is refused on all", "[.mpi]") {
  const std::string last = "rank " + std::to_string(ranks->size() - 1);
  Trainer trainer = start(kSharded);
  Rows bad(0, 2);
  bad.y[1] = isLast ? 99 : 0;
  for (const Feed feed : {Feed::Whole, Feed::Split})
    CHECK_REFUSED(trainer.step(bad.batch(), feed), last + ": the batch, row 1: input 'y' holds 99");
  CHECK_REFUSED(trainer.step(Rows(0, isLast ? 7 : 1).batch(), Feed::Split), "takes at most");
  CHECK_REFUSED(trainer.step(Rows(0, isLast ? 3 : 4).batch()), "4 rows and " + last + " has 3");
  CHECK_REFUSED(trainer.step(Rows(isLast ? 1 : 0, 4).batch()), "have different values");
  const Rows rows(0, 2);
  CHECK_REFUSED(trainer.step(rows.batch(), isLast ? Feed::Split : Feed::Whole), "a split batch");
  CHECK_REFUSED(isLast ? trainer.finish() : void(trainer.step(rows.batch())),
                "rank 0 takes a step while " + last + " finishes");
  CHECK_REFUSED(trainer.parameter(isLast ? "first" : "third"), "different tensors");
  const Tensor own = {{6, kWidth}, Rows(ranks->rank(), 6).x};
  CHECK_REFUSED(trainer.setParameter("first", own.view()), "or values for them");
  CHECK_REFUSED(start(kStaged).step(Rows(0, isLast ? 3 : 4).batch(), Feed::Split),
                "the ranks of one replica must pass the same rows");
  CHECK_REFUSED(start(isLast ? kStaged : kSharded), "have different programs");
  CHECK_THROWS_WITH(Trainer(programFor(kSharded), {.threads = isLast ? -1 : 1}),
                    ContainsSubstring("threads must be"));

  Trainer untouched = start(kSharded);
  CHECK(train(trainer, 1) == train(untouched, 1));
}

TEST_CASE("A step that fails on a single rank is not taken") {
  ModelBuilder builder;
  const Value x = builder.input("x", {kRows});
  const Value w = builder.parameter("w", {}, Filled{0.5});
  const Values shrunk = whileLoop(
      "shrink", 3, {x}, [](const Values &carried) { return greater(amax(carried[0]), 1); },
      [&](const Values &carried) { return Values{carried[0] * w}; });
  const Program program = compile(builder.finish(mean(dropout(shrunk[0], 0.25))),
                                  {.train = {.batchSize = 4, .microBatchSize = 2}});
  const Tensor small = {{4}, {2, 3, 4, 5}};
  Trainer trainer(program);
  CHECK_THROWS_WITH(trainer.step({{"x", Tensor{{4}, {2, 3, 4, 99}}.view()}}),
                    ContainsSubstring("max_trips"));
  Trainer untouched(program);
  for (int step = 0; step < 3; ++step)
    CHECK(trainer.step({{"x", small.view()}}).loss == untouched.step({{"x", small.view()}}).loss);
  CHECK(trainer.stepsTaken() == 3);
}

TEST_CASE("Weights in memory are copied, converted and checked") {
  ModelBuilder builder;
  const Value x = builder.input("x", {kRows, 2});
  const Model model = builder.finish(mean(x * builder.parameter("w", {2}, Filled{0})) +
                                     builder.frozenParameter("count", {}, Filled{0}));
  const std::vector<std::int64_t> seven = {7};
  const TensorView count(seven, {});
  std::vector<double> values = {1, 2};
  const TensorView view(DType::Float64, {2}, std::as_bytes(std::span(values)));
  const Program program = compile(model.withWeights({{"w", view}, {"count", count}}), {});
  values[0] = NAN;
  CHECK(Trainer(program).parameter("w").values == std::vector<float>{1, 2});
  CHECK(Trainer(program).parameter("count").values == std::vector<float>{7});
  CHECK(program.inputNames() == std::vector<std::string>{"x"});

  CHECK_REFUSED(program.save(Scratch() / "program"), "its weights are in memory");
  CHECK_REFUSED(model.withWeights({{"v", view}, {"count", count}}),
                "missing: 'w' [2]; not in the model: 'v'");
  CHECK_REFUSED(Trainer(compile(model.withWeights({{"w", view}, {"count", count}}), {})),
                "must be finite");
}

TEST_CASE("Settings are read from a job file's keys") {
  const TrainingSettings settings = TrainingSettings::parse(
      R"({"model": {"frozen": ["a"], "split": {"z*": 1, "b": "none"}}, "train": {"seed": 7},
          "parallel": {"data": 2}, "strategy": {"sharding": {"level": "os"}}})");
  CHECK(settings.frozen == std::vector<std::string>{"a"});
  CHECK(settings.split.at(0).pattern == "z*");
  CHECK(settings.train.seed == 7);
  CHECK(settings.parallel.data == 2);
  CHECK(settings.strategy.sharding.value().stage == 1);
  CHECK(TrainingSettings::parse("").train.batchSize == TrainSettings().batchSize);

  const auto [text, message] = GENERATE(table<std::string, std::string>({
      {"optimizer: {lerning_rate: 1}", "optimizer.lerning_rate: unknown key; did you mean"},
      {"strategy: {lars: true}", "strategy.lars: rewrites the update of momentum"},
      {"model: {weights: w.safetensors}", "model.weights: belongs in a job file"},
      {"data: {text: a}", "data: belongs in a job file"},
      {"checkpoint: false", "checkpoint: belongs in a job file"},
      {"parallel: auto", "is left to the search"},
      {"[1]", "a mapping"},
  }));
  CHECK_REFUSED(TrainingSettings::parse(text), message);
}

} // namespace
} // namespace dtc::test

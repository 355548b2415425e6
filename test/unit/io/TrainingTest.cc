#include "runtime/training/Training.h"
#include "dtc/Export.h"
#include "runtime/comm/Communicator.h"
#include "runtime/format/Mesh.h"
#include "runtime/io/Json.h"
#include "test/unit/io/Scratch.h"

#include <cmath>

using namespace dtc;
using namespace dtc::runtime;
using namespace dtc::test;
using Catch::Matchers::ContainsSubstring;
using Numbers = std::vector<double>;
namespace fs = std::filesystem;

namespace {

/// A program with no commands, whose outputs lie on its inputs: a batch's loss is its first x, and
/// its weight is its first count.
struct EchoJob {
  EchoJob() {
    program->mesh = format::replicated(1);
    program->slots = 1;
    program->batch_size = program->micro_batch_size = 2;
    stage.arena_bytes = 256;
    stage.code = std::make_unique<format::CodeT>();
    stage.startup = std::make_unique<format::EntryPointT>();
    for (const auto &[name, offset] : {std::pair{"x", 0U}, {"count", 64U}}) {
      format::InputT &input = *stage.inputs.emplace_back(new format::InputT);
      input.name = name;
      input.slot_offsets = {offset};
    }
    for (auto *entry : {&stage.step, &stage.eval}) {
      *entry = std::make_unique<format::EntryPointT>();
      for (const auto &[name, offset] :
           {std::pair{"loss", 0U}, {"weight", 64U}, {"grad_norm", 64U}}) {
        format::OutputT &output = *(*entry)->outputs.emplace_back(new format::OutputT);
        output.name = name;
        output.offset = offset;
      }
    }
    addWeight();
    addRun();
  }

  void addWeight() {
    format::StateT &state = *stage.states.emplace_back(new format::StateT);
    state.name = "w";
    state.whole_shape = state.shape = {2};
    state.offset = 128;
    state.loaded = true;
    format::WeightSourceT &source = *program->weights.emplace_back(new format::WeightSourceT);
    source.state = "w";
    source.tensor = "stored";
    source.file = writeWeight({0x3f80, 0xc000});
  }

  void addRun() {
    program->run = std::make_unique<format::RunT>();
    program->run->steps = 3;
    program->run->checkpoint = true;
    program->run->data = std::make_unique<format::DataT>();
    program->run->data->kind = format::DataKind::Tensors;
    program->run->data->files = {writeRows({1, 2, 3, 4, 0, 8})};
    program->run->data->eval_fraction = 0.5;
  }

  fs::path writeWeight(const std::vector<std::uint16_t> &bits) const {
    return scratch.writeTensors("weights", {{"stored", DType::BFloat16, {std::ssize(bits)}}},
                                bytesOf(bits));
  }

  fs::path writeRows(const std::vector<float> &x) const {
    return scratch.writeTensors("rows", {{"x", DType::Float32, {6}}, {"count", DType::UInt8, {6}}},
                                bytesOf(x) + bytesOf<std::uint8_t>({1, 1, 1, 3, 0, 1}));
  }

  void run() const { train(dtc::Program(program), *createSoloCommunicator(), {.out = out}); }

  /// Null is -1.
  Numbers column(const char *key) const {
    Numbers values;
    std::ifstream lines(out / "metrics.jsonl");
    for (std::string line; std::getline(lines, line);)
      if (const Json json = Json::parse(line); json.contains(key))
        values.push_back(json[key].is_null() ? -1 : json[key].get<double>());
    return values;
  }

  Scratch scratch;
  fs::path out = scratch / "run";
  std::shared_ptr<format::ProgramT> program = std::make_shared<format::ProgramT>();
  format::StageT &stage = *program->stages.emplace_back(new format::StageT);
};

} // namespace

TEST_CASE_METHOD(EchoJob, "a run goes from weight files to an export") {
  run();
  CHECK(column("step") == Numbers{1, 2, 3});
  CHECK(column("loss") == Numbers{1, 3, 1});
  CHECK(column("epoch") == Numbers{1, 1, 2});
  CHECK(column("eval_loss") == Numbers{((4 * 3) + (8 * 1)) / 4.0});
  CHECK(Json::parse(readFile(out / "summary.json"))["ranks"][0]["planned_bytes"] == 256);
  const SafetensorsFile model(exportModel({.source = out, .destination = out / "export"}).weights);
  CHECK(elementsOf<float>(model.tensor("w").bytes) == std::vector<float>{1, -2});
}

TEST_CASE_METHOD(EchoJob, "evaluation follows eval_every and eval_rows") {
  program->run->eval_every = 2;
  program->run->eval_rows = 2;
  run();
  CHECK(column("eval_loss") == Numbers{4, 4});
}

TEST_CASE_METHOD(EchoJob, "a non-finite loss ends the run after its line") {
  writeRows({1, 2, NAN, 4, 5, 6});
  CHECK_THROWS_WITH(run(), ContainsSubstring("loss is non-finite (NaN) at step 2"));
  CHECK(column("loss") == Numbers{1, -1});
  CHECK(!fs::exists(out / "checkpoints"));
}

TEST_CASE_METHOD(EchoJob, "with loss scaling a non-finite loss is logged, and the run goes on") {
  for (const auto &[name, offset] : {std::pair{"loss_scale", 64U}, {"skipped", 0U}})
    *stage.step->outputs.emplace_back(new format::OutputT) = {.name = name, .offset = offset};
  writeRows({0, 2, INFINITY, 4, 5, 6});
  run();
  CHECK(column("loss") == Numbers{0, -1, 0});
  CHECK(column("loss_scale") == Numbers{1, 1, 1});
  CHECK_THAT(readFile(out / "metrics.jsonl"),
             Catch::Matchers::Matches(R"(.*"skipped": false.*\n.*"skipped": true.*\n.*false.*\n)"));
  CHECK(fs::exists(out / "checkpoints/step-3"));
}

TEST_CASE_METHOD(EchoJob, "the finish comes before the last evaluation and the checkpoint") {
  // It copies the second weight over the first, which is also the held-out loss.
  stage.finish = std::make_unique<format::EntryPointT>();
  stage.finish->commands.emplace_back(new format::CommandT)
      ->operation.Set(format::TapeCopyT{.rows = {1, false},
                                        .entries = 1,
                                        .entry_bytes = 4,
                                        .tape = 132,
                                        .index = 192,
                                        .value = 128});
  stage.eval->outputs.front()->offset = 128;
  program->run->eval_every = 2;
  run();
  CHECK(column("eval_loss") == Numbers{1, -2});
  const SafetensorsFile model(exportModel({.source = out, .destination = out / "export"}).weights);
  CHECK(elementsOf<float>(model.tensor("w").bytes) == std::vector<float>{-2, -2});
}

TEST_CASE_METHOD(EchoJob, "files that changed since compiling are refused before the run exists") {
  writeWeight({0, 0, 0});
  CHECK_REFUSED(run(), "weights: tensor 'stored': its shape is [3]");
  writeWeight({0, 0x7f80});
  CHECK_REFUSED(run(), "weights: tensor 'stored': element 1 is inf");
  scratch.writeTensors("rows", {{"x", DType::UInt8, {2, 2}}}, "1234");
  CHECK_REFUSED(run(), "rows: tensor 'x' has the shape [2, 2]");
  CHECK(!fs::exists(out));
}

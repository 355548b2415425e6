#include "dtc/Export.h"
#include "runtime/checkpoint/Checkpoint.h"
#include "runtime/checkpoint/CheckpointWriter.h"
#include "runtime/comm/Communicator.h"
#include "runtime/executor/Session.h"
#include "runtime/format/Stages.h"
#include "runtime/training/EventFile.h"
#include "runtime/training/MetricsLog.h"
#include "runtime/training/Progress.h"
#include "runtime/training/Resume.h"
#include "runtime/training/RunFolder.h"
#include "test/unit/io/Scratch.h"

#include <cmath>
#include <numeric>
#include <sstream>

using namespace dtc;
using namespace dtc::runtime;
using namespace dtc::test;
using Catch::Matchers::ContainsSubstring;
using format::ElementType;
using format::Role;
namespace fs = std::filesystem;

namespace {

/// A run with one checkpoint. Its weight takes several chunks.
struct SavedRun {
  SavedRun() : weight(600'000) {
    std::iota(weight.begin(), weight.end(), 0.0F);
    addState("w", Role::Parameter, ElementType::F32, {2, 300'000}, bytesOf(weight));
    addState("b", Role::Frozen, ElementType::F32, {1}, bytesOf<float>({1.5}));
    addState("b:moment", Role::Optimizer, ElementType::F32, {1}, bytesOf<float>({-2})).like = "b";
    addState("step", Role::Counter, ElementType::I64, {}, bytesOf<std::int64_t>({9}));
    program.mesh = format::replicated(1);
    program.batch_size = program.micro_batch_size = program.slots = 1;
    stage.code = std::make_unique<format::CodeT>();
    program.run = std::make_unique<format::RunT>();
    program.run->job_yaml = "train: {steps: 9}\n";
    const std::string config = R"({"n_layer": 2, "torch_dtype": "float16"})";
    auto &attachment = program.run->attachments.emplace_back(new format::AttachmentT);
    attachment->name = "config.json";
    attachment->bytes.assign(config.begin(), config.end());
    checkpoint = save(9);
  }

  format::StateT &addState(const char *name, Role role, ElementType type, Shape shape,
                           std::string bytes) {
    format::StateT &state = *stage.states.emplace_back(new format::StateT);
    state.name = name;
    state.role = role;
    state.type = type;
    state.whole_shape = state.shape = std::move(shape);
    state.offset = stage.arena_bytes;
    stage.host_offset = stage.arena_bytes += (bytes.size() / 64 * 64) + 64;
    values[name] = std::move(bytes);
    return state;
  }

  fs::path save(std::int64_t step) const {
    const auto communicator = createSoloCommunicator();
    Session session(Program(owner), *communicator, 1);
    for (const auto &state : stage.states)
      session.writeState(*state, 0, std::as_bytes(std::span(values.at(state->name))));
    CheckpointWriter writer(session, scratch / "run", checkpoint);
    writer.begin(step, {.position = 72, .rowsPerEpoch = 50});
    return writer.finish();
  }

  SafetensorsFile exported(ExportOptions options = {}) const {
    options.source = scratch / "run";
    options.destination = scratch / "out" / options.destination;
    return SafetensorsFile(exportModel(options).weights);
  }

  Scratch scratch;
  std::vector<float> weight;
  std::map<std::string, std::string> values;
  std::shared_ptr<format::ProgramT> owner = std::make_shared<format::ProgramT>();
  format::ProgramT &program = *owner;
  format::StageT &stage = *program.stages.emplace_back(new format::StageT);
  fs::path checkpoint;
};

} // namespace

TEST_CASE_METHOD(SavedRun, "a checkpoint holds all state and the position") {
  CHECK(checkpoint == scratch / "run/checkpoints/step-9");
  const Checkpoint reader(checkpoint);
  const Manifest &manifest = reader.manifest();
  CHECK(manifest.step == 9);
  CHECK(manifest.ranks == 1);
  CHECK(manifest.data.position == 72);
  CHECK(manifest.job == program.run->job_yaml);
  CHECK(manifest.tensors.size() == values.size());
  for (const SavedTensor &tensor : manifest.tensors) {
    std::string bytes;
    stream(reader.valueOf(tensor, 0), [&](std::span<const std::byte> chunk) {
      bytes.append(reinterpret_cast<const char *>(chunk.data()), chunk.size());
    });
    CHECK((bytes == values.at(tensor.name)));
  }
}

TEST_CASE_METHOD(SavedRun, "the newest checkpoint is found, and a failed save leaves none") {
  const fs::path newest = save(10);
  values["w"].replace(values["w"].size() - 4, 4, bytesOf<float>({NAN}));
  CHECK_THROWS_WITH(save(11), ContainsSubstring("step 11 is not saved: the parameter 'w'"));
  CHECK(std::distance(fs::directory_iterator(newest.parent_path()), {}) == 2);
  CHECK(findCheckpoints(scratch / "run") == std::vector{newest, checkpoint});
  CHECK(findCheckpoints(checkpoint) == std::vector{checkpoint});
  CHECK_REFUSED(findCheckpoints(scratch.folder), "has no checkpoint");
}

TEST_CASE_METHOD(SavedRun, "export writes parameters, or one kind of their state") {
  const SafetensorsFile model = exported();
  CHECK(model.names() == std::vector<std::string>{"b", "w"});
  CHECK(model.tensor("w").shape == Shape{2, 300'000});
  CHECK((elementsOf<float>(model.tensor("w").bytes) == weight));
  CHECK_THAT(readFile(scratch / "out/config.json"),
             ContainsSubstring(R"("torch_dtype": "float32")"));

  const SafetensorsFile narrow = exported({.destination = "narrow", .type = DType::BFloat16});
  CHECK(elementsOf<std::uint16_t>(narrow.tensor("b").bytes).front() == 0x3fc0);
  CHECK_THAT(readFile(scratch / "out/narrow/config.json"),
             ContainsSubstring(R"("dtype": "bfloat16")"));
  CHECK_REFUSED(exported({.destination = "half", .type = DType::Float16}), "tensor 'w'");

  const SafetensorsFile moments = exported({.destination = "moments", .state = "moment"});
  CHECK(moments.names() == std::vector<std::string>{"b"});
  CHECK(elementsOf<float>(moments.tensor("b").bytes).front() == -2);
  CHECK_REFUSED(exported({.state = "velocity"}), "they have moment");
}

TEST_CASE_METHOD(SavedRun, "16-bit and boolean state is saved, and derived state is not") {
  addState("b:low", Role::Optimizer, ElementType::BF16, {1}, bytesOf<std::uint16_t>({0x3fc0}))
      .like = "b";
  addState("b:mask", Role::Optimizer, ElementType::Bool, {1}, "\1").like = "b";
  addState("b:copy", Role::Derived, ElementType::F16, {1}, "").like = "b";
  save(10);
  const SafetensorsFile low = exported({.type = DType::Float16, .state = "low"});
  CHECK(elementsOf<std::uint16_t>(low.tensor("b").bytes).front() == 0x3e00);
  const SafetensorsFile masks = exported({.destination = "masks", .state = "mask"});
  CHECK(masks.tensor("b").type == DType::Bool);
  CHECK(masks.tensor("b").bytes.front() == std::byte{1});
  CHECK_REFUSED(exported({.state = "copy"}), "they have low, mask, moment");
}

TEST_CASE_METHOD(SavedRun, "only the newest checkpoints are kept") {
  program.run->checkpoint_keep = 2;
  const std::vector kept = {save(10), save(100)};
  CHECK(std::distance(fs::directory_iterator(checkpoint.parent_path()), {}) == 2);
  CHECK(listCheckpoints(scratch / "run") == std::vector{kept[1], kept[0]});
}

TEST_CASE_METHOD(SavedRun, "export replaces nothing unasked") {
  scratch.write("out/config.json", "mine");
  scratch.write("out/notes", "mine");
  CHECK_REFUSED(exported(), "config.json: already exists");
  CHECK(!fs::exists(scratch / "out/model.safetensors"));
  exported({.force = true});
  CHECK(readFile(scratch / "out/notes") == "mine");
  CHECK_REFUSED(exported({.destination = checkpoint / "attachments", .force = true}),
                "inside the checkpoint");
}

TEST_CASE_METHOD(SavedRun, "damage to any file of a checkpoint is named") {
  for (const char *name :
       {"rank-0.safetensors", "manifest.json", "manifest.xxh3", "attachments/config.json"}) {
    const fs::path path = checkpoint / name;
    const std::string whole = readFile(path);
    std::string flipped = whole;
    flipped[flipped.size() / 2] ^= 1;
    for (const std::string &damaged : {flipped, whole.substr(0, whole.size() - 5)}) {
      scratch.write(path, damaged);
      CHECK_REFUSED(exported(), path.filename());
    }
    fs::remove(path);
    CHECK_THROWS_AS(exported(), InputError);
    CHECK(!fs::exists(scratch / "out/model.safetensors"));
    scratch.write(path, whole);
  }
}

TEST_CASE_METHOD(SavedRun, "a manifest is not trusted") {
  Manifest manifest = readManifest(checkpoint);
  std::string expected = "not a file inside the checkpoint";
  SECTION("an attachment outside") { manifest.attachments[0].name = "../config.json"; }
  SECTION("a piece outside") { manifest.tensors[0].pieces[0].file = scratch / "other"; }
  SECTION("a piece past its tensor") {
    manifest.tensors[1].pieces[0].box.offset[0] = 1;
    expected = "lies outside the shape";
  }
  SECTION("a missing piece") {
    manifest.tensors[1].shape[0] = 3;
    expected = "do not fill it";
  }
  SECTION("a piece twice") {
    manifest.tensors[1].pieces.push_back(manifest.tensors[1].pieces[0]);
    expected = "do not fill it";
  }
  SECTION("more bytes than can be counted") {
    manifest.tensors[1].shape[0] = manifest.tensors[1].pieces[0].box.shape[0] = 1LL << 62;
    expected = "which is too large";
  }
  SECTION("a missing replica") {
    manifest.tensors[1].replicas = 2;
    expected = "do not fill it";
  }
  SECTION("a replica too many") {
    manifest.tensors[1].replicas = manifest.tensors[1].pieces[0].replica = 2;
    expected = "replica 2 of only 2";
  }
  writeManifest(manifest, checkpoint);
  CHECK_REFUSED(exported(), expected);

  scratch.write(checkpoint / "manifest.json", R"({"format": "dtc-checkpoint", "version": 2})");
  CHECK_REFUSED(exported(), "has version 2");
}

TEST_CASE("a run folder is neither shared nor overwritten") {
  const Scratch scratch;
  const fs::path path = scratch / "run";
  {
    const RunFolder unused(path, false);
    unused.rewind("first", 0, {});
    CHECK_REFUSED(RunFolder(path, false), "another job");
    CHECK(readFile(path / "job.yaml") == "first");
  }
  CHECK(!fs::exists(path));

  // This is what a job leaves if it is killed before its first step.
  scratch.write("run/metrics.jsonl", "");
  scratch.write("run/job.yaml", "killed");
  scratch.write(RunFolder(path, false).path() / "notes", "");
  {
    const RunFolder used(path, false);
    used.rewind("fourth", 0, {});
    scratch.write(used.metricsPath(), "{}\n");
  }
  CHECK_REFUSED(RunFolder(path, false), "--resume");
  CHECK(readFile(path / "job.yaml") == "fourth");

  scratch.write("job.yaml", "the user's own");
  CHECK_REFUSED(RunFolder(scratch.folder, true), "job.yaml: the run would overwrite");
}

TEST_CASE("a run is rewound to its checkpoint") {
  const Scratch scratch;
  const std::string kept = "{\"step\": 1}\n{\"step\": 2}\n";
  scratch.write("metrics.jsonl", kept + "{\"step\": 3}\n{\"step\": 1");
  for (const char *name : {"checkpoints/step-1", "checkpoints/step-2", "checkpoints/step-3",
                           "checkpoints/.step-4.77.partial", "abandoned/step-3"})
    scratch.write(fs::path(name) / "file", name);
  const RunFolder folder(scratch.folder, true);
  CHECK(folder.rewind("", 2, scratch / "checkpoints/step-2") ==
        std::vector{scratch / "abandoned/step-3.2"});
  CHECK(readFile(scratch / "abandoned/step-3.2/file") == "checkpoints/step-3");
  CHECK(std::distance(fs::directory_iterator(scratch / "checkpoints"), {}) == 2);
  CHECK(readFile(folder.metricsPath()) == kept);
  CHECK(folder.rewind("", 2, "elsewhere/step-2") == std::vector{scratch / "abandoned/step-2"});
}

TEST_CASE("two jobs are compared key by key") {
  CHECK(compareJobs("train:\n  seed: 0\n  steps: 4\ncheckpoint: true\n",
                    "train:\n  seed: 0\n  steps: 6\nstrategy:\n  amp:\n    dtype: float16\n"
                    "checkpoint:\n  keep: 2\n") ==
        std::vector<std::string>{"checkpoint.keep was not set, and is 2",
                                 "strategy.amp was not set, and is on",
                                 "train.steps was 4, and is 6"});
}

TEST_CASE("metrics keep every digit, and reach the file with no further call") {
  const Scratch scratch;
  MetricsLine line;
  line.reset(100000, 2.5);
  line.add("loss", 0.1F);
  line.add("grad_norm", NAN);
  MetricsLog log(scratch / "metrics", scratch / "events", 100000);
  log.append(line);
  for (int attempt = 0; attempt < 600 && fs::is_empty(scratch / "metrics"); ++attempt)
    std::this_thread::sleep_for(MetricsLog::kFlushInterval);
  CHECK(readFile(scratch / "metrics") ==
        "{\"step\": 100000, \"loss\": 0.10000000149011612, \"grad_norm\": null, "
        "\"time\": 2.5}\n");

  MetricsLog full("/dev/full", scratch / "events", 1);
  full.append(line);
  CHECK_THROWS_WITH(full.close(), ContainsSubstring("No space left"));
}

TEST_CASE("an event file is cut back to a step, wherever it was torn") {
  const Scratch scratch;
  std::string records;
  events::appendOpening(records, 127);
  std::vector<std::size_t> ends;
  for (const std::int64_t step : {127, 128, 129}) {
    std::string summary;
    events::appendScalar(summary, "loss", 1);
    events::appendSummary(records, step, 0, summary);
    ends.push_back(records.size());
  }
  events::seal(records);
  const auto sizeKept = [&](const std::string &bytes) {
    scratch.write("events", bytes);
    events::dropAfter(128, scratch / "events");
    return fs::file_size(scratch / "events");
  };
  for (std::size_t size = ends[0]; size <= ends[2]; ++size)
    CHECK(sizeKept(records.substr(0, size)) == (size < ends[1] ? ends[0] : ends[1]));
  records[ends[1] - 5] ^= 1;
  CHECK(sizeKept(records) == ends[0]);

  scratch.write("events.out.tfevents.9999999990.dtc", "");
  CHECK(events::nameNextFile(scratch.folder) == scratch / "events.out.tfevents.9999999991.dtc");
}

TEST_CASE("progress is rewritten on a terminal, and occasional elsewhere") {
  const auto show = [](bool isTerminal) {
    std::ostringstream stream;
    const Progress::Clock::time_point start;
    Progress progress(stream, isTerminal, 1, 100, "rows", start);
    for (int step = 1; step <= 3; ++step)
      progress.update(step, step, 8, start + std::chrono::seconds(2 * step));
    progress.note("note");
    return stream.str();
  };
  const std::string first = "step 1/100  loss 1  4 rows/s  3m18s left\n";
  CHECK(show(false) == first + "note\n");
  CHECK(show(true) == first + "\r\x1b[Kstep 2/100  loss 2  4 rows/s  3m16s left"
                              "\r\x1b[Kstep 3/100  loss 3  4 rows/s  3m14s left\r\x1b[Knote\n");
}

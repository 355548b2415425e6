#include "dtc/Trainer.h"

#include "dtc/Error.h"
#include "runtime/aoa/Aoa.h"
#include "runtime/api/CallerTensors.h"
#include "runtime/api/Lockstep.h"
#include "runtime/checkpoint/CheckpointWriter.h"
#include "runtime/checkpoint/Restore.h"
#include "runtime/format/Sizes.h"
#include "runtime/format/Stages.h"
#include "runtime/io/Checksum.h"
#include "runtime/io/File.h"
#include "runtime/io/Text.h"
#include "runtime/state/Agreement.h"
#include "runtime/state/LiveState.h"
#include "runtime/state/Weights.h"

#include <algorithm>
#include <exception>
#include <format>
#include <optional>

namespace fs = std::filesystem;

namespace dtc {
namespace {

using runtime::Arguments;
using runtime::Call;
using runtime::LazyTensor;
using runtime::PlacedState;

std::span<const std::byte> bytesOf(std::string_view text) { return std::as_bytes(std::span(text)); }

/// Covers what ranks that each build and compile a model may differ in. Of a job it leaves out the
/// text, whose paths may lead each rank to a copy of its own.
std::uint64_t digestOf(const Program &program) {
  const format::ProgramT &contents = program.contents();
  runtime::Checksum checksum;
  for (const format::StateT *state : format::statesOf(contents))
    checksum.update(bytesOf(state->name + toString(state->whole_shape)));
  if (!contents.run || contents.run->data)
    return checksum.value();
  checksum.update(bytesOf(contents.run->job_yaml));
  for (const auto &stage : contents.stages)
    for (const auto &constant : stage->constants)
      checksum.update(std::as_bytes(std::span(constant->bytes)));
  if (const TensorViews *weights = program.weightsInMemory())
    for (const auto &[name, view] : *weights)
      checksum.update(view.bytes);
  return checksum.value();
}

/// Whether every rank holds all of its replica's state.
bool isUncut(const format::ProgramT &program) {
  return program.mesh.pipeline() == 1 &&
         std::ranges::all_of(format::statesOf(program),
                             [](const format::StateT *state) { return state->cuts.empty(); });
}

} // namespace

bool isCudaAvailable() {
  try {
    runtime::requireGpu();
    return true;
  } catch (const Error &) {
    return false;
  }
}

int launchedRanks() { return runtime::launchedRankCount(); }

struct Trainer::Implementation {
  Implementation(const Program &program, const TrainerOptions &options)
      : ranks(program.ranks(), options.timeout) {
    agree(Call::Start, "programs: their settings, parameters or starting values differ",
          [&] { return program.ranks() > 1 ? digestOf(program) : 0; });
    ranks.run([&] {
      session.emplace(program, ranks.communicator(),
                      options.threads == 0 ? runtime::defaultThreadCount() : options.threads,
                      runtime::CudaOptions{.usesGraphs = options.cudaGraphs});
    });
    states = runtime::placeStates(session->program());
    ranks.runAgreed([&] { runtime::loadWeights(*session, program.weightsInMemory()); });
    ranks.run([&] {
      session->startUp();
      session->refresh();
    });
  }

  /// Begins a call whose arguments, of which `check` gives a digest, are the same on all ranks.
  void agree(Call call, std::string_view what, const std::function<std::uint64_t()> &check) {
    const std::vector<Arguments> all =
        ranks.meet(call, [&] { return Arguments{.digest = check()}; });
    for (std::size_t rank = 1; rank < all.size(); ++rank)
      if (all[rank].digest != all.front().digest)
        throw InputError(std::format("ranks 0 and {} have different {}", rank, what));
  }

  runtime::CallerBatch accept(Call call, const Batch &batch, Feed feed) {
    std::optional<runtime::CallerBatch> source;
    const std::vector<Arguments> all = ranks.meet(call, [&] {
      source.emplace(batch, feed, session->program());
      // A rank that found a bad row only within the step would leave the others in it.
      if (ranks.communicator().size() > 1)
        session->checkAllRows(*source);
      return source->summarize();
    });
    source->join(all, ranks.communicator().rank());
    return *source;
  }

  const PlacedState &findParameter(std::string_view name) const {
    for (const PlacedState &placed : states)
      if (format::isParameter(placed.state->role) && placed.state->name == name)
        return placed;
    throw InputError(std::format("the model has no parameter '{}'", name));
  }

  const PlacedState &findState(std::string_view parameter, std::string_view name) const {
    const std::string prefix = findParameter(parameter).state->name + ':';
    std::vector<std::string> known;
    for (const PlacedState &placed : states) {
      if (placed.state->like != parameter || !placed.state->name.starts_with(prefix))
        continue;
      const std::string kind = placed.state->name.substr(prefix.size());
      if (kind == name)
        return placed;
      known.push_back(kind);
    }
    throw InputError(std::format("the parameter '{}' has no state '{}'; it has {}", parameter, name,
                                 runtime::listed(known)));
  }

  /// Begins a read of the tensor that `name` names, or refuses.
  void agreeToRead(const std::function<std::string()> &name) {
    // A rank that needs no other to read it may as well do so alone.
    if (isUncut(session->program()))
      name();
    else
      agree(Call::Read, "tensors to read", [&] { return std::hash<std::string>()(name()); });
  }

  void readAll(const LazyTensor &tensor, std::span<std::byte> bytes) {
    std::exception_ptr refusal;
    ranks.run([&] {
      session->refresh();
      try {
        stream(tensor, [next = bytes.begin()](std::span<std::byte> chunk) mutable {
          next = std::ranges::copy(chunk, next).out;
        });
      } catch (const InputError &) {
        // Every rank reads every value, so all stop at the one that does not fit a cast.
        refusal = std::current_exception();
      }
    });
    if (refusal)
      std::rethrow_exception(refusal);
  }

  Tensor read(const std::function<const PlacedState &()> &find) {
    agreeToRead([&] { return find().state->name; });
    const PlacedState &placed = find();
    const LazyTensor whole =
        runtime::cast(gatherWhole(*session, placed), DType::Float32, placed.state->name);
    Tensor tensor = {whole.shape, std::vector<float>(elementCount(whole.shape))};
    readAll(whole, std::as_writable_bytes(std::span(tensor.values)));
    return tensor;
  }

  runtime::Lockstep ranks;
  std::optional<runtime::Session> session;
  std::vector<PlacedState> states;
  std::int64_t steps = 0;
  std::int64_t rows = 0;
};

Trainer::Trainer(const Program &program, const TrainerOptions &options)
    : self(std::make_unique<Implementation>(program, options)) {}

Trainer::Trainer(Trainer &&other) noexcept = default;
Trainer &Trainer::operator=(Trainer &&other) noexcept = default;
Trainer::~Trainer() = default;

StepResult Trainer::step(const Batch &batch, Feed feed) {
  const runtime::CallerBatch source = self->accept(Call::Step, batch, feed);
  StepResult result;
  self->ranks.run([&] {
    // The session has counted any step that failed.
    self->session->resumeAfter(self->steps);
    const runtime::Outputs &outputs = self->session->step(source);
    result = {.loss = outputs.at("loss"),
              .gradientNorm = outputs.at("grad_norm"),
              .learningRate = outputs.at("learning_rate"),
              .lossScale = runtime::scalesLoss(outputs) ? outputs.at("loss_scale") : 1,
              .skipped = runtime::wasSkipped(outputs)};
  });
  ++self->steps;
  self->rows += source.rows();
  return result;
}

Evaluation Trainer::evaluate(const Batch &batch, Feed feed) {
  const runtime::CallerBatch source = self->accept(Call::Evaluate, batch, feed);
  Evaluation evaluation;
  self->ranks.run([&] {
    const runtime::Outputs &outputs = self->session->evaluate(source);
    evaluation = {.loss = outputs.at("loss"), .weight = outputs.at("weight")};
  });
  return evaluation;
}

void Trainer::finish() {
  self->ranks.meet(Call::Finish, [] { return Arguments(); });
  self->ranks.run([&] { self->session->finish(); });
}

Tensor Trainer::parameter(std::string_view name) const {
  return self->read([&]() -> auto & { return self->findParameter(name); });
}

Tensor Trainer::state(std::string_view parameter, std::string_view name) const {
  return self->read([&]() -> auto & { return self->findState(parameter, name); });
}

void Trainer::setParameter(std::string_view name, const TensorView &value) {
  LazyTensor whole;
  self->agree(Call::Write, "parameters to set, or values for them", [&] {
    const format::StateT &state = *self->findParameter(name).state;
    runtime::checkView(value, format::toDType(state.type), name);
    if (value.shape != state.whole_shape)
      throw InputError(std::format("parameter '{}' has shape {}, not {}", name,
                                   toString(state.whole_shape), toString(value.shape)));
    whole = runtime::cast(runtime::borrowed(value), format::toDType(state.type),
                          std::format("the tensor for '{}'", name));
    // This also refuses a value that does not fit its type, before anything has changed.
    runtime::Checksum checksum;
    checksum.update(bytesOf(name));
    stream(whole, [&](std::span<std::byte> chunk) {
      if (!state.per_replica)
        checksum.update(chunk);
    });
    return checksum.value();
  });
  self->ranks.run([&] {
    // Before the first step this is the parameter's starting value, and so its shadows' too.
    for (const auto &own : self->session->stage().states)
      if (own->name == name || (own->shadow && own->like == name && self->steps == 0))
        writePiece(*self->session, *own,
                   runtime::cast(whole, format::toDType(own->type), own->name));
  });
}

TensorStream Trainer::parameters(std::string_view aoa) const {
  struct Cursor {
    std::map<std::string, runtime::aoa::Named> remaining;
    std::vector<std::byte> bytes;
    NamedTensor current;
  };
  const auto cursor = std::make_shared<Cursor>();
  self->agreeToRead([&] {
    runtime::LazyTensors sources;
    for (const PlacedState &placed : self->states)
      if (format::isParameter(placed.state->role))
        sources[placed.state->name] = gatherWhole(*self->session, placed);
    cursor->remaining = runtime::aoa::apply(aoa, "aoa", sources).tensors;
    return std::string(aoa);
  });
  std::erase_if(cursor->remaining, [](const auto &entry) { return entry.second.isConsumed; });

  return TensorStream([cursor, owner = self.get()]() -> const NamedTensor * {
    auto &[remaining, bytes, current] = *cursor;
    bytes = std::vector<std::byte>();
    if (remaining.empty())
      return nullptr;
    owner->agreeToRead([&] { return remaining.begin()->first; });
    const auto next = remaining.extract(remaining.begin());
    const LazyTensor &tensor = next.mapped().tensor;
    bytes.resize(runtime::byteSize(tensor.type, tensor.shape));
    owner->readAll(tensor, bytes);
    current = {.name = next.key(), .value = {tensor.type, tensor.shape, bytes}};
    return &current;
  });
}

fs::path Trainer::save(const fs::path &folder, const SaveOptions &options) const {
  self->agree(Call::Save, "folders to save in", [&] {
    if (folder.empty())
      throw InputError("a checkpoint needs a folder to be saved in");
    // Resuming from that folder would take the outer checkpoint, and not this one.
    if (runtime::isPresent(folder / runtime::kManifestName))
      throw InputError(std::format("{}: has a {}, so it counts as one checkpoint; save in the "
                                   "run's folder, or in a new one",
                                   folder.string(), runtime::kManifestName));
    if (options.keep < 0)
      throw InputError(std::format("cannot keep {} checkpoints", options.keep));
    runtime::checkNote(options.note);
    return fs::hash_value(folder);
  });
  self->ranks.run([&] { self->session->refresh(); });
  fs::path saved;
  self->ranks.runAgreed([&] {
    const fs::path latest = runtime::onFirstRank(self->ranks.communicator(), [&] {
      const std::vector<fs::path> earlier = runtime::listCheckpoints(folder);
      return earlier.empty() ? std::string() : earlier.front().string();
    });
    runtime::CheckpointWriter writer(*self->session, folder, latest, options.keep);
    writer.begin(self->steps, {.position = self->rows, .note = options.note});
    saved = writer.finish();
  });
  return saved;
}

Resumed Trainer::resume(const fs::path &folderOrCheckpoint) {
  self->agree(Call::Resume, "checkpoints to resume",
              [&] { return fs::hash_value(folderOrCheckpoint); });
  Resumed resumed;
  std::unique_ptr<runtime::Checkpoint> checkpoint;
  self->ranks.runAgreed([&] {
    checkpoint = openFirstWhole([&] { return runtime::findCheckpoints(folderOrCheckpoint); },
                                self->ranks.communicator(), resumed.warnings);
    for (std::string &line : match(self->session->program(), *checkpoint).describe())
      resumed.warnings.push_back(std::move(line));
  });
  self->ranks.run([&] {
    restore(*self->session, *checkpoint);
    self->session->refresh();
  });
  const runtime::Manifest &manifest = checkpoint->manifest();
  self->steps = manifest.step;
  self->rows = manifest.data.position;
  resumed.checkpoint = checkpoint->path();
  resumed.note = manifest.data.note;
  return resumed;
}

std::vector<std::string> Trainer::parameterNames() const {
  std::vector<std::string> names;
  for (const PlacedState &placed : self->states)
    if (format::isParameter(placed.state->role))
      names.push_back(placed.state->name);
  return names;
}

std::int64_t Trainer::stepsTaken() const { return self->steps; }

std::int64_t Trainer::rowsTaken() const { return self->rows; }

int Trainer::rank() const { return self->ranks.communicator().rank(); }

int Trainer::replica() const { return self->session->coordinate(format::Axis::Data); }

int Trainer::replicas() const { return self->session->program().mesh.data(); }

std::int64_t Trainer::maxSplitRows() const {
  return runtime::maxSplitRows(self->session->program());
}

} // namespace dtc

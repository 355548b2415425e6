#include "dtc/Trainer.h"

#include "dtc/Error.h"
#include "runtime/aoa/Aoa.h"
#include "runtime/comm/Communicator.h"
#include "runtime/executor/Session.h"
#include "runtime/format/Sizes.h"
#include "runtime/format/Stages.h"
#include "runtime/io/Convert.h"
#include "runtime/io/Safetensors.h"
#include "runtime/state/LiveState.h"
#include "runtime/state/Weights.h"

#include <algorithm>
#include <format>
#include <iostream>

namespace dtc {
namespace {

/// A view's fields are public, so they may have come apart since it was made.
void checkView(const TensorView &view, DType wanted, std::string_view name) {
  const std::size_t width = byteWidth(view.type);
  if (view.bytes.size() % width != 0 ||
      view.bytes.size() / width != static_cast<std::size_t>(elementCount(view.shape)))
    throw InputError(std::format("the tensor for '{}' has {} bytes, which do not make {} {}", name,
                                 view.bytes.size(), toString(view.type), toString(view.shape)));
  if (!runtime::isConvertible(view.type, wanted))
    throw InputError(std::format("'{}' takes {}, and {} does not convert to that", name,
                                 toString(wanted), toString(view.type)));
}

void convert(DType from, std::span<const std::byte> source, DType to,
             std::span<std::byte> destination, std::string_view name) {
  try {
    runtime::convert(from, source, to, destination);
  } catch (const InputError &error) {
    throw InputError(std::format("the tensor for '{}': {}", name, error.what()));
  }
}

/// The caller's tensors, checked against the program's inputs.
class CallerBatch final : public runtime::BatchSource {
public:
  CallerBatch(const Batch &batch, const format::ProgramT &program) : batch(batch) {
    const std::vector<const format::InputT *> inputs = format::inputsOf(program);
    for (const format::InputT *input : inputs) {
      const std::int64_t rows = checkedRows(*input);
      if (input != inputs.front() && rows != rowCount)
        throw InputError(std::format("input '{}' has {} rows, but '{}' has {}", input->name, rows,
                                     inputs.front()->name, rowCount));
      rowCount = rows;
    }
    if (rowCount < 1 || rowCount > program.batch_size)
      throw InputError(std::format("the batch has {} rows, but the program takes 1 to {}", rowCount,
                                   program.batch_size));
  }

  std::int64_t rows() const override { return rowCount; }

  void read(const format::InputT &input, std::int64_t row,
            std::span<std::byte> destination) const override {
    const TensorView &view = batch.at(input.name);
    const std::size_t rowBytes = view.bytes.size() / rowCount;
    convert(view.type, view.bytes.subspan(row * rowBytes, rowBytes), format::toDType(input.type),
            destination, input.name);
  }

  std::string describe(const format::InputT &input, std::int64_t row) const override {
    return std::format("the batch, row {}", row);
  }

private:
  std::int64_t checkedRows(const format::InputT &input) const {
    const auto found = batch.find(input.name);
    if (found == batch.end())
      throw InputError(std::format("the batch lacks the model's input '{}'", input.name));
    const TensorView &view = found->second;
    checkView(view, format::toDType(input.type), input.name);
    if (view.shape.empty() ||
        !std::ranges::equal(std::span(view.shape).subspan(1), input.row_shape)) {
      Shape wanted = input.row_shape;
      wanted.insert(wanted.begin(), kRows);
      throw InputError(std::format("input '{}' has shape {}, but the model takes {}", input.name,
                                   toString(view.shape), toString(wanted)));
    }
    return view.shape.front();
  }

  const Batch &batch;
  std::int64_t rowCount = 0;
};

std::unique_ptr<runtime::Communicator> joinRanks(int ranks) {
  if (ranks == 1)
    return runtime::createSoloCommunicator();
  if (!runtime::startedByLauncher())
    throw InputError(std::format("the program needs {0} ranks, but this process runs alone; start "
                                 "it with `mpiexec -n {0}`",
                                 ranks));
  return runtime::createMpiCommunicator();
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

struct Trainer::Implementation {
  Implementation(const Program &program, int threads, const runtime::CudaOptions &cuda)
      : communicator(joinRanks(program.ranks())), session(program, *communicator, threads, cuda),
        parameters(runtime::placeStates(session.program())) {
    std::erase_if(parameters, [](const runtime::PlacedState &placed) {
      return !format::isParameter(placed.state->role);
    });
    runtime::loadWeights(session);
    session.startUp();
    refresh();
  }

  CallerBatch accept(const Batch &batch) {
    const CallerBatch source(batch, session.program());
    // A rank that alone refused a row would leave the others waiting for it.
    if (communicator->size() > 1)
      session.checkAllRows(source);
    return source;
  }

  /// Calls `work`. An Error that the other ranks cannot know of ends them all.
  template <typename Work>
  decltype(auto) together(Work work) {
    try {
      return work();
    } catch (const InputError &) {
      throw;
    } catch (const Error &error) {
      if (communicator->size() > 1) {
        std::cerr << std::format("error: rank {}: {}\n", communicator->rank(), error.what());
        communicator->abort(1);
      }
      throw;
    }
  }

  const runtime::Outputs &step(const Batch &batch) {
    return together([&]() -> auto & { return session.step(accept(batch)); });
  }

  const runtime::Outputs &evaluate(const Batch &batch) {
    return together([&]() -> auto & { return session.evaluate(accept(batch)); });
  }

  void refresh() {
    together([&] { session.refresh(); });
  }

  void readAll(const runtime::LazyTensor &tensor, std::span<std::byte> bytes) {
    together([&] {
      session.refresh();
      stream(tensor, [next = bytes.begin()](std::span<std::byte> chunk) mutable {
        next = std::ranges::copy(chunk, next).out;
      });
    });
  }

  const runtime::PlacedState &findParameter(std::string_view name) const {
    for (const runtime::PlacedState &placed : parameters)
      if (placed.state->name == name)
        return placed;
    throw InputError(std::format("the model has no parameter '{}'", name));
  }

  std::unique_ptr<runtime::Communicator> communicator;
  runtime::Session session;
  std::vector<runtime::PlacedState> parameters;
};

Trainer::Trainer(const Program &program, const TrainerOptions &options)
    : implementation(std::make_unique<Implementation>(
          program, options.threads == 0 ? runtime::defaultThreadCount() : options.threads,
          runtime::CudaOptions{.usesGraphs = options.cudaGraphs})) {}

Trainer::Trainer(Trainer &&other) noexcept = default;
Trainer &Trainer::operator=(Trainer &&other) noexcept = default;
Trainer::~Trainer() = default;

StepResult Trainer::step(const Batch &batch) {
  const runtime::Outputs &outputs = implementation->step(batch);
  const bool isScaled = runtime::scalesLoss(outputs);
  return {.loss = outputs.at("loss"),
          .gradientNorm = outputs.at("grad_norm"),
          .learningRate = outputs.at("learning_rate"),
          .lossScale = isScaled ? outputs.at("loss_scale") : 1,
          .skipped = runtime::wasSkipped(outputs)};
}

Evaluation Trainer::evaluate(const Batch &batch) {
  const runtime::Outputs &outputs = implementation->evaluate(batch);
  return {.loss = outputs.at("loss"), .weight = outputs.at("weight")};
}

void Trainer::finish() {
  implementation->together([&] { implementation->session.finish(); });
}

std::vector<std::string> Trainer::parameterNames() const {
  std::vector<std::string> names;
  for (const runtime::PlacedState &placed : implementation->parameters)
    names.push_back(placed.state->name);
  return names;
}

Tensor Trainer::parameter(std::string_view name) const {
  const runtime::LazyTensor whole =
      runtime::cast(gatherWhole(implementation->session, implementation->findParameter(name)),
                    DType::Float32, std::string(name));
  Tensor tensor = {whole.shape, std::vector<float>(elementCount(whole.shape))};
  implementation->readAll(whole, std::as_writable_bytes(std::span(tensor.values)));
  return tensor;
}

void Trainer::setParameter(std::string_view name, const TensorView &value) {
  const format::StateT &state = *implementation->findParameter(name).state;
  checkView(value, format::toDType(state.type), name);
  if (value.shape != state.whole_shape)
    throw InputError(std::format("parameter '{}' has shape {}, not {}", name,
                                 toString(state.whole_shape), toString(value.shape)));
  const runtime::LazyTensor whole =
      runtime::cast(runtime::borrowed(value), format::toDType(state.type),
                    std::format("the tensor for '{}'", name));
  // A value that does not fit must be refused by all ranks, and before anything has changed.
  if (whole.type != value.type)
    stream(whole, [](std::span<std::byte>) {});
  if (const format::StateT *own = runtime::findState(implementation->session.stage(), name))
    writePiece(implementation->session, *own, whole);
}

TensorStream Trainer::parameters(std::string_view aoa) const {
  runtime::LazyTensors sources;
  for (const runtime::PlacedState &placed : implementation->parameters)
    sources[placed.state->name] = gatherWhole(implementation->session, placed);

  struct Cursor {
    std::map<std::string, runtime::aoa::Named> remaining;
    std::vector<std::byte> bytes;
    NamedTensor current;
  };
  const auto cursor = std::make_shared<Cursor>();
  cursor->remaining = runtime::aoa::apply(aoa, "aoa", sources).tensors;
  std::erase_if(cursor->remaining, [](const auto &entry) { return entry.second.isConsumed; });
  return TensorStream([cursor, owner = implementation.get()]() -> const NamedTensor * {
    auto &[remaining, bytes, current] = *cursor;
    bytes = std::vector<std::byte>();
    if (remaining.empty())
      return nullptr;
    const auto next = remaining.extract(remaining.begin());
    const runtime::LazyTensor &tensor = next.mapped().tensor;
    bytes.resize(runtime::byteSize(tensor.type, tensor.shape));
    owner->readAll(tensor, bytes);
    current = {.name = next.key(), .value = {tensor.type, tensor.shape, bytes}};
    return &current;
  });
}

int Trainer::rank() const { return implementation->communicator->rank(); }

} // namespace dtc

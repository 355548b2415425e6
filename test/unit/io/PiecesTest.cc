// State under every mesh that the ranks at hand can form, in programs that have no commands.
#include "dtc/Export.h"
#include "dtc/Trainer.h"
#include "runtime/checkpoint/CheckpointWriter.h"
#include "runtime/checkpoint/Restore.h"
#include "runtime/comm/Communicator.h"
#include "runtime/executor/Session.h"
#include "runtime/format/Mesh.h"
#include "runtime/format/Sizes.h"
#include "runtime/state/Agreement.h"
#include "runtime/state/LiveState.h"
#include "runtime/state/Weights.h"
#include "test/unit/io/Scratch.h"

#include <numeric>

using namespace dtc;
using namespace dtc::runtime;
using namespace dtc::test;
using format::Axis;
using format::Mesh;
using format::Role;
using Floats = std::vector<float>;
namespace fs = std::filesystem;

namespace {

std::vector<Mesh> meshesOf(int ranks) {
  std::vector<Mesh> meshes;
  for (int data = 1; data <= ranks; ++data)
    for (int shard = 1; shard <= data; ++shard)
      for (int tensor = 1; tensor <= ranks; ++tensor)
        if (data % shard == 0 && ranks % (data * tensor) == 0)
          meshes.emplace_back(data, shard, tensor, ranks / (data * tensor));
  return meshes;
}

/// Every element differs, and none is zero.
Floats countFrom(float first, const Shape &shape) {
  Floats values(elementCount(shape));
  std::iota(values.begin(), values.end(), first);
  return values;
}

/// A rank's piece of a matrix, element by element, as Program.fbs defines it.
Floats pieceOf(Floats values, const format::StateT &state, const Mesh &mesh, int rank) {
  Shape shape = state.whole_shape;
  for (const format::Cut &cut : state.cuts) {
    const std::int64_t group = cut.size() / cut.groups();
    const std::int64_t length = (group + sizeOf(mesh, cut.axis()) - 1) / sizeOf(mesh, cut.axis());
    const std::int64_t width = shape[1];
    const Floats before = std::exchange(values, {});
    shape[cut.dimension()] = cut.groups() * length;
    for (std::int64_t element = 0; element < elementCount(shape); ++element) {
      Shape index = {element / shape[1], element % shape[1]};
      std::int64_t &along = index[cut.dimension()];
      const std::int64_t inGroup =
          (coordinateOf(mesh, rank, cut.axis()) * length) + (along % length);
      along = (along / length * group) + inGroup;
      values.push_back(inGroup < group ? before[(index[0] * width) + index[1]] : 0);
    }
  }
  return values;
}

Floats valuesOf(const LazyTensor &tensor) {
  Floats values(elementCount(tensor.shape));
  tensor.read(boxOf(tensor.shape), std::as_writable_bytes(std::span(values)));
  return values;
}

struct CutAlong {
  Axis axis;
  int dimension = 0;
  std::int64_t groups = 1;
};

struct Matrix {
  std::string name;
  Shape shape;
  std::vector<CutAlong> cuts;
  bool onFirstStage = true;
  bool onLastStage = true;
  bool perReplica = false;

  Floats values(int replica = 0) const {
    return countFrom(
        static_cast<float>(name.front()) + static_cast<float>(perReplica ? 2 * replica : 0), shape);
  }
};

const std::vector<Matrix> kMatrices = {
    {"fused", {2, 21}, {{Axis::Tensor, 1, 3}, {Axis::Shard, 1}}, true, false},
    {"tied", {5, 3}, {{Axis::Tensor, 0}, {Axis::Shard, 1}}},
    {"single", {1, 1}, {{Axis::Shard, 0}}, false, true},
    {"copied", {2, 2}, {}},
    {"own", {3, 2}, {{Axis::Tensor, 0}}, false, true, true}};

const Matrix &matrixOf(const format::StateT &state) {
  return *std::ranges::find(kMatrices, state.name, &Matrix::name);
}

void declare(const Matrix &matrix, const Mesh &mesh, format::StageT &stage) {
  format::StateT &state = *stage.states.emplace_back(new format::StateT);
  state.name = matrix.name;
  state.role = Role::Parameter;
  state.loaded = true;
  state.per_replica = matrix.perReplica;
  state.shape = state.whole_shape = matrix.shape;
  for (const auto [axis, dimension, groups] : matrix.cuts) {
    std::int64_t &size = state.shape[dimension];
    state.cuts.emplace_back(axis, dimension, groups, size);
    size = groups * (((size / groups) + sizeOf(mesh, axis) - 1) / sizeOf(mesh, axis));
  }
  state.offset = std::exchange(stage.arena_bytes, stage.arena_bytes + 256);
}

Program programOn(const Mesh &mesh, const fs::path &weights = {}) {
  const auto program = std::make_shared<format::ProgramT>();
  program->mesh = mesh;
  program->batch_size = program->micro_batch_size = program->slots = 1;
  program->run = std::make_unique<format::RunT>();
  for (int index = 0; index < mesh.pipeline(); ++index) {
    format::StageT &stage = *program->stages.emplace_back(new format::StageT);
    stage.code = std::make_unique<format::CodeT>();
    stage.startup = std::make_unique<format::EntryPointT>();
    for (const Matrix &matrix : kMatrices)
      if ((matrix.onFirstStage && index == 0) ||
          (matrix.onLastStage && index == mesh.pipeline() - 1))
        declare(matrix, mesh, stage);
    stage.host_offset = stage.arena_bytes;
  }
  for (const Matrix &matrix : kMatrices)
    *program->weights.emplace_back(new format::WeightSourceT) = {
        .state = matrix.name, .file = weights, .tensor = matrix.name};
  return Program(program);
}

fs::path writeWeights(const Scratch &scratch) {
  std::vector<TensorInfo> layout;
  std::string payload;
  for (const Matrix &matrix : kMatrices) {
    layout.push_back({.name = matrix.name, .shape = matrix.shape});
    payload += bytesOf(matrix.values());
  }
  return scratch.writeTensors("weights", layout, payload);
}

void checkPieces(const Session &session, const std::function<Floats(const Matrix &)> &expected) {
  for (const auto &state : session.stage().states) {
    CAPTURE(state->name);
    CHECK(valuesOf(readPiece(session, *state)) == pieceOf(expected(matrixOf(*state)), *state,
                                                          session.program().mesh,
                                                          session.communicator().rank()));
  }
}

/// The replicas' values differ by 2 each, so their mean is exact.
Floats meanOf(const Matrix &matrix, int replicas) {
  return countFrom((matrix.values().front() + matrix.values(replicas - 1).front()) / 2,
                   matrix.shape);
}

fs::path loadGatherAndSave(const Mesh &mesh, Communicator &communicator, const fs::path &weights,
                           const fs::path &run) {
  Session session(programOn(mesh, weights), communicator, 1);
  loadWeights(session);
  checkPieces(session, [](const Matrix &matrix) { return matrix.values(); });

  const int replica = session.coordinate(Axis::Data);
  for (const auto &state : session.stage().states)
    writePiece(session, *state, borrowed({matrixOf(*state).values(replica), state->whole_shape}));
  for (const PlacedState &placed : placeStates(session.program()))
    CHECK(valuesOf(gatherWhole(session, placed)) == matrixOf(*placed.state).values(replica));

  CheckpointWriter writer(session, run, {});
  writer.begin(1, {});
  return writer.finish();
}

void checkEveryMesh(Communicator &communicator) {
  const Scratch scratch;
  const fs::path shared = onFirstRank(communicator, [&] { return scratch.folder.string(); });
  for (int count = 0; const Mesh &saved : meshesOf(communicator.size())) {
    CAPTURE(saved.data(), saved.shard(), saved.tensor(), saved.pipeline());
    const fs::path folder = loadGatherAndSave(saved, communicator, writeWeights(scratch),
                                              shared / std::to_string(count++));
    for (const Mesh &resumed : meshesOf(communicator.size())) {
      Session session(programOn(resumed), communicator, 1);
      restore(session, *openVerified(folder, communicator));
      checkPieces(session, [&](const Matrix &matrix) {
        return resumed.data() == saved.data() ? matrix.values(session.coordinate(Axis::Data))
                                              : meanOf(matrix, saved.data());
      });
    }
    const SafetensorsFile model(
        exportModel({.source = folder, .destination = scratch / "export", .force = true}).weights);
    for (const Matrix &matrix : kMatrices)
      CHECK(elementsOf<float>(model.tensor(matrix.name).bytes) == meanOf(matrix, saved.data()));
  }
  communicator.barrier();
}

} // namespace

TEST_CASE("blocks are a piece without its padding, and the holders' blocks fill a state once") {
  for (const Mesh &mesh : meshesOf(24)) {
    const Program program = programOn(mesh);
    for (const auto &[state, replicas, holders] : placeStates(program.contents())) {
      const Floats values = matrixOf(*state).values();
      const LazyTensor whole = borrowed({values, state->whole_shape});
      std::vector<std::vector<Box>> boxes(replicas);
      for (const auto [rank, replica] : holders) {
        std::vector<Part> parts;
        for (const Block &block : blocksOf(*state, mesh, rank)) {
          parts.push_back({block.local, slice(whole, block.whole)});
          boxes.at(replica).push_back(block.whole);
        }
        CHECK(valuesOf(assemble(whole.type, state->shape, parts)) ==
              pieceOf(values, *state, mesh, rank));
      }
      for (const std::vector<Box> &own : boxes)
        CHECK(tile(own, whole.shape));
    }
  }
}

TEST_CASE("state goes from weights to pieces, and through a checkpoint to an export") {
  checkEveryMesh(*createSoloCommunicator());
}

TEST_CASE("state goes from any mesh to any other", "[.mpi]") {
  checkEveryMesh(*createMpiCommunicator());
}

TEST_CASE("a trainer reads and writes whole parameters under any mesh", "[.mpi]") {
  const Scratch scratch;
  for (const Mesh &mesh : meshesOf(createMpiCommunicator()->size())) {
    Trainer trainer(programOn(mesh, writeWeights(scratch)), {.threads = 1});
    CHECK(trainer.parameterNames().size() == kMatrices.size());
    std::map<std::string, Floats> gathered;
    for (const auto &[name, value] :
         trainer.parameters("copied^T, own -> joined, axis=0 fused -> _"))
      gathered[name] = elementsOf<float>(value.bytes);
    CHECK(gathered == std::map<std::string, Floats>{
                          {"joined", {99, 101, 100, 102, 111, 112, 113, 114, 115, 116}},
                          {"single", {115}},
                          {"tied", countFrom(116, {5, 3})}});
    for (const Matrix &matrix : kMatrices) {
      CHECK(trainer.parameter(matrix.name).values == matrix.values());
      const Floats other = countFrom(-100, matrix.shape);
      trainer.setParameter(matrix.name, {other, matrix.shape});
      CHECK(trainer.parameter(matrix.name).values == other);
    }
  }
}

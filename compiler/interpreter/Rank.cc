#include "compiler/interpreter/Rank.h"

#include "compiler/interpreter/Frame.h"
#include "compiler/interpreter/Pieces.h"
#include "dialects/dist/Dist.h"

using namespace mlir;

namespace dtc::interpreter {
namespace {

bool hasBuffers(ModuleOp module) {
  return module.walk([](exec::ViewOp) { return WalkResult::interrupt(); }).wasInterrupted();
}

} // namespace

Rank::Rank(ModuleOp module, const BatchLayout &layout, Precision precision, const Mesh &mesh,
           int64_t index)
    : layout(layout), precision(precision), symbols(module), mesh(mesh), module(module),
      index(index),
      memory(hasBuffers(module) ? std::make_unique<Memory>(module, layout) : nullptr) {
  for (train::StateOp state : module.getOps<train::StateOp>()) {
    checkCuts(state, mesh);
    if (auto along = dyn_cast<train::CoordinateAttr>(state.getInitial())) {
      Tensor value = readState(state);
      llvm::fill(value.elements, coordinate(along.getAxis()));
      writeState(state, value);
    }
  }
}

std::vector<Tensor> Rank::run(func::FuncOp function, const Batch &batch,
                              std::optional<int64_t> slot, Rendezvous &rendezvous) {
  this->batch = &batch;
  this->rendezvous = &rendezvous;
  inFlight.clear();
  if (memory) {
    memory->forgetScratch();
    writeInputs();
  }
  std::vector<Tensor> results = Frame(*this, slot).call(function.getBody(), {});
  if (!inFlight.empty())
    throw Fault(function.getOperation(), "the function returns without waiting for a ticket");
  return results;
}

void Rank::writeInputs() {
  for (train::InputOp input : module.getOps<train::InputOp>()) {
    Buffer buffer = bufferOf(input);
    for (int64_t slot = 0; slot < layout.slots; ++slot)
      llvm::copy(readInput(input, slot).bytes(), &buffer[buffer.size() / layout.slots * slot]);
  }
}

Tensor Rank::readState(train::StateOp state) const {
  auto type = cast<ShapedType>(state.getType());
  if (memory)
    return Tensor::fromBytes(type.getElementType(), type.getShape(), bufferOf(state).data());
  auto found = states.find(state);
  return found != states.end() ? found->second
                               : Tensor::poison(type.getElementType(), type.getShape());
}

void Rank::writeState(train::StateOp state, const Tensor &value) {
  if (memory)
    llvm::copy(value.bytes(), bufferOf(state).begin());
  else
    states.insert_or_assign(state, Tensor(value));
}

RowRange Rank::rowsOf(int64_t slot) const {
  if (slot < 0 || slot >= layout.slots)
    throw Fault("there is no slot {0}: each replica has {1}", slot, layout.slots);
  int64_t microBatch = (slot * layout.replicas) + coordinate(dist::kDataAxis);
  int64_t first = std::min(microBatch * layout.microBatchSize, batch->rows);
  return {first, std::min(layout.microBatchSize, batch->rows - first)};
}

Tensor Rank::readInput(train::InputOp input, int64_t slot) const {
  auto found = batch->inputs.find(input.getSymName());
  if (found == batch->inputs.end())
    throw Fault("the batch has no input '{0}'", input.getSymName());
  RowRange rows = rowsOf(slot);
  return found->second.rows(rows.first, rows.count);
}

} // namespace dtc::interpreter

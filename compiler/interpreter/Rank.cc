#include "compiler/interpreter/Rank.h"

#include "compiler/interpreter/Frame.h"

using namespace mlir;

namespace dtc::interpreter {
namespace {

bool hasBuffers(ModuleOp module) {
  return module.walk([](exec::ViewOp) { return WalkResult::interrupt(); }).wasInterrupted();
}

} // namespace

Rank::Rank(ModuleOp module, const BatchLayout &layout, Precision precision, int64_t index)
    : layout(layout), precision(precision), symbols(module), module(module), index(index),
      memory(hasBuffers(module) ? std::make_unique<Memory>(module, layout) : nullptr) {}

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
    throw Fault("the function returns without waiting for a collective");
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
  int64_t first = std::min(((slot * layout.replicas) + index) * layout.microBatchSize, batch->rows);
  return {first, std::min(layout.microBatchSize, batch->rows - first)};
}

Tensor Rank::readInput(train::InputOp input, int64_t slot) const {
  auto found = batch->inputs.find(input.getSymName());
  if (found == batch->inputs.end())
    throw Fault("the batch has no input '{0}'", input.getSymName());
  RowRange rows = rowsOf(slot);
  return found->second.rows(rows.first, rows.count);
}

size_t Rank::startSum(Operation *collective, std::vector<Tensor> terms,
                      std::optional<int64_t> nonzeros) {
  for (const Tensor &term : terms) {
    int64_t count =
        llvm::count_if(term.elements, [](Element element) { return element.real != 0; });
    if (nonzeros && count > *nonzeros)
      throw Fault("{0} elements are not zero, but at most {1} were promised", count, *nonzeros);
  }
  return rendezvous->post(index, collective, std::move(terms));
}

std::vector<Tensor> Rank::finishSum(size_t ticket) {
  std::vector<std::vector<Tensor>> ranks = rendezvous->collect(ticket);
  std::vector<Tensor> sums = ranks.front();
  for (const std::vector<Tensor> &terms : llvm::drop_begin(ranks)) {
    for (auto [sum, term] : llvm::zip_equal(sums, terms)) {
      for (auto [total, element] : llvm::zip_equal(sum.elements, term.elements)) {
        total.real += element.real;
        if (precision == Precision::Rounded && !sum.type.isF64())
          total.real = static_cast<float>(total.real);
      }
    }
  }
  return sums;
}

} // namespace dtc::interpreter

#include "compiler/Lowering.h"

#include "compiler/codegen/Commands.h"
#include "compiler/codegen/LibraryCommands.h"
#include "dialects/dist/Dist.h"
#include "passes/analysis/BatchLayout.h"
#include "passes/support/Functions.h"
#include "runtime/format/Mesh.h"
#include "runtime/format/Version.h"

#include <set>

using namespace mlir;
using namespace dtc::train;

namespace dtc::compiler {

void registerDialects(DialectRegistry &registry) {
  registry.insert<dist::DistDialect, exec::ExecDialect, func::FuncDialect, TrainDialect>();
  registerHostCodeDialects(registry);
}

static std::unique_ptr<format::StateT> describeState(StateOp op) {
  static_assert(getMaxEnumValForRole() == static_cast<unsigned>(format::Role::MAX));
  const auto type = cast<RankedTensorType>(op.getType());
  auto state = std::make_unique<format::StateT>();
  state->name = op.getSymName().str();
  state->role = static_cast<format::Role>(op.getRole());
  state->like = op.getLike().value_or("").str();
  state->type = describeElement(type);
  state->whole_shape = state->shape = type.getShape().vec();
  state->offset = Addresses::ofDeclaration(op);
  state->loaded = isa<LoadedAttr>(op.getInitial());
  state->per_replica = op.getPerReplica();
  return state;
}

static std::unique_ptr<format::InputT> describeInput(InputOp op, const BatchLayout &batch) {
  const auto type = cast<RankedTensorType>(op.getType());
  auto input = std::make_unique<format::InputT>();
  input->name = op.getSymName().str();
  input->type = describeElement(type);
  input->row_shape = type.getShape().drop_front().vec();
  const int64_t slotBytes =
      countElements(type.getShape(), batch.microBatchSize) * byteWidth(type.getElementType());
  for (const int64_t slot : llvm::seq(batch.slots))
    input->slot_offsets.push_back(Addresses::ofDeclaration(op) + slot * slotBytes);
  if (const ArrayAttr bounds = op.getBoundsAttr())
    for (const IndexBoundAttr bound : bounds.getAsRange<IndexBoundAttr>())
      input->bounds.emplace_back(bound.getBegin(), bound.getEnd(), bound.getLimit(),
                                 bound.getIgnorable());
  return input;
}

static std::vector<uint8_t> bytesOf(DenseElementsAttr elements) {
  // MLIR packs booleans into bits.
  if (elements.getElementType().isInteger(1))
    return {elements.value_begin<bool>(), elements.value_end<bool>()};
  return {elements.getRawData().begin(), elements.getRawData().end()};
}

static void describeMemory(ModuleOp module, const BatchLayout &batch, format::StageT &stage) {
  for (const StateOp state : module.getOps<StateOp>())
    stage.states.push_back(describeState(state));
  for (const InputOp input : module.getOps<InputOp>())
    stage.inputs.push_back(describeInput(input, batch));
  std::set<int64_t> seen;
  module.walk([&](exec::ConstantOp op) {
    const int64_t offset = op.getOffsetAttr().getInt();
    if (!seen.insert(offset).second)
      return;
    format::ConstantT &constant =
        *stage.constants.emplace_back(std::make_unique<format::ConstantT>());
    constant.offset = offset;
    constant.bytes = bytesOf(op.getValue());
  });
}

std::unique_ptr<format::ProgramT> emitProgram(ModuleOp lowered) {
  const auto batch = BatchLayout::of(lowered);
  if (failed(batch) || !lowered->hasAttr(exec::kArenaBytesAttr)) {
    emitError(lowered.getLoc(), "only a module that dtc-lower has planned can become a program");
    return nullptr;
  }
  lowered.getContext()->loadAllAvailableDialects();

  auto program = std::make_unique<format::ProgramT>();
  program->version = format::programVersion();
  program->mesh = format::replicated(static_cast<int>(batch->replicas));
  program->batch_size = batch->batchSize;
  program->micro_batch_size = batch->microBatchSize;
  program->slots = static_cast<int>(batch->slots);
  format::StageT &stage = *program->stages.emplace_back(std::make_unique<format::StageT>());
  describeMemory(lowered, *batch, stage);

  const auto offsetOf = [&](StringRef name) {
    return lowered->getAttrOfType<IntegerAttr>(name).getInt();
  };
  stage.arena_bytes = offsetOf(exec::kArenaBytesAttr);
  stage.host_offset = offsetOf(exec::kHostOffsetAttr);

  if (failed(findFunction(lowered, kStartupFunction)) ||
      failed(findFunction(lowered, kStepFunction)) || failed(findFunction(lowered, kEvalFunction)))
    return nullptr;
  CommandEmitter commands(lowered, batch->microBatchSize, offsetOf(exec::kScratchOffsetAttr));
  // In the order of kEntryPoints.
  const std::array entries{&stage.startup, &stage.step, &stage.eval, &stage.refresh, &stage.finish};
  for (auto [name, entry] : llvm::zip_equal(kEntryPoints, entries))
    if (auto function = lowered.lookupSymbol<func::FuncOp>(name))
      *entry = commands.emit(function);
  auto code = commands.link();
  if (failed(code))
    return nullptr;
  stage.code = std::make_unique<format::CodeT>(std::move(*code));
  return program;
}

} // namespace dtc::compiler

#include "compiler/Lowering.h"

#include "compiler/codegen/Commands.h"
#include "compiler/codegen/CommunicationCommands.h"
#include "compiler/codegen/KernelModule.h"
#include "compiler/codegen/LibraryCommands.h"
#include "dialects/dist/Dist.h"
#include "passes/analysis/BatchLayout.h"
#include "passes/analysis/Target.h"
#include "passes/support/Functions.h"
#include "runtime/format/Version.h"

#include <set>

using namespace mlir;
using namespace dtc::train;

namespace dtc::compiler {

void registerDialects(DialectRegistry &registry) {
  registry.insert<dist::DistDialect, exec::ExecDialect, func::FuncDialect, TrainDialect>();
  registerKernelDialects(registry);
}

static std::unique_ptr<format::StateT> describeState(StateOp op) {
  static_assert(getMaxEnumValForRole() == static_cast<unsigned>(format::Role::MAX));
  const auto type = cast<RankedTensorType>(op.getType());
  auto state = std::make_unique<format::StateT>();
  state->name = op.getSymName().str();
  state->role = static_cast<format::Role>(op.getRole());
  state->like = op.getLike().value_or("").str();
  state->type = describeElement(type);
  state->shape = type.getShape().vec();
  llvm::append_range(state->whole_shape, op.getWholeShape());
  if (const ArrayAttr cuts = op.getCutsAttr())
    for (const CutAttr cut : cuts.getAsRange<CutAttr>())
      state->cuts.emplace_back(*describeAxis(cut.getAxis()), cut.getDimension(), cut.getGroups(),
                               cut.getSize());
  state->offset = Addresses::ofDeclaration(op);
  state->loaded = isa<LoadedAttr>(op.getInitial());
  state->per_replica = op.getPerReplica();
  state->shadow = op.isShadow();
  if (auto coordinate = dyn_cast<CoordinateAttr>(op.getInitial()))
    state->coordinate = *describeAxis(coordinate.getAxis());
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

/// IR that is written by hand may name any axis.
static LogicalResult checkAxes(ModuleOp module) {
  const auto check = [](Operation *op, StringAttr axis) {
    if (describeAxis(axis))
      return WalkResult::advance();
    return WalkResult(op->emitError() << "a program cannot have the mesh axis " << axis);
  };
  const WalkResult result = module.walk([&](Operation *op) {
    if (isa<exec::AllReduceOp, exec::CollectiveOp>(op))
      return check(op, op->getAttrOfType<StringAttr>("axis"));
    if (auto exchange = dyn_cast<exec::ExchangeOp>(op);
        exchange && exchange.getAxis() != dist::kPipelineAxis)
      return WalkResult(op->emitError("a program can exchange only between pipeline stages"));
    if (!isa<StateOp>(op))
      return WalkResult::advance();
    return op->getAttrDictionary().walk(
        [&](CutAttr cut) { return check(op, cut.getAxis()); },
        [&](CoordinateAttr coordinate) { return check(op, coordinate.getAxis()); });
  });
  return failure(result.wasInterrupted());
}

static std::unique_ptr<format::StageT> emitStage(ModuleOp module, const BatchLayout &batch,
                                                 Emission emission) {
  if (!module->hasAttr(exec::kArenaBytesAttr)) {
    emitError(module.getLoc(), "only a module that dtc-lower has planned can become a program");
    return nullptr;
  }
  if (failed(checkAxes(module)) || failed(findFunction(module, kStartupFunction)) ||
      failed(findFunction(module, kStepFunction)) || failed(findFunction(module, kEvalFunction)))
    return nullptr;

  auto stage = std::make_unique<format::StageT>();
  describeMemory(module, batch, *stage);
  const auto offsetOf = [&](StringRef name) {
    return module->getAttrOfType<IntegerAttr>(name).getInt();
  };
  stage->arena_bytes = offsetOf(exec::kArenaBytesAttr);
  stage->host_offset = offsetOf(exec::kHostOffsetAttr);

  CommandEmitter commands(module, batch.microBatchSize, offsetOf(exec::kScratchOffsetAttr),
                          emission);
  // In the order of kEntryPoints.
  const std::array entries{&stage->startup, &stage->step, &stage->eval, &stage->refresh,
                           &stage->finish};
  for (auto [name, entry] : llvm::zip_equal(kEntryPoints, entries))
    if (auto function = module.lookupSymbol<func::FuncOp>(name))
      *entry = commands.emit(function);
  stage->origins = commands.takeOrigins();
  if (emission == Emission::Outline)
    return stage;
  auto code = commands.link();
  if (failed(code))
    return nullptr;
  stage->code = std::make_unique<format::CodeT>(std::move(*code));
  return stage;
}

format::Mesh describeMesh(ModuleOp root) {
  const auto sizeOf = [stage = dist::stagesOf(root).front()](StringRef axis) {
    return static_cast<int>(dist::axisSize(stage, axis));
  };
  return {sizeOf(dist::kDataAxis), sizeOf(dist::kShardAxis), sizeOf(dist::kTensorAxis),
          sizeOf(dist::kPipelineAxis)};
}

std::unique_ptr<format::ProgramT> emitProgram(ModuleOp lowered, Emission emission) {
  const SmallVector<ModuleOp> stages = dist::stagesOf(lowered);
  const auto batch = BatchLayout::of(stages.front());
  if (failed(batch))
    return nullptr;
  lowered.getContext()->loadAllAvailableDialects();

  auto program = std::make_unique<format::ProgramT>();
  program->version = format::programVersion();
  program->target = targetsCuda(lowered) ? format::Target::Cuda : format::Target::Cpu;
  program->mesh = describeMesh(lowered);
  program->batch_size = batch->batchSize;
  program->micro_batch_size = batch->microBatchSize;
  program->slots = static_cast<int>(batch->slots);
  for (const ModuleOp stage : stages)
    if (!program->stages.emplace_back(emitStage(stage, *batch, emission)))
      return nullptr;
  return program;
}

} // namespace dtc::compiler

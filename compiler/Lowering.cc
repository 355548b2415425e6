#include "compiler/Lowering.h"

#include "compiler/codegen/Commands.h"
#include "dialects/dist/Dist.h"
#include "passes/analysis/BatchLayout.h"
#include "passes/support/Functions.h"
#include "runtime/format/Version.h"

#include <set>

using namespace mlir;
using namespace dtc::train;

namespace dtc::compiler {

void registerDialects(DialectRegistry &registry) {
  registry.insert<dist::DistDialect, exec::ExecDialect, func::FuncDialect, TrainDialect>();
  registerHostCodeDialects(registry);
}

static format::ElementType describeElement(Type element) {
  if (element.isF32())
    return format::ElementType::F32;
  if (element.isF64())
    return format::ElementType::F64;
  if (element.isBF16())
    return format::ElementType::BF16;
  if (element.isF16())
    return format::ElementType::F16;
  return element.isInteger(1) ? format::ElementType::Bool : format::ElementType::I64;
}

static std::unique_ptr<format::StateT> describeState(StateOp op) {
  static_assert(getMaxEnumValForRole() == static_cast<unsigned>(format::Role::MAX));
  const auto type = cast<RankedTensorType>(op.getType());
  auto state = std::make_unique<format::StateT>();
  state->name = op.getSymName().str();
  state->role = static_cast<format::Role>(op.getRole());
  state->like = op.getLike().value_or("").str();
  state->type = describeElement(type.getElementType());
  state->shape = type.getShape().vec();
  state->offset = Addresses::ofDeclaration(op);
  state->loaded = isa<LoadedAttr>(op.getInitial());
  return state;
}

static std::unique_ptr<format::InputT> describeInput(InputOp op, const BatchLayout &batch) {
  const auto type = cast<RankedTensorType>(op.getType());
  auto input = std::make_unique<format::InputT>();
  input->name = op.getSymName().str();
  input->type = describeElement(type.getElementType());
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

static void describeMemory(ModuleOp module, const BatchLayout &batch, format::ProgramT &program) {
  for (const StateOp state : module.getOps<StateOp>())
    program.states.push_back(describeState(state));
  for (const InputOp input : module.getOps<InputOp>())
    program.inputs.push_back(describeInput(input, batch));
  std::set<int64_t> seen;
  module.walk([&](exec::ConstantOp op) {
    const int64_t offset = op.getOffsetAttr().getInt();
    if (!seen.insert(offset).second)
      return;
    format::ConstantT &constant =
        *program.constants.emplace_back(std::make_unique<format::ConstantT>());
    constant.offset = offset;
    constant.bytes = bytesOf(op.getValue());
  });
}

std::unique_ptr<format::ProgramT> emitProgram(ModuleOp lowered) {
  const auto batch = BatchLayout::of(lowered);
  const auto planned = lowered->getAttrOfType<IntegerAttr>(exec::kArenaBytesAttr);
  if (failed(batch) || !planned) {
    emitError(lowered.getLoc(), "only a module that dtc-lower has planned can become a program");
    return nullptr;
  }
  lowered.getContext()->loadAllAvailableDialects();

  auto program = std::make_unique<format::ProgramT>();
  program->version = format::programVersion();
  program->replicas = static_cast<int>(batch->replicas);
  program->batch_size = batch->batchSize;
  program->micro_batch_size = batch->microBatchSize;
  program->slots = static_cast<int>(batch->slots);
  describeMemory(lowered, *batch, *program);

  CommandEmitter commands(lowered, batch->microBatchSize, planned.getInt());
  for (auto [name, entryPoint] : {std::pair(kStartupFunction, &program->startup),
                                  {kStepFunction, &program->step},
                                  {kEvalFunction, &program->eval}}) {
    const auto function = findFunction(lowered, name);
    if (failed(function))
      return nullptr;
    *entryPoint = commands.emit(*function);
  }
  auto code = commands.link();
  if (failed(code))
    return nullptr;
  program->code = std::make_unique<format::CodeT>(std::move(*code));
  program->arena_bytes = planned.getInt() + commands.scratchBytes();
  return program;
}

} // namespace dtc::compiler

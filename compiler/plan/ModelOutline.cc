#include "compiler/plan/ModelOutline.h"

#include "compiler/Compilation.h"
#include "compiler/CustomPasses.h"
#include "compiler/RowCoupling.h"
#include "compiler/plan/Draft.h"
#include "passes/Passes.h"
#include "passes/pipeline/Units.h"
#include "passes/support/Functions.h"
#include "passes/support/OpFacts.h"
#include "passes/support/Regions.h"

#include "mlir/Pass/PassRegistry.h"
#include "mlir/Transforms/Passes.h"

#include <format>

using namespace mlir;
using namespace dtc::train;

namespace dtc::compiler {
namespace {

double elementsOf(mlir::Value value) { return static_cast<double>(countElements(shapeOf(value))); }

/// The parameter that the value is, or is a view of, or else null.
ReadOp parameterBehind(mlir::Value value) {
  while (value.getDefiningOp()->hasTrait<View>())
    value = value.getDefiningOp()->getOperand(0);
  auto read = value.getDefiningOp<ReadOp>();
  return read && !hasRows(shapeOf(read)) ? read : ReadOp();
}

std::vector<ModelUnit> measure(const pipeline::Units &cut) {
  std::vector<ModelUnit> units(std::max<int64_t>(cut.count, 1));
  DenseSet<std::pair<Attribute, int64_t>> held;
  DenseSet<mlir::Value> handedOn;
  for (const auto &[op, index] : cut.unitOf) {
    ModelUnit &unit = units[index];
    unit.flops += costOf(op, /*rows=*/1);
    for (const mlir::Value result : op->getResults())
      if (!isFree(result) && hasRows(shapeOf(result)))
        unit.activations += elementsOf(result);
    for (const mlir::Value input : inputsOf(op)) {
      const auto *source = cut.unitOf.find(input.getDefiningOp());
      if (ReadOp read = parameterBehind(input);
          read && held.insert({read.getSourceAttr(), index}).second)
        unit.parameters += elementsOf(read);
      if (source != cut.unitOf.end() && source->second != index && handedOn.insert(input).second)
        units[source->second].handedOn += elementsOf(input);
    }
  }
  return units;
}

std::string describe(const RowCoupling &coupling) {
  const auto place = coupling.location->findInstanceOf<FileLineColLoc>();
  if (!place || place.getLine() == 0)
    return coupling.cause;
  return std::format("{} ({}:{})", coupling.cause, place.getFilename().str(), place.getLine());
}

} // namespace

ModelOutline outlineModel(const Job &job, const CompileOptions &options) {
  const PreparedJob prepared = prepare(job, /*excuse=*/[](const std::string &) {});
  Compilation compilation(prepared, quietly(options));
  const CustomPasses custom = loadCustomPasses(options);
  compilation.run([&](PassManager &passes) {
    passes.addPass(createCheckModelPass());
    for (const std::string &text : custom.model)
      (void)parsePassPipeline(text, passes);
    if (!custom.model.empty())
      passes.addPass(createCheckModelPass());
    // The loss and its weight may each read the labels.
    passes.addPass(createCSEPass());
  });
  const auto model = compilation.module().lookupSymbol<func::FuncOp>(kModelFunction);
  eraseDeadOps(model);

  ModelOutline outline;
  if (const auto coupling = findRowCoupling(model))
    outline.rowCoupling = describe(*coupling);
  model->walk([&](Operation *op) {
    ++outline.ops;
    for (const mlir::Value result : op->getResults())
      outline.hasSequences |= hasRows(shapeOf(result)) && rankOf(result) >= 3;
  });
  // Guards that make no pipeline leave a model that still runs on one stage.
  const pipeline::Units units = pipeline::findUnits(model, 1, 1).value_or(pipeline::Units());
  outline.units = measure(units);
  outline.maxParts = std::max<int64_t>(units.maxParts, 1);
  return outline;
}

} // namespace dtc::compiler

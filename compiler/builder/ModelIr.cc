#include "compiler/builder/ModelIr.h"

#include "compiler/builder/Diagnostics.h"
#include "dialects/train/Train.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Parser/Parser.h"

namespace dtc::compiler {
namespace {

Declaration declarationOf(llvm::StringRef name, mlir::Type type) {
  return {.name = name.str(), .type = elementTypeOf(type), .shape = shapeOf(type)};
}

} // namespace

std::unique_ptr<mlir::MLIRContext> makeModelContext() {
  auto context = std::make_unique<mlir::MLIRContext>(mlir::MLIRContext::Threading::DISABLED);
  context->printOpOnDiagnostic(false);
  context->loadDialect<mlir::func::FuncDialect, train::TrainDialect>();
  return context;
}

mlir::OwningOpRef<mlir::ModuleOp> parseModel(const ModelContents &model,
                                             mlir::MLIRContext &context) {
  Diagnostics diagnostics(&context);
  auto module = mlir::parseSourceString<mlir::ModuleOp>(model.source, &context, model.sourceName);
  diagnostics.check(mlir::success(static_cast<bool>(module)));
  return module;
}

std::string sourceOf(mlir::ModuleOp module) {
  std::string source;
  llvm::raw_string_ostream stream(source);
  module.print(stream, mlir::OpPrintingFlags().enableDebugInfo().assumeVerified());
  return source;
}

void listDeclarations(mlir::ModuleOp module, ModelContents &model) {
  for (auto input : module.getOps<train::InputOp>())
    model.inputs.push_back(declarationOf(input.getSymName(), input.getType()));
  for (auto state : module.getOps<train::StateOp>())
    if (train::isWeight(state.getRole()))
      model.parameters.push_back(declarationOf(state.getSymName(), state.getType()));
}

Shape shapeOf(mlir::Type tensor) {
  Shape shape = llvm::cast<mlir::ShapedType>(tensor).getShape().vec();
  std::ranges::replace(shape, mlir::ShapedType::kDynamic, kRows);
  return shape;
}

DType elementTypeOf(mlir::Type tensor) {
  const mlir::Type element = llvm::cast<mlir::ShapedType>(tensor).getElementType();
  if (element.isInteger())
    return element.isInteger(1) ? DType::Bool : DType::Int64;
  return element.isF64() ? DType::Float64 : DType::Float32;
}

} // namespace dtc::compiler

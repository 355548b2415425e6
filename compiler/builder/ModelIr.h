// Between the public types and IR.
#pragma once

#include "compiler/builder/ModelContents.h"

#include "mlir/IR/BuiltinOps.h"

#include <memory>

namespace dtc::compiler {

/// A context on one thread, with the dialects that a model may use.
std::unique_ptr<mlir::MLIRContext> makeModelContext();

/// Parses and verifies. Throws InputError.
mlir::OwningOpRef<mlir::ModuleOp> parseModel(const ModelContents &model,
                                             mlir::MLIRContext &context);

/// Text for ModelContents::source, which keeps the locations.
std::string sourceOf(mlir::ModuleOp module);

/// Fills in a model's inputs and parameters.
void listDeclarations(mlir::ModuleOp module, ModelContents &model);

/// Of a tensor type that the train dialect allows.
Shape shapeOf(mlir::Type tensor);
DType elementTypeOf(mlir::Type tensor);

} // namespace dtc::compiler

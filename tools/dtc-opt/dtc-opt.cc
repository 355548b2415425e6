#include "compiler/Lowering.h"
#include "compiler/interpreter/checks/Checks.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

int main(int argc, char **argv) {
  mlir::registerCanonicalizerPass();
  mlir::registerCSEPass();
  mlir::registerSymbolDCEPass();
  dtc::registerPassesAndPipelines();
  dtc::interpreter::registerCheckPasses();

  mlir::DialectRegistry registry;
  dtc::compiler::registerDialects(registry);
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, "dtc's pass driver\n", registry));
}

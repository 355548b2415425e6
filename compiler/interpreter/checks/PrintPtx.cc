#include "compiler/Lowering.h"
#include "compiler/interpreter/checks/Checks.h"
#include "compiler/interpreter/checks/Harness.h"
#include "passes/analysis/Target.h"

using namespace mlir;

namespace dtc::interpreter {

#define GEN_PASS_DEF_PRINTPTXPASS
#include "compiler/interpreter/checks/Checks.h.inc"

namespace {

struct PrintPtxPass : impl::PrintPtxPassBase<PrintPtxPass> {
  void runOnOperation() override {
    OwningOpRef<ModuleOp> lowered = getOperation().clone();
    targetCuda(*lowered);
    if (failed(interpreter::runPipeline(*lowered, "dtc-lower")))
      return signalPassFailure();
    const std::unique_ptr<format::ProgramT> program = compiler::emitProgram(*lowered);
    if (!program)
      return signalPassFailure();
    for (const auto &stage : program->stages)
      llvm::outs() << stage->code->ptx;
    llvm::outs().flush();
  }
};

} // namespace
} // namespace dtc::interpreter

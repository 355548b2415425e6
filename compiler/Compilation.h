#pragma once

#include "compiler/Lowering.h"
#include "compiler/Preparation.h"
#include "compiler/builder/Diagnostics.h"

#include "mlir/Pass/PassManager.h"

namespace dtc::compiler {

/// One trip of a model through the passes, in a context of its own. Failures throw InputError.
class Compilation {
public:
  using PassSetup = llvm::function_ref<void(mlir::PassManager &)>;

  /// Parses the model, and runs no pass. `job` must outlast the last one.
  Compilation(const PreparedJob &job, const CompileOptions &options);

  /// Runs the job's pipeline. `instrument` gets the manager once the passes are in it.
  void lower(PassSetup instrument = nullptr);
  /// Runs the passes that `build` adds.
  void run(PassSetup build);
  /// After lowering.
  std::unique_ptr<format::ProgramT> emit(Emission emission);

  mlir::ModuleOp module() { return *root; }
  Diagnostics &diagnostics() { return reports; }

private:
  const PreparedJob &job;
  /// The job's, with the custom passes of the options if there are any.
  PipelineSettings settings;
  std::filesystem::path dumpFolder;
  std::vector<std::filesystem::path> plugins;
  std::unique_ptr<mlir::MLIRContext> context;
  mlir::OwningOpRef<mlir::ModuleOp> root;
  Diagnostics reports;
};

/// Tells the program where its weights and data are.
Program finishProgram(PreparedJob job, std::unique_ptr<format::ProgramT> program);

} // namespace dtc::compiler

#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassInstrumentation.h"

#include <filesystem>
#include <map>
#include <string>

namespace dtc::compiler {

/// Writes the module between the passes of a pipeline: 00-model.mlir, then a file named after each
/// pass. A file's first line is the dtc-opt command that makes the next. Passes that run on each
/// pipeline stage alone get a series of their own, in a folder named after the stage.
class PassDump final : public mlir::PassInstrumentation {
public:
  /// Makes the folder, and removes an earlier dump from it. Throws InputError.
  PassDump(std::filesystem::path folder, llvm::ArrayRef<std::filesystem::path> plugins);

  void runBeforePass(mlir::Pass *pass, mlir::Operation *op) override;
  void runAfterPass(mlir::Pass *pass, mlir::Operation *op) override;
  /// Writes the result of the last pass.
  void finish(mlir::ModuleOp module);

private:
  struct Series {
    std::string fileName() const;

    std::filesystem::path folder;
    int count = 0;
    std::string lastPass;
  };

  void write(Series &series, mlir::Operation *module, const std::string &heading);

  std::string pluginFlags;
  Series root;
  std::map<std::string, Series> stages;
  /// A failure waits here for finish(), since nothing may be thrown through the pass manager.
  std::string error;
};

} // namespace dtc::compiler

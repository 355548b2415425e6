#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassInstrumentation.h"

#include <filesystem>
#include <string>

namespace dtc::compiler {

/// Writes the module between the passes of a pipeline: 00-model.mlir, then a file named after each
/// pass. A file's first line is the dtc-opt command that makes the next.
class PassDump final : public mlir::PassInstrumentation {
public:
  /// Makes the folder, and removes an earlier dump from it. Throws InputError.
  explicit PassDump(std::filesystem::path folder);

  void runBeforePass(mlir::Pass *pass, mlir::Operation *op) override;
  /// Writes the result of the last pass.
  void finish(mlir::ModuleOp module);

private:
  void write(mlir::Operation *module, const std::string &heading);
  std::string fileName() const;

  std::filesystem::path folder;
  int count = 0;
  std::string lastPass = "model";
  /// A failure waits here for finish(), since nothing may be thrown through the pass manager.
  std::string error;
};

} // namespace dtc::compiler

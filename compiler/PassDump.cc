#include "compiler/PassDump.h"

#include "dtc/Error.h"
#include "runtime/io/Shell.h"

#include "mlir/Pass/Pass.h"
#include "llvm/Support/Regex.h"

#include <format>
#include <fstream>

namespace fs = std::filesystem;

namespace dtc::compiler {
namespace {

constexpr std::string_view kMark = "// dtc: ";

bool isDumped(const fs::path &file) {
  std::error_code ignored;
  if (!llvm::Regex("^[0-9]+-.*\\.mlir$").match(file.filename().string()) ||
      !fs::is_regular_file(file, ignored))
    return false;
  std::string start(kMark.size(), '\0');
  std::ifstream(file).read(start.data(), std::ssize(start));
  return start == kMark;
}

/// With its stages' folders, unless they hold something else.
void removeDump(const fs::path &folder) {
  std::error_code ignored;
  for (const fs::directory_entry &entry : fs::directory_iterator(folder, ignored)) {
    const bool isStage = llvm::Regex("^stage[0-9]+$").match(entry.path().filename().string()) &&
                         fs::is_directory(entry.symlink_status(ignored));
    if (isStage)
      removeDump(entry);
    if (isStage || isDumped(entry))
      fs::remove(entry, ignored);
  }
}

} // namespace

PassDump::PassDump(fs::path folder, llvm::ArrayRef<fs::path> plugins)
    : root{.folder = std::move(folder), .lastPass = "model"} {
  for (const fs::path &plugin : plugins)
    pluginFlags += " --load-pass-plugin=" + runtime::quoteForShell(fs::absolute(plugin).string());
  std::error_code failure;
  fs::create_directories(root.folder, failure);
  if (failure)
    throw InputError(
        std::format("{}: cannot make the folder: {}", root.folder.string(), failure.message()));
  removeDump(root.folder);
}

void PassDump::runBeforePass(mlir::Pass *pass, mlir::Operation *op) {
  auto module = llvm::dyn_cast<mlir::ModuleOp>(op);
  if (!module)
    return;
  Series *series = &root;
  if (op->getParentOp() != nullptr) {
    const std::string name = module.getName().value_or("stage").str();
    series = &stages.try_emplace(name, Series{root.folder / name, 0, "stage"}).first->second;
  }
  std::string pipeline;
  llvm::raw_string_ostream stream(pipeline);
  pass->printAsTextualPipeline(stream);
  write(*series, op,
        std::format("next, dtc-opt {}{} --pass-pipeline={}", series->fileName(), pluginFlags,
                    runtime::quoteForShell(std::format("builtin.module({})", pipeline))));
  // Passes on stages run together, under an adaptor that has no name.
  series->lastPass = pass->getArgument().empty() ? "stages" : pass->getArgument().str();
}

void PassDump::runAfterPass(mlir::Pass *pass, mlir::Operation *op) {
  if (op->getParentOp() != nullptr || !pass->getArgument().empty())
    return;
  for (mlir::ModuleOp stage : llvm::cast<mlir::ModuleOp>(op).getOps<mlir::ModuleOp>()) {
    if (const auto found = stages.find(stage.getName().value_or("stage").str());
        found != stages.end()) {
      write(found->second, stage, std::format("this goes into ../{}", root.fileName()));
      found->second.lastPass = "stage";
    }
  }
}

void PassDump::finish(mlir::ModuleOp module) {
  write(root, module, "this is the input of code generation");
  if (!error.empty())
    throw Error(error);
}

void PassDump::write(Series &series, mlir::Operation *module, const std::string &heading) {
  std::string text = std::format("{}{}\n", kMark, heading);
  llvm::raw_string_ostream stream(text);
  // A stage prints as it would on its own.
  mlir::OwningOpRef<mlir::Operation *> alone = module->getParentOp() ? module->clone() : nullptr;
  (alone ? alone.get() : module)->print(stream);
  std::error_code ignored;
  fs::create_directory(series.folder, ignored);
  const fs::path file = series.folder / series.fileName();
  if (!(std::ofstream(file) << text << std::flush))
    error = std::format("{}: cannot write", file.string());
  ++series.count;
}

std::string PassDump::Series::fileName() const {
  return std::format("{:02}-{}.mlir", count, lastPass);
}

} // namespace dtc::compiler

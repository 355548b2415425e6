#include "compiler/PassDump.h"

#include "dtc/Error.h"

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

} // namespace

PassDump::PassDump(fs::path folder) : folder(std::move(folder)) {
  std::error_code failure;
  fs::create_directories(this->folder, failure);
  if (failure)
    throw InputError(
        std::format("{}: cannot make the folder: {}", this->folder.string(), failure.message()));
  for (const fs::path &file : fs::directory_iterator(this->folder, failure))
    if (isDumped(file))
      fs::remove(file, failure);
}

void PassDump::runBeforePass(mlir::Pass *pass, mlir::Operation *op) {
  if (op->getParentOp() != nullptr)
    return;
  std::string pipeline;
  llvm::raw_string_ostream stream(pipeline);
  pass->printAsTextualPipeline(stream);
  write(op,
        std::format("next, dtc-opt {} --pass-pipeline='builtin.module({})'", fileName(), pipeline));
  // Passes on functions run together, under an adaptor that has no name.
  lastPass = pass->getArgument().empty() ? "function-passes" : pass->getArgument().str();
}

void PassDump::finish(mlir::ModuleOp module) {
  write(module, "this is the input of code generation");
  if (!error.empty())
    throw Error(error);
}

void PassDump::write(mlir::Operation *module, const std::string &heading) {
  std::string text = std::format("{}{}\n", kMark, heading);
  llvm::raw_string_ostream stream(text);
  module->print(stream);
  const fs::path file = folder / fileName();
  if (!(std::ofstream(file) << text << std::flush))
    error = std::format("{}: cannot write", file.string());
  ++count;
}

std::string PassDump::fileName() const { return std::format("{:02}-{}.mlir", count, lastPass); }

} // namespace dtc::compiler

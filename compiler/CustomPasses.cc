#include "compiler/CustomPasses.h"

#include "compiler/Plugins.h"
#include "dtc/Error.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"

#include <format>
#include <mutex>

namespace fs = std::filesystem;

namespace dtc::compiler {
namespace {

struct Phase {
  std::string_view name;
  std::vector<std::string> CustomPasses::*passes;
};

/// In the order of PassPhase.
constexpr std::array kPhases{Phase{"model", &CustomPasses::model},
                             Phase{"step", &CustomPasses::step},
                             Phase{"stage", &CustomPasses::stage}};

/// At the commas that stand outside all brackets and quotes.
std::vector<std::string> splitPipeline(llvm::StringRef pipeline) {
  std::vector<std::string> passes(1);
  int depth = 0;
  char quote = 0;
  for (const char letter : pipeline) {
    if (quote != 0)
      quote = letter == quote ? '\0' : quote;
    else if (letter == '"' || letter == '\'')
      quote = letter;
    else
      depth += llvm::StringRef("({").contains(letter) - llvm::StringRef(")}").contains(letter);
    if (letter == ',' && depth == 0 && quote == 0)
      passes.emplace_back();
    else
      passes.back() += letter;
  }
  for (std::string &pass : passes)
    pass = llvm::StringRef(pass).trim().str();
  return passes;
}

/// MLIR's report starts with the name of its buffer or its parser, and goes on to quote the text.
/// What is wrong with an option's value goes to standard error instead.
std::string causeIn(llvm::StringRef complaint) {
  for (const llvm::StringRef lead : {"error: ", "<Pass-Options-Parser>: "})
    if (complaint.contains(lead))
      return complaint.split(lead).second.split('\n').first.str();
  return complaint.trim().split('\n').first.str();
}

void checkPass(const std::string &text, std::string_view phase) {
  mlir::OpPassManager passes(mlir::ModuleOp::getOperationName());
  std::string complaint;
  llvm::raw_string_ostream stream(complaint);
  if (!text.empty() && succeeded(mlir::parsePassPipeline(text, passes, stream)))
    return;
  throw InputError(std::format(
      "--pass {}:{}: {}. `dtc-opt --help` lists dtc's passes and their options, and --plugin loads "
      "others",
      phase, text, text.empty() ? "expected a pass" : causeIn(complaint)));
}

} // namespace

CustomPasses loadCustomPasses(const CompileOptions &options) {
  CustomPasses custom;
  if (options.plugins.empty() && options.passes.empty())
    return custom;
  // MLIR has one registry for the whole process.
  static std::mutex registry;
  const std::scoped_lock lock(registry);
  static std::once_flag once;
  std::call_once(once, registerPassesAndPipelines);
  for (const fs::path &library : options.plugins)
    loadPlugin(library);
  for (const CustomPass &given : options.passes) {
    const Phase &phase = kPhases.at(static_cast<std::size_t>(given.phase));
    for (std::string &text : splitPipeline(given.pipeline)) {
      checkPass(text, phase.name);
      (custom.*phase.passes).push_back(std::move(text));
    }
  }
  return custom;
}

std::optional<std::string> flagOfCustomPass(std::string_view name, const CustomPasses &passes) {
  for (const Phase &phase : kPhases)
    for (const std::string &text : passes.*phase.passes)
      if (llvm::StringRef(text).split('{').first.rtrim() == llvm::StringRef(name))
        return std::format("--pass {}:{}", phase.name, text);
  return std::nullopt;
}

} // namespace dtc::compiler

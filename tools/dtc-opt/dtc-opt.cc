#include "compiler/Lowering.h"
#include "compiler/Plugins.h"
#include "compiler/interpreter/checks/Checks.h"
#include "dtc/Error.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"

#include <span>

namespace {

/// Returns the other arguments. MLIR would load a plugin too late for its passes to become flags,
/// and carry on past one that it cannot load.
std::vector<char *> loadPlugins(std::span<char *> arguments) {
  std::vector<char *> others;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const llvm::StringRef argument = arguments[i];
    const auto [flag, library] = argument.split('=');
    if (flag != "--load-pass-plugin" && flag != "-load-pass-plugin")
      others.push_back(arguments[i]);
    else if (!library.empty())
      dtc::compiler::loadPlugin(library.str());
    else if (flag == argument && ++i < arguments.size())
      dtc::compiler::loadPlugin(arguments[i]);
    else
      throw dtc::InputError("--load-pass-plugin needs a library");
  }
  return others;
}

} // namespace

int main(int argc, char **argv) {
  dtc::registerPassesAndPipelines();
  dtc::interpreter::registerCheckPasses();

  std::vector<char *> arguments;
  try {
    arguments = loadPlugins({argv, argv + argc});
  } catch (const dtc::Error &error) {
    llvm::errs() << "error: " << error.what() << "\n";
    return 2;
  }

  mlir::DialectRegistry registry;
  dtc::compiler::registerDialects(registry);
  return mlir::asMainReturnCode(mlir::MlirOptMain(
      static_cast<int>(arguments.size()), arguments.data(), "dtc's pass driver\n", registry));
}

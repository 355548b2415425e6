#include "compiler/Plugins.h"

#include "dtc/Error.h"

#include "mlir/Tools/Plugins/PassPlugin.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/CrashRecoveryContext.h"
#include "llvm/Support/ErrorHandling.h"

#include <dlfcn.h>

#include <format>
#include <set>

namespace fs = std::filesystem;

namespace dtc::compiler {
namespace {

/// What cmake/PluginStamp.cc.in left in the file. A plugin for plain MLIR has no stamp.
llvm::Expected<std::optional<std::string>> readStamp(const fs::path &file) {
  auto object = llvm::object::ObjectFile::createObjectFile(file.string());
  if (!object)
    return object.takeError();
  for (const llvm::object::SectionRef section : object->getBinary()->sections())
    if (llvm::expectedToOptional(section.getName()) == ".dtc.version")
      return llvm::expectedToOptional(section.getContents()).value_or("").split('\0').first.str();
  return std::nullopt;
}

/// Python loads this library privately. A plugin would then miss its symbols, or take its own
/// copies of the static variables by which MLIR tells types apart.
void shareOwnSymbols() {
  Dl_info self;
  if (::dladdr(reinterpret_cast<void *>(&shareOwnSymbols), &self) != 0)
    ::dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
}

llvm::Expected<mlir::PassPlugin> open(const fs::path &file) {
  shareOwnSymbols();
  // MLIR binds lazily, so that a missing function would end the process at its first call.
  if (::dlopen(file.c_str(), RTLD_NOW) == nullptr)
    return llvm::createStringError(::dlerror());
  return mlir::PassPlugin::load(file);
}

/// Returns why that failed, if it did. MLIR makes a fatal error of a name that is taken, and has no
/// way to ask first.
std::optional<std::string> registerPasses(const mlir::PassPlugin &plugin) {
  std::string cause = "it crashed";
  const llvm::ScopedFatalErrorHandler handler(
      [](void *text, const char *reason, bool) {
        *static_cast<std::string *>(text) = reason;
        if (llvm::CrashRecoveryContext *recovery = llvm::CrashRecoveryContext::GetCurrent())
          recovery->HandleExit(1);
      },
      &cause);
  llvm::CrashRecoveryContext::Enable();
  const bool ended =
      llvm::CrashRecoveryContext().RunSafely([&] { plugin.registerPassRegistryCallbacks(); });
  llvm::CrashRecoveryContext::Disable();
  return ended ? std::nullopt : std::optional(cause);
}

} // namespace

void loadPlugin(const fs::path &library) {
  const auto refusal = [&](std::string_view problem, const std::string &cause) {
    return InputError(std::format("{}: {}: {}", library.string(), problem, cause));
  };
  constexpr std::string_view kNoPlugin = "is not an MLIR pass plugin that this dtc can load";

  std::error_code failure;
  // With a bare name the loader would search the system's folders.
  const fs::path file = fs::canonical(library, failure);
  if (failure || !fs::is_regular_file(file, failure))
    throw refusal("cannot open the plugin", failure ? failure.message() : "it is not a file");
  static std::set<fs::path> loaded;
  if (loaded.contains(file))
    return;

  // Before any of its code runs.
  llvm::Expected<std::optional<std::string>> stamp = readStamp(file);
  if (!stamp)
    throw refusal(kNoPlugin, llvm::toString(stamp.takeError()));
  if (*stamp && **stamp != DTC_PLUGIN_VERSION)
    throw refusal("build the plugin again",
                  std::format("it is for dtc {}, and this is {}", **stamp, DTC_PLUGIN_VERSION));

  llvm::Expected<mlir::PassPlugin> plugin = open(file);
  if (!plugin)
    throw refusal(kNoPlugin, llvm::toString(plugin.takeError()));
  if (const std::optional<std::string> cause = registerPasses(*plugin))
    throw refusal("cannot register its passes", *cause);
  loaded.insert(file);
}

} // namespace dtc::compiler

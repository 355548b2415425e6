#include "compiler/job/Hub.h"

#include "compiler/job/Keys.h"
#include "runtime/io/File.h"

#include <array>
#include <cstdlib>
#include <format>
#include <fstream>
#include <iomanip>

namespace fs = std::filesystem;

namespace dtc::compiler {
namespace {

/// In huggingface_hub's order.
fs::path hubCache() {
  constexpr std::array<std::pair<const char *, const char *>, 5> kPlaces = {{
      {"HF_HUB_CACHE", ""},
      {"HUGGINGFACE_HUB_CACHE", ""},
      {"HF_HOME", "hub"},
      {"XDG_CACHE_HOME", "huggingface/hub"},
      {"HOME", ".cache/huggingface/hub"},
  }};
  for (const auto &[variable, below] : kPlaces)
    if (const char *value = std::getenv(variable); value != nullptr && *value != '\0')
      return fs::absolute(value) / below;
  return {};
}

bool isHubName(const std::string &name) {
  return !name.starts_with('/') && !name.starts_with('.') && std::ranges::count(name, '/') <= 1;
}

/// Empty if the cache does not have it.
fs::path findSnapshot(std::string name) {
  if (const std::size_t slash = name.find('/'); slash != std::string::npos)
    name.replace(slash, 1, "--");
  const fs::path repository = hubCache() / ("models--" + name);
  constexpr int kMaxRevisionLength = 128;
  std::string revision;
  std::ifstream(repository / "refs" / "main") >> std::setw(kMaxRevisionLength) >> revision;
  return runtime::isPlainFileName(revision) ? repository / "snapshots" / revision : fs::path();
}

} // namespace

fs::path findPretrained(const Entry &name) {
  std::error_code ignored;
  fs::path folder = Path::read(name);
  if (fs::is_directory(folder, ignored))
    return folder;
  if (!isHubName(name.text()))
    name.fail(std::format("{} is not a folder", folder.string()));
  if (fs::path snapshot = findSnapshot(name.text()); fs::is_directory(snapshot, ignored))
    return snapshot;
  name.fail(std::format("{0} is not a folder, and the hub cache {1} does not have '{2}'; "
                        "`hf download {2}` fetches a model",
                        folder.string(), hubCache().string(), name.text()));
}

} // namespace dtc::compiler

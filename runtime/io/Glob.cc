#include "runtime/io/Glob.h"

#include "dtc/Error.h"

#include <fnmatch.h>

#include <format>
#include <set>

namespace fs = std::filesystem;

namespace dtc::runtime {
namespace {

using Paths = std::set<fs::path>;

bool hasWildcard(const std::string &text) { return text.find_first_of("*?[") != std::string::npos; }

/// Like the shell, this passes over hidden entries, and over what is not a readable folder.
Paths matchEntries(const fs::path &folder, const std::string &pattern) {
  Paths matches;
  std::error_code ignored;
  for (const fs::directory_entry &entry : fs::directory_iterator(folder, ignored))
    if (::fnmatch(pattern.c_str(), entry.path().filename().c_str(), FNM_PERIOD) == 0)
      matches.insert(entry.path());
  return matches;
}

/// Links are not followed, since they may form a cycle.
void addFolderTree(const fs::path &folder, Paths &folders) {
  if (!folders.insert(folder).second)
    return;
  std::error_code ignored;
  for (const fs::path &entry : matchEntries(folder, "*"))
    if (fs::is_directory(fs::symlink_status(entry, ignored)))
      addFolderTree(entry, folders);
}

Paths descend(const Paths &folders, const std::string &component) {
  Paths next;
  for (const fs::path &folder : folders) {
    std::error_code ignored;
    if (component == "**")
      addFolderTree(folder, next);
    else if (!hasWildcard(component) || fs::exists(folder / component, ignored))
      next.insert(folder / component);
    else
      next.merge(matchEntries(folder, component));
  }
  return next;
}

} // namespace

std::vector<fs::path> expandGlob(const fs::path &base, const std::string &pattern) {
  const fs::path start = base.empty() ? fs::current_path() : fs::absolute(base);
  Paths matches = {start};
  for (const fs::path &component : fs::path(pattern))
    if (component != ".")
      matches = descend(matches, component.string());
  if (pattern.ends_with("**"))
    matches = descend(matches, "*");

  std::error_code ignored;
  std::vector<fs::path> files;
  for (const fs::path &match : matches)
    if (fs::exists(match, ignored) && !fs::is_directory(match, ignored))
      files.push_back(match);
  if (!files.empty())
    return files;

  const fs::path whole = start / pattern;
  if (fs::is_directory(whole, ignored))
    throw InputError(std::format("{}: is a folder; name its files, as in '{}'", whole.string(),
                                 (fs::path(pattern) / "*").string()));
  throw InputError(std::format("{}: {}", whole.string(),
                               hasWildcard(pattern) ? "matches no file" : "no such file"));
}

} // namespace dtc::runtime

#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace dtc::runtime {

/// The files that `pattern` names, absolute and sorted. A relative pattern starts at `base`, which
/// is taken literally. `*`, `?` and `[...]` are the shell's, and `**` is any number of folders. A
/// file with the pattern's very name wins. Throws InputError if there is none.
std::vector<std::filesystem::path> expandGlob(const std::filesystem::path &base,
                                              const std::string &pattern);

} // namespace dtc::runtime

// YAML as plain data: one document, scalars typed as in YAML 1.2, aliases and merge keys expanded.
#pragma once

#include "compiler/job/Entry.h"

#include <filesystem>
#include <string>
#include <string_view>

namespace dtc::compiler {

/// All of these throw InputError on bad syntax, a repeated key, or a document past the limits.
struct Document {
  Json root;
  Origins origins;

  static Document load(const std::filesystem::path &file);
  /// Applies "dotted.key=value", where the value is YAML.
  void set(const std::string &assignment);
};

/// Parses text that has no file. `key` names it in errors.
Json parseYaml(std::string_view text, const std::string &key);

/// One line that YAML 1.1 and 1.2 both read back as `value`.
std::string printYaml(const Json &value);

} // namespace dtc::compiler

// Strict reading of JSON that others wrote. Errors are InputErrors that name the file.
#pragma once

#include "runtime/io/MappedFile.h"

#include <nlohmann/json.hpp>

#include <cstdint>
#include <string>
#include <vector>

namespace dtc::runtime {

using Json = nlohmann::json;

/// Parses `text`, a part of `file`. Refuses repeated keys, more than 100 MB, and deep nesting.
Json parseJson(const MappedFile &file, std::string_view text);

/// An object in a file, whose accessors check each field's presence and type.
class JsonObject {
public:
  /// `subject` names the object in messages. Both references must outlive this.
  JsonObject(const MappedFile &file, const Json &value, std::string subject);

  const Json &json() const { return *value; }
  bool contains(const char *key) const { return value->contains(key); }
  const Json::array_t &array(const char *key) const;
  JsonObject child(const char *key) const;
  const std::string &string(const char *key) const;
  bool flag(const char *key) const;
  /// Whole numbers that are not negative.
  std::int64_t count(const char *key) const;
  std::vector<std::int64_t> counts(const char *key) const;

  [[noreturn]] void fail(std::string_view cause) const;

private:
  const Json &field(const char *key, bool (*isValid)(const Json &), const char *expected) const;

  const MappedFile *file;
  const Json *value;
  std::string subject;
};

} // namespace dtc::runtime

#pragma once

#include "compiler/job/Entry.h"

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace dtc::compiler {

/// A Hugging Face config: a job's keys over those of a folder's config.json. Each getter checks its
/// key, marks it as known, and records the value for export. Keys must be string literals.
class Config {
public:
  /// `folder` may be empty. `jobOrigins` must outlive the config.
  Config(const std::filesystem::path &folder, const std::string &overrides,
         const Origins &jobOrigins);

  /// The job's key that asks for this model.
  std::string place() const { return placeOf(jobOrigins, modelKey); }
  /// The config's two layers, the one that wins first.
  std::vector<Entry> layers() const;
  /// Whether either layer has the key, if only as null.
  bool has(std::string_view key) const { return fromJob.contains(key) || fromFolder.contains(key); }
  /// The value that holds for `key` or its `alias`, or null.
  Entry find(std::string_view key, std::string_view alias = {});

  std::int64_t size(std::string_view key, std::int64_t fallback, std::string_view alias = {});
  double real(std::string_view key, double fallback, const Range &range);
  bool flag(std::string_view key, bool fallback);
  std::string text(std::string_view key, const std::string &fallback);

  /// Keys that do not change the arithmetic of training.
  void allow(std::initializer_list<std::string_view> keys);
  /// A key that would, and is not supported unless it is null or `off`.
  void refuse(std::string_view key, const Json &off = nullptr);
  /// Call it after all the getters. A folder may have unknown keys, but a job may not.
  void rejectUnknownKeys() const;

  /// Null removes the key.
  void record(std::string_view key, Json value);
  /// Both layers as one, with the defaults that were used.
  const Json &resolved() const { return merged; }

private:
  const Origins &jobOrigins;
  std::string modelKey;
  Origins folderOrigins;
  Json fromJob;
  Json fromFolder = Json::object();
  Json merged;
  std::vector<std::string_view> known;
};

} // namespace dtc::compiler

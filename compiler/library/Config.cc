#include "compiler/library/Config.h"

#include "compiler/job/Yaml.h"

#include <format>

namespace dtc::compiler {

static constexpr const char *kJobKey = "model.config";

Config::Config(const std::filesystem::path &folder, const std::string &overrides,
               const Origins &jobOrigins)
    : jobOrigins(jobOrigins), modelKey(folder.empty() ? kJobKey : "model.pretrained"),
      fromJob(overrides.empty() ? Json::object() : parseYaml(overrides, kJobKey)) {
  if (!folder.empty()) {
    const runtime::MappedFile file(folder / "config.json");
    folderOrigins[""] = file.path();
    fromFolder = runtime::parseJson(file, file.text());
  }
  for (const Entry &layer : layers())
    layer.expectMapping();
  merged = fromFolder;
  merged.update(fromJob);
}

std::vector<Entry> Config::layers() const {
  return {{fromJob, kJobKey, jobOrigins}, {fromFolder, "", folderOrigins}};
}

Entry Config::find(std::string_view key, std::string_view alias) {
  known.push_back(key);
  if (!alias.empty()) {
    known.push_back(alias);
    merged.erase(alias);
  }
  for (const Entry &layer : layers()) {
    const bool hasAlias = !alias.empty() && layer.contains(alias);
    if (hasAlias && layer.contains(key) && layer[key].json() != layer[alias].json())
      layer[alias].fail(std::format("is another name for {}, which has another value", key));
    if (hasAlias || layer.contains(key))
      return layer[hasAlias ? alias : key];
  }
  return layers()[folderOrigins.empty() ? 0 : 1][key];
}

std::int64_t Config::size(std::string_view key, std::int64_t fallback, std::string_view alias) {
  const Entry entry = find(key, alias);
  const std::int64_t value = entry.isNull() ? fallback : entry.integer(1, kMaxSize);
  record(key, value);
  return value;
}

double Config::real(std::string_view key, double fallback, const Range &range) {
  const Entry entry = find(key);
  const double value = entry.isNull() ? fallback : entry.real(range);
  record(key, value);
  return value;
}

bool Config::flag(std::string_view key, bool fallback) {
  const Entry entry = find(key);
  const bool value = entry.isNull() ? fallback : entry.flag();
  record(key, value);
  return value;
}

std::string Config::text(std::string_view key, const std::string &fallback) {
  const Entry entry = find(key);
  std::string value = entry.isNull() ? fallback : entry.text();
  record(key, value);
  return value;
}

void Config::allow(std::initializer_list<std::string_view> keys) {
  known.insert(known.end(), keys);
}

void Config::refuse(std::string_view key, const Json &off) {
  if (const Entry entry = find(key); !entry.isNull() && entry.json() != off)
    entry.fail("changes the model's arithmetic, and is not supported");
}

void Config::rejectUnknownKeys() const { layers().front().expectKeys(known); }

void Config::record(std::string_view key, Json value) {
  if (value.is_null())
    merged.erase(key);
  else
    merged[key] = std::move(value);
}

} // namespace dtc::compiler

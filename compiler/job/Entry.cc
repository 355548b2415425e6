#include "compiler/job/Entry.h"

#include "dtc/Error.h"
#include "runtime/io/Text.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <numeric>
#include <optional>

namespace dtc::compiler {
namespace {

std::string originOf(const Origins &origins, std::string key) {
  while (!key.empty() && !origins.contains(key)) {
    const std::size_t cut = key.find_last_of(".[");
    key.resize(cut == std::string::npos ? 0 : cut);
  }
  const auto found = origins.find(key);
  return found == origins.end() ? "" : found->second;
}

std::size_t editDistance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

std::string describe(const Json &value) {
  constexpr std::size_t kMaxShown = 60;
  if (value.is_null())
    return "an empty value";
  if (value.is_structured())
    return value.is_array() ? "a list" : "a mapping";
  if (value.is_string())
    return std::format("the text '{}'", value.get_ref<const std::string &>().substr(0, kMaxShown));
  return value.dump();
}

/// 1e3 counts, as long as a double holds it exactly.
std::optional<std::int64_t> wholeNumber(const Json &value) {
  if (value.is_number_float()) {
    const auto number = value.get<double>();
    if (number == std::trunc(number) && std::abs(number) <= 0x1p53)
      return static_cast<std::int64_t>(number);
  } else if (value.is_number_unsigned()) {
    if (const auto number = value.get<std::uint64_t>(); std::in_range<std::int64_t>(number))
      return static_cast<std::int64_t>(number);
  } else if (value.is_number_integer()) {
    return value.get<std::int64_t>();
  }
  return std::nullopt;
}

} // namespace

std::string joinKey(std::string_view parent, std::string_view name) {
  return std::format("{}{}{}", parent, parent.empty() ? "" : ".", name);
}

std::string placeOf(const Origins &origins, const std::string &key) {
  const std::string origin = originOf(origins, key);
  return origin + (origin.empty() || key.empty() ? "" : ": ") + key;
}

void failAt(const Origins &origins, const std::string &key, std::string_view cause) {
  const std::string place = placeOf(origins, key);
  throw InputError(std::format("{}{}{}", place, place.empty() ? "" : ": ", cause));
}

std::string_view nearest(std::string_view word, std::span<const std::string_view> candidates) {
  return std::ranges::min(
      candidates, {}, [&](std::string_view candidate) { return editDistance(word, candidate); });
}

bool Entry::isFromCommandLine() const { return originOf(*origins, dottedKey) == kCommandLine; }

std::filesystem::path Entry::folder() const {
  const std::string file = originOf(*origins, "");
  if (file.empty() || isFromCommandLine())
    return std::filesystem::current_path();
  return std::filesystem::absolute(file).parent_path();
}

Entry Entry::operator[](std::string_view name) const {
  static const Json kAbsent;
  const auto found = value->find(name);
  return {found == value->end() ? kAbsent : *found, joinKey(dottedKey, name), *origins};
}

std::vector<Entry> Entry::items() const {
  if (!value->is_array())
    return {*this};
  std::vector<Entry> entries;
  for (const Json &item : *value)
    entries.emplace_back(item, std::format("{}[{}]", dottedKey, entries.size()), *origins);
  return entries;
}

std::vector<std::pair<std::string, Entry>> Entry::pairs() const {
  std::vector<std::pair<std::string, Entry>> entries;
  for (const Entry &item : items()) {
    item.expectMapping();
    if (item.json().size() > 1)
      item.fail("has lost the order of its keys; write them out as one mapping");
    for (const auto &[name, inner] : item.json().get_ref<const Json::object_t &>())
      entries.emplace_back(name, Entry(inner, joinKey(dottedKey, name), *origins));
  }
  return entries;
}

void Entry::expectMapping() const {
  if (!value->is_object())
    failExpecting("a mapping");
}

void Entry::expectKeys(std::span<const std::string_view> names) const {
  if (!value->is_object())
    failExpecting(std::format("a mapping with some of the keys {}", runtime::listed(names)));
  for (const auto &[name, item] : value->get_ref<const Json::object_t &>())
    if (std::ranges::find(names, name) == names.end())
      (*this)[name].fail(std::format("unknown key; did you mean '{}'?", nearest(name, names)));
}

bool Entry::flag() const {
  if (!value->is_boolean())
    failExpecting("true or false");
  return value->get<bool>();
}

std::int64_t Entry::integer(std::int64_t low, std::int64_t high) const {
  const std::optional<std::int64_t> number = wholeNumber(*value);
  if (!number || *number < low || *number > high)
    failExpecting(std::format("a whole number from {} to {}", low, high));
  return *number;
}

double Entry::real(const Range &range) const {
  if (!value->is_number())
    failExpecting("a number");
  const auto number = value->get<double>();
  if (std::abs(number) > std::numeric_limits<float>::max())
    failExpecting("a number that float32 can hold");
  if (number < range.low || number > range.high)
    failExpecting(std::format("a number that is {}", range.description));
  return number;
}

const std::string &Entry::text() const {
  if (!value->is_string())
    failExpecting(value->is_number() || value->is_boolean() ? "text in quotes" : "text");
  const auto &string = value->get_ref<const std::string &>();
  if (string.empty())
    fail("must not be empty");
  return string;
}

std::size_t Entry::choice(std::span<const std::string_view> names) const {
  const auto found = std::ranges::find(names, value->is_string() ? value->get<std::string>() : "");
  if (found == names.end())
    failExpecting(std::format("one of {}", runtime::listed(names)));
  return found - names.begin();
}

void Entry::failExpecting(std::string_view expected) const {
  fail(std::format("expected {}; got {}", expected, describe(*value)));
}

} // namespace dtc::compiler

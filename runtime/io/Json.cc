#include "runtime/io/Json.h"

#include <algorithm>
#include <format>
#include <limits>
#include <set>

namespace dtc::runtime {
namespace {

constexpr std::size_t kMaxBytes = 100'000'000;
constexpr std::size_t kMaxDepth = 64;

/// A first pass over the text. The library's own parser callback is quadratic in an object's size.
class Validator final : public Json::json_sax_t {
public:
  explicit Validator(const MappedFile &file) : file(file) {}

  bool null() override { return true; }
  bool boolean(bool) override { return true; }
  bool number_integer(number_integer_t) override { return true; }
  bool number_unsigned(number_unsigned_t) override { return true; }
  bool number_float(number_float_t, const string_t &) override { return true; }
  bool string(string_t &) override { return true; }
  bool binary(binary_t &) override { return true; }
  bool start_object(std::size_t) override { return enter(); }
  bool start_array(std::size_t) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(string_t &name) override {
    if (!keys.back().insert(name).second)
      file.fail(std::format("the key '{}' is repeated", name));
    return true;
  }

  bool parse_error(std::size_t position, const std::string &, const Json::exception &) override {
    file.fail(std::format("the JSON is not valid at its byte {}", position));
  }

private:
  bool enter() {
    if (keys.size() == kMaxDepth)
      file.fail(std::format("the JSON nests more than {} deep", kMaxDepth));
    keys.emplace_back();
    return true;
  }

  bool leave() {
    keys.pop_back();
    return true;
  }

  const MappedFile &file;
  std::vector<std::set<std::string>> keys;
};

bool isCount(const Json &value) {
  return value.is_number_unsigned() &&
         value.get<std::uint64_t>() <= std::numeric_limits<std::int64_t>::max();
}

} // namespace

Json parseJson(const MappedFile &file, std::string_view text) {
  if (text.size() > kMaxBytes)
    file.fail(std::format("{} bytes of JSON are over the limit of {}", text.size(), kMaxBytes));
  Validator validator(file);
  Json::sax_parse(text, &validator);
  return Json::parse(text);
}

JsonObject::JsonObject(const MappedFile &file, const Json &value, std::string subject)
    : file(&file), value(&value), subject(std::move(subject)) {
  if (!value.is_object())
    fail("is not a JSON object");
}

const Json::array_t &JsonObject::array(const char *key) const {
  const auto isArray = [](const Json &json) { return json.is_array(); };
  return field(key, isArray, "a list").get_ref<const Json::array_t &>();
}

JsonObject JsonObject::child(const char *key) const {
  const auto isObject = [](const Json &json) { return json.is_object(); };
  return {*file, field(key, isObject, "an object"), std::format("'{}'", key)};
}

const std::string &JsonObject::string(const char *key) const {
  const auto isString = [](const Json &json) { return json.is_string(); };
  return field(key, isString, "a string").get_ref<const std::string &>();
}

bool JsonObject::flag(const char *key) const {
  return field(
             key, [](const Json &json) { return json.is_boolean(); }, "true or false")
      .get<bool>();
}

std::int64_t JsonObject::count(const char *key) const {
  return field(key, isCount, "a whole number from 0").get<std::int64_t>();
}

std::vector<std::int64_t> JsonObject::counts(const char *key) const {
  const auto isList = [](const Json &json) {
    return json.is_array() && std::all_of(json.begin(), json.end(), isCount);
  };
  return field(key, isList, "a list of whole numbers from 0").get<std::vector<std::int64_t>>();
}

void JsonObject::fail(std::string_view cause) const {
  file->fail(std::format("{} {}", subject, cause));
}

const Json &JsonObject::field(const char *key, bool (*isValid)(const Json &),
                              const char *expected) const {
  const auto found = value->find(key);
  if (found == value->end() || !isValid(*found))
    fail(std::format("needs '{}' to be {}", key, expected));
  return *found;
}

} // namespace dtc::runtime

#include "compiler/job/Yaml.h"

#include "dtc/Error.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <charconv>
#include <format>
#include <optional>
#include <sstream>

namespace dtc::compiler {
namespace {

constexpr std::size_t kMaxTextBytes = std::size_t{1} << 20;
/// Of keys and values, with aliases expanded.
constexpr std::size_t kMaxExpandedBytes = std::size_t{4} << 20;
constexpr std::size_t kMaxDepth = 32;
constexpr std::string_view kMergeKey = "<<";

template <typename Number>
std::optional<Json> parseAs(std::string_view text) {
  Number number{};
  const char *last = std::to_address(text.end());
  const auto [end, error] = std::from_chars(std::to_address(text.begin()), last, number);
  return error == std::errc() && end == last ? std::optional<Json>(number) : std::nullopt;
}

/// Infinity and NaN stay text, since no setting takes them.
Json resolvePlainScalar(const std::string &text) {
  if (text == "true" || text == "True" || text == "TRUE")
    return true;
  if (text == "false" || text == "False" || text == "FALSE")
    return false;
  if (text.find_first_not_of("0123456789+-.eE") != std::string::npos)
    return text;
  const std::string_view digits = std::string_view(text).substr(text.starts_with('+') ? 1 : 0);
  return parseAs<std::int64_t>(digits).value_or(parseAs<double>(digits).value_or(text));
}

/// Names what is hard to see on a line that did not parse, or on the one before it.
std::string hintAt(std::string_view text, int line) {
  for (; line > 1; --line)
    text.remove_prefix(text.find('\n') + 1);
  text = text.substr(0, text.find('\n', text.find('\n') + 1));
  if (text.find('\t') != std::string_view::npos)
    return "; indent with spaces, not tabs";
  if (text.find("\u00a0") != std::string_view::npos)
    return "; there is a no-break space (U+00A0) where a plain one belongs";
  if (text.find('\r') < text.size() - 1 && text.find('\n') == std::string_view::npos)
    return "; lines must end in LF or CRLF, not in CR alone";
  if (text.find("//") != std::string_view::npos)
    return "; a comment starts with #, not //";
  return "";
}

/// Builds a tree from the parser's events. yaml-cpp's own tree takes repeated keys and sets no
/// limits on aliases.
class TreeBuilder final : public YAML::EventHandler {
public:
  /// The tree will stand at `rootKey`. Only a `source` that is a file has lines.
  TreeBuilder(std::string source, bool hasLines, std::string rootKey, Origins &origins)
      : source(std::move(source)), hasLines(hasLines), rootKey(std::move(rootKey)),
        origins(origins) {}

  Json parse(std::string_view text) {
    if (text.size() > kMaxTextBytes)
      fail(rootKey, std::format("is over the limit of {} bytes", kMaxTextBytes));
    std::istringstream stream{std::string(text)};
    try {
      YAML::Parser parser(stream);
      parser.HandleNextDocument(*this);
      parser.HandleNextDocument(*this);
    } catch (const YAML::Exception &error) {
      line = error.mark.line + 1;
      fail(rootKey, "not valid YAML: " + error.msg + hintAt(text, error.mark.line));
    }
    return std::move(root);
  }

  void OnDocumentStart(const YAML::Mark &mark) override {
    line = mark.line + 1;
    if (std::exchange(hasStarted, true))
      fail(rootKey, "more text follows the end of the YAML document");
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark &, YAML::anchor_t anchor) override { addScalar(nullptr, anchor); }

  void OnScalar(const YAML::Mark &mark, const std::string &tag, YAML::anchor_t anchor,
                const std::string &text) override {
    visit(mark, tag);
    if (text.find('\0') != std::string::npos)
      fail(currentKey(), "holds a zero byte");
    const bool isText = expectsKey() || tag == "!" || tag.ends_with(":str");
    addScalar(isText ? Json(text) : resolvePlainScalar(text), anchor);
  }

  void OnAlias(const YAML::Mark &mark, YAML::anchor_t anchor) override {
    line = mark.line + 1;
    if (!anchors.contains(anchor))
      fail(currentKey(), "an alias refers to a value that holds it");
    replay(anchors.at(anchor));
  }

  void OnSequenceStart(const YAML::Mark &mark, const std::string &tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    visit(mark, tag);
    open(Json::array(), anchor);
  }
  void OnMapStart(const YAML::Mark &mark, const std::string &tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    visit(mark, tag);
    open(Json::object(), anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

private:
  /// A list or mapping that is still open.
  struct Frame {
    Json value;
    std::string key;
    YAML::anchor_t anchor;
    /// In a mapping, the key whose value comes next.
    std::optional<std::string> pending;
    /// In the ordered mapping, the keys so far.
    std::vector<std::string> order;
  };

  std::string place() const {
    return hasLines && line > 0 ? std::format("{}:{}", source, line) : source;
  }

  [[noreturn]] void fail(const std::string &key, std::string_view cause) const {
    failAt({{"", place()}}, key, cause);
  }

  bool expectsKey() const {
    return !frames.empty() && frames.back().value.is_object() && !frames.back().pending;
  }

  std::string currentKey() const {
    if (frames.empty())
      return rootKey;
    const Frame &frame = frames.back();
    if (frame.value.is_array())
      return std::format("{}[{}]", frame.key, frame.value.size());
    return frame.pending ? joinKey(frame.key, *frame.pending) : frame.key;
  }

  void visit(const YAML::Mark &mark, const std::string &tag) {
    line = mark.line + 1;
    for (const std::string_view type : {"str", "int", "float", "bool", "seq", "map"})
      if (tag == std::format("tag:yaml.org,2002:{}", type))
        return;
    if (tag != "?" && tag != "!")
      fail(currentKey(), std::format("the tag '{}' is not supported", tag));
  }

  /// Counts a value against the limit, and notes its line unless its key already has one.
  void admit(std::size_t bytes) {
    const std::string key = currentKey();
    expandedBytes += sizeof(Json) + key.size() + bytes;
    if (expandedBytes > kMaxExpandedBytes)
      fail(rootKey, std::format("is over the limit of {} bytes once aliases are expanded",
                                kMaxExpandedBytes));
    origins.try_emplace(key, place());
  }

  void addScalar(Json value, YAML::anchor_t anchor) {
    const bool isKey = expectsKey();
    if (isKey && !value.is_string())
      fail(currentKey(), "a key must be text");
    if (isKey) {
      frames.back().pending = value.get<std::string>();
      if (frames.back().value.contains(value.get<std::string>()))
        fail(currentKey(),
             std::format("repeated key; it is first set at {}", origins[currentKey()]));
    }
    admit(value.is_string() ? value.get_ref<const std::string &>().size() : 0);
    remember(anchor, value);
    if (!isKey)
      append(std::move(value));
  }

  void open(Json empty, YAML::anchor_t anchor) {
    if (expectsKey())
      fail(currentKey(), "a key must be text");
    if (frames.size() == kMaxDepth)
      fail(rootKey, std::format("nests more than {} deep", kMaxDepth));
    admit(0);
    frames.push_back({.value = std::move(empty), .key = currentKey(), .anchor = anchor});
  }

  void close() {
    Frame frame = std::move(frames.back());
    frames.pop_back();
    if (!frame.order.empty())
      frame.value = pairsOf(frame);
    else if (frame.value.contains(kMergeKey))
      applyMergeKey(frame);
    remember(frame.anchor, frame.value);
    append(std::move(frame.value));
  }

  static Json pairsOf(const Frame &frame) {
    Json pairs = Json::array();
    for (const std::string &name : frame.order)
      pairs.push_back(Json::object({{name, frame.value[name]}}));
    return pairs;
  }

  /// A mapping's own keys win, and then the earlier of the merged ones.
  void applyMergeKey(Frame &frame) const {
    const Json merged = std::move(frame.value[kMergeKey]);
    frame.value.erase(kMergeKey);
    for (const Entry &mapping : Entry(merged, joinKey(frame.key, kMergeKey), origins).items()) {
      mapping.expectMapping();
      frame.value.insert(mapping.json().begin(), mapping.json().end());
    }
  }

  void remember(YAML::anchor_t anchor, const Json &value) {
    if (anchor != YAML::NullAnchor)
      anchors[anchor] = value;
  }

  void append(Json value) {
    if (frames.empty()) {
      root = std::move(value);
    } else if (Frame &frame = frames.back(); frame.pending) {
      frame.value[*frame.pending] = std::move(value);
      if (frame.key == kOrderedMapping)
        frame.order.push_back(*frame.pending);
      frame.pending.reset();
    } else {
      frame.value.push_back(std::move(value));
    }
  }

  /// Feeds a value in again as events, so that the limits hold for it too.
  void replay(const Json &value) {
    if (!value.is_structured()) {
      addScalar(value, YAML::NullAnchor);
      return;
    }
    open(Json(value.type()), YAML::NullAnchor);
    for (const auto &item : value.items()) {
      if (value.is_object())
        addScalar(item.key(), YAML::NullAnchor);
      replay(item.value());
    }
    close();
  }

  std::string source;
  bool hasLines;
  std::string rootKey;
  Origins &origins;

  Json root;
  std::vector<Frame> frames;
  std::map<YAML::anchor_t, Json> anchors;
  std::size_t expandedBytes = 0;
  int line = 0;
  bool hasStarted = false;
};

std::vector<std::string> splitKey(const std::string &key) {
  std::vector<std::string> names;
  std::istringstream stream(key + ".");
  for (std::string name; std::getline(stream, name, '.');)
    names.push_back(name);
  if (names.size() > kMaxDepth || std::ranges::any_of(names, &std::string::empty))
    throw InputError(
        std::format("{}: '{}' is not a dotted key, such as train.steps", kCommandLine, key));
  return names;
}

/// Adds `name` as the last key of the ordered mapping, and returns its value.
Json &appendPair(Json &pairs, const std::string &name) {
  if (!pairs.is_array())
    pairs = pairs.empty() ? Json::array() : Json::array({pairs});
  std::erase_if(pairs.get_ref<Json::array_t &>(),
                [&](const Json &pair) { return pair.contains(name); });
  return pairs.emplace_back(Json::object())[name];
}

} // namespace

Document Document::load(const std::filesystem::path &file) {
  Document document = {.origins = {{"", file.string()}}};
  document.root = TreeBuilder(file.string(), /*hasLines=*/true, "", document.origins)
                      .parse(runtime::MappedFile(file).text());
  return document;
}

void Document::set(const std::string &assignment) {
  const std::size_t equals = assignment.find('=');
  if (equals == std::string::npos)
    throw InputError(std::format("{}: expected KEY=VALUE; got '{}'", kCommandLine, assignment));

  const std::string wholeKey = assignment.substr(0, equals);
  Json *target = &root;
  std::string key;
  for (const std::string &name : splitKey(wholeKey)) {
    // Its keys have dots of their own.
    if (key == kOrderedMapping) {
      target = &appendPair(*target, wholeKey.substr(key.size() + 1));
      key = wholeKey;
      break;
    }
    // A section that was only switched on or off gets keys of its own.
    if (target->is_null() || target->is_boolean())
      *target = Json::object();
    if (!target->is_object())
      failAt({{"", std::string(kCommandLine)}}, key,
             std::format("is not a mapping, so it has no key '{}'", name));
    key = joinKey(key, name);
    origins.try_emplace(key, kCommandLine);
    target = &(*target)[name];
  }

  std::erase_if(origins, [&](const auto &origin) {
    return origin.first.starts_with(key + ".") || origin.first.starts_with(key + "[");
  });
  origins[key] = kCommandLine;
  *target = TreeBuilder(std::string(kCommandLine), /*hasLines=*/false, key, origins)
                .parse(std::string_view(assignment).substr(equals + 1));
}

Json parseYaml(std::string_view text, const std::string &key) {
  Origins unused;
  return TreeBuilder("", /*hasLines=*/false, key, unused).parse(text);
}

} // namespace dtc::compiler

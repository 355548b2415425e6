#include "compiler/builder/TextLimits.h"

#include "dtc/Error.h"

#include <algorithm>
#include <cctype>
#include <format>
#include <unordered_map>

namespace dtc::compiler {
namespace {

/// Both hold with aliases expanded.
constexpr std::size_t kMaxBytes = std::size_t{256} << 20;
constexpr std::size_t kMaxDepth = 64;

constexpr std::string_view kOpeners = "([{<";
constexpr std::string_view kClosers = ")]}>";

bool isWordPart(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '.' ||
         letter == '$';
}

/// Follows brackets and aliases, and knows no other syntax.
class Scanner {
public:
  Scanner(std::string_view text, const std::string &name) : text(text), name(name) {}

  void run() {
    while (position < text.size()) {
      const std::string_view token = next();
      account({.bytes = token.size()});
      visit(token);
    }
  }

private:
  struct Extent {
    std::size_t bytes = 0;
    std::size_t depth = 0;
  };

  std::string_view next() {
    const std::size_t begin = position++;
    const char first = text[begin];
    if (first == '"') {
      while (position < text.size() && text[position] != '"' && text[position] != '\n')
        position += text[position] == '\\' ? 2 : 1;
      ++position;
    } else if (text.substr(begin).starts_with("//")) {
      position = text.find_first_of("\r\n", begin);
    } else if (text.substr(begin).starts_with("->")) {
      ++position;
    } else if (const bool hasSigil = std::string_view("#!%@^").find(first) != std::string::npos;
               hasSigil || isWordPart(first)) {
      while (position < text.size() &&
             (isWordPart(text[position]) || (hasSigil && text[position] == '-')))
        ++position;
    }
    position = std::min(position, text.size());
    return text.substr(begin, position - begin);
  }

  void visit(std::string_view token) {
    const char first = token.front();
    if (const std::size_t kind = kOpeners.find(first); kind != std::string_view::npos) {
      expectedClosers += kClosers[kind];
      account({});
    } else if (expectedClosers.ends_with(first)) {
      expectedClosers.pop_back();
    } else if (token == "affine_map" || token == "affine_set") {
      // Their expressions nest without brackets.
      fail(std::format("a model has no use for an {}", token));
    } else if (first == '#' || first == '!') {
      visitAlias(token);
    } else if (expectedClosers.empty() && (token == "module" || token == "func.func")) {
      defining = nullptr;
    }
  }

  /// An alias that is new at the top level is being defined, up to the next such or the next op.
  void visitAlias(std::string_view token) {
    if (const auto known = aliases.find(token); known != aliases.end())
      account(known->second);
    else if (expectedClosers.empty() && token.find('.') == std::string_view::npos)
      defining = &aliases[token];
  }

  void account(Extent extent) {
    const std::size_t depth = expectedClosers.size() + extent.depth;
    expandedBytes += extent.bytes;
    if (depth > kMaxDepth)
      fail(std::format("brackets nest more than {} deep", kMaxDepth));
    if (expandedBytes > kMaxBytes)
      fail(std::format("is over the limit of {} bytes once aliases are expanded", kMaxBytes));
    if (defining != nullptr)
      *defining = {defining->bytes + extent.bytes, std::max(defining->depth, depth)};
  }

  [[noreturn]] void fail(const std::string &cause) const {
    const auto line = 1 + std::ranges::count(text.substr(0, position), '\n');
    throw InputError(std::format("{}:{}: {}", name, line, cause));
  }

  std::string_view text;
  const std::string &name;
  std::size_t position = 0;
  std::size_t expandedBytes = 0;
  std::string expectedClosers;
  std::unordered_map<std::string_view, Extent> aliases;
  Extent *defining = nullptr;
};

} // namespace

void checkTextLimits(std::string_view text, const std::string &name) {
  if (text.size() > kMaxBytes)
    throw InputError(std::format("{}: is over the limit of {} bytes; keep large tensors in "
                                 "model.weights",
                                 name, kMaxBytes));
  if (text.starts_with("ML\xefR"))
    throw InputError(std::format("{}: is MLIR bytecode, but a model must be text", name));
  Scanner(text, name).run();
}

} // namespace dtc::compiler

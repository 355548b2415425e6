#include "runtime/aoa/Macros.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <format>
#include <set>

namespace dtc::runtime::aoa {
namespace {

/// What stands for digits. The first must come before the second, with which it begins.
constexpr auto kHoles =
    std::to_array<std::string_view>({"$LAYER_ID_OFFSET", "$LAYER_ID", "$EXPERT_ID", "*"});
constexpr std::size_t kOffset = 0;
constexpr std::size_t kStar = 3;

struct Digits {
  std::int64_t value = 0;
  /// With any zeros in front. Empty if the hole is not filled.
  std::string text;

  auto operator<=>(const Digits &) const = default;
};

/// The digits for each hole.
using Filling = std::array<Digits, kHoles.size()>;

std::optional<std::size_t> holeAt(std::string_view pattern) {
  for (std::size_t hole = 0; hole < kHoles.size(); ++hole)
    if (pattern.starts_with(kHoles[hole]))
      return hole;
  return std::nullopt;
}

std::multiset<std::size_t> holesIn(std::string_view pattern) {
  std::multiset<std::size_t> holes;
  for (; !pattern.empty(); pattern.remove_prefix(1))
    if (const auto hole = holeAt(pattern))
      holes.insert(*hole);
  return holes;
}

std::set<std::size_t> placeholdersIn(const Word &name) {
  const std::multiset<std::size_t> holes = holesIn(name.text);
  return {holes.begin(), holes.lower_bound(kStar)};
}

/// A hole takes all the digits that stand in its place.
std::optional<Filling> match(std::string_view pattern, std::string_view name) {
  if (pattern.ends_with(kTransposed))
    pattern.remove_suffix(kTransposed.size());
  Filling filling;
  while (!pattern.empty() && !name.empty()) {
    const auto hole = holeAt(pattern);
    std::size_t length = 1;
    if (hole) {
      Digits digits{.text = std::string(name.substr(0, name.find_first_not_of("0123456789")))};
      length = digits.text.size();
      const char *first = digits.text.c_str();
      if (std::from_chars(first, first + length, digits.value).ec != std::errc() ||
          (!filling[*hole].text.empty() && filling[*hole] != digits))
        return std::nullopt;
      filling[*hole] = digits;
    } else if (pattern.front() != name.front()) {
      return std::nullopt;
    }
    pattern.remove_prefix(hole ? kHoles[*hole].size() : 1);
    name.remove_prefix(length);
  }
  return pattern.empty() && name.empty() ? std::optional(filling) : std::nullopt;
}

Word fill(const Word &word, const Filling &filling) {
  Word filled{.column = word.column};
  for (std::string_view pattern = word.text; !pattern.empty();) {
    const auto hole = holeAt(pattern);
    const std::string_view next = pattern.substr(0, hole ? kHoles[*hole].size() : 1);
    filled.text += hole && !filling[*hole].text.empty() ? filling[*hole].text : next;
    pattern.remove_prefix(next.size());
  }
  return filled;
}

/// In rising order.
std::set<Filling> findFillings(const Statement &statement, const Word &word, const Names &names) {
  std::set<Filling> fillings;
  for (const std::string &name : names)
    if (const auto filling = match(word.text, name))
      fillings.insert(*filling);
  if (fillings.empty())
    statement.fail(word,
                   std::format("'{}' matches no tensor{}", word.text,
                               names.empty() ? "; only model.aoa knows names for the right" : ""));
  return fillings;
}

std::vector<Statement> expandPlaceholders(const Statement &statement, const Names &sources,
                                          const Names &destinations) {
  const bool adds = statement.left.front().text == kNothing;
  const Word &first = adds ? statement.right.front() : statement.left.front();
  for (const auto *side : {&statement.left, &statement.right})
    for (const Word &name : *side)
      if (name.text != kNothing && placeholdersIn(name) != placeholdersIn(first))
        statement.fail(name, std::format("'{}' must have the same placeholders as '{}'", name.text,
                                         first.text));
  if (placeholdersIn(first).empty())
    return {statement};

  std::set<Filling> ids;
  for (Filling filling : findFillings(statement, first, adds ? destinations : sources)) {
    filling[kStar] = {};
    ids.insert(filling);
  }
  std::vector<Statement> statements;
  for (Filling filling : ids) {
    Statement &filled = statements.emplace_back(statement);
    for (Word &name : filled.left)
      name = fill(name, filling);
    if (Digits &id = filling[kOffset]; !id.text.empty()) {
      if (id.value == 0)
        statement.fail(first, "$LAYER_ID_OFFSET cannot go below 0; remove layer 0 first");
      id.text = std::to_string(id.value - 1);
    }
    for (Word &name : filled.right)
      name = fill(name, filling);
  }
  return statements;
}

std::vector<Word> expandStars(const Statement &statement, const std::vector<Word> &side,
                              const Names &names) {
  std::vector<Word> expanded;
  for (const Word &word : side) {
    const std::size_t stars = holesIn(word.text).count(kStar);
    if (stars > 1)
      statement.fail(word, "a name may have one '*'");
    for (const Filling &filling :
         stars == 0 ? std::set{Filling()} : findFillings(statement, word, names))
      expanded.push_back(fill(word, filling));
  }
  return expanded;
}

} // namespace

bool hasMacros(const Statement &statement) {
  const auto hasHoles = [](const Word &name) { return !holesIn(name.text).empty(); };
  return std::ranges::any_of(statement.left, hasHoles) ||
         std::ranges::any_of(statement.right, hasHoles);
}

std::vector<Statement> expandMacros(const Statement &statement, const Names &sources,
                                    const Names &destinations) {
  std::vector<Statement> statements = expandPlaceholders(statement, sources, destinations);
  for (Statement &each : statements) {
    each.left = expandStars(each, each.left, sources);
    each.right = expandStars(each, each.right, destinations);
  }
  return statements;
}

} // namespace dtc::runtime::aoa

#include "runtime/aoa/Aoa.h"

#include "runtime/aoa/Forms.h"
#include "runtime/aoa/Macros.h"

#include <algorithm>
#include <format>
#include <numeric>

namespace dtc::runtime::aoa {
namespace {

/// Reading recurses this deep.
constexpr int kMaxDepth = 32;

bool isNothing(const Statement &statement, const std::vector<Word> &side) {
  const auto found = std::ranges::find(side, kNothing, &Word::text);
  if (found != side.end() && (side.size() > 1 || !statement.attributes.empty()))
    statement.fail(*found, "'_' stands alone on its side, and takes no attribute");
  return found != side.end();
}

/// Marks the tensor as consumed, and returns it as the word has it.
Named consume(const Statement &statement, const Word &word, Outcome &outcome) {
  const bool isTransposed = word.text.ends_with(kTransposed);
  const std::string name =
      word.text.substr(0, word.text.size() - (isTransposed ? kTransposed.size() : 0));
  const auto found = outcome.tensors.find(name);
  if (found == outcome.tensors.end()) {
    const auto next = outcome.tensors.lower_bound(name);
    statement.fail(word, std::format("there is no tensor '{}'{}", name,
                                     next == outcome.tensors.end()
                                         ? ""
                                         : std::format("; the next by name is '{}'", next->first)));
  }
  found->second.isConsumed = true;
  Named named = found->second;
  if (isTransposed) {
    std::vector<std::int64_t> order(named.tensor.shape.size());
    std::iota(order.rbegin(), order.rend(), 0);
    named.tensor = permute(named.tensor, order);
  }
  return named;
}

void add(const Statement &statement, const Names &destinations, Outcome &outcome) {
  for (const Word &word : statement.right) {
    if (destinations.empty())
      statement.fail(word, "a tensor with no source has no value; only model.aoa can add one");
    if (std::ranges::find(destinations, word.text) == destinations.end())
      statement.fail(word, std::format("the model has no parameter '{}'", word.text));
    outcome.tensors.erase(word.text);
    outcome.sourceless.insert(word.text);
  }
}

void transform(const Statement &statement, Outcome &outcome) {
  Named result{.isCast = isCast(statement)};
  std::vector<LazyTensor> left;
  for (const Word &word : statement.left) {
    const Named named = consume(statement, word, outcome);
    result.isCast |= named.isCast;
    result.depth = std::max(result.depth, named.depth + 1);
    if (result.depth > kMaxDepth)
      statement.fail(word, std::format("a tensor may pass through {} statements", kMaxDepth));
    left.push_back(named.tensor);
  }
  std::set<std::string_view> seen;
  for (auto word = statement.right.begin(); LazyTensor &tensor : applyForm(statement, left)) {
    if (word->text.find('^') != std::string::npos)
      statement.fail(*word, "'^T' belongs on the left");
    if (!seen.insert(word->text).second)
      statement.fail(*word, std::format("'{}' is repeated", word->text));
    result.tensor = std::move(tensor);
    outcome.sourceless.erase(word->text);
    outcome.tensors[word++->text] = result;
  }
}

void run(const Statement &statement, const Names &destinations, Outcome &outcome) {
  const bool removes = isNothing(statement, statement.right);
  if (isNothing(statement, statement.left) && !removes) {
    add(statement, destinations, outcome);
  } else if (removes) {
    for (const Word &word : statement.left)
      if (outcome.tensors.erase(word.text) == 0)
        statement.fail(word, std::format("there is no tensor '{}'", word.text));
  } else {
    transform(statement, outcome);
  }
}

} // namespace

Outcome apply(std::string_view text, const std::string &name, const LazyTensors &sources,
              const Names &destinations) {
  Outcome outcome;
  for (const auto &[source, tensor] : sources)
    outcome.tensors[source] = {.tensor = tensor};
  for (const Statement &written : parse(text, name)) {
    Names known;
    if (hasMacros(written))
      for (const auto &entry : outcome.tensors)
        known.push_back(entry.first);
    for (const Statement &statement : expandMacros(written, known, destinations))
      run(statement, destinations, outcome);
  }
  return outcome;
}

} // namespace dtc::runtime::aoa

#include "compiler/builder/Splits.h"

#include "compiler/builder/Graph.h"
#include "compiler/builder/ModelIr.h"

#include <format>

namespace dtc {
namespace compiler {
namespace {

std::int64_t fromFront(std::int64_t dimension, std::int64_t rank) {
  return dimension < 0 ? dimension + rank : dimension;
}

void mark(train::StateOp state, const SplitRule &rule) {
  state.setUnsplit(!rule.dimension);
  state.removeSplitAttr();
  state.removeGroupsAttr();
  if (rule.dimension)
    state.setSplit(fromFront(*rule.dimension, std::ssize(shapeOf(state.getType()))));
  if (rule.groups != 1)
    state.setGroups(rule.groups);
}

} // namespace

std::optional<std::string> findMisfit(const SplitRule &rule, const Declaration &parameter) {
  if (!rule.dimension)
    return std::nullopt;
  const Shape &shape = parameter.shape;
  const std::int64_t dimension = fromFront(*rule.dimension, std::ssize(shape));
  if (dimension < 0 || dimension >= std::ssize(shape))
    return std::format("'{}', of shape {}, has no dimension {}", parameter.name, toString(shape),
                       *rule.dimension);
  if (rule.groups < 1 || shape[dimension] % rule.groups != 0)
    return std::format("{} groups do not divide dimension {} of '{}', whose shape is {}",
                       rule.groups, dimension, parameter.name, toString(shape));
  return std::nullopt;
}

Model withSplits(const Model &model, const std::map<std::string, SplitRule> &rules) {
  ModelContents contents = model.contents();
  const auto context = makeModelContext();
  auto module = parseModel(contents, *context);
  for (auto state : module->getOps<train::StateOp>())
    if (const auto rule = rules.find(state.getSymName().str()); rule != rules.end())
      mark(state, rule->second);
  contents.source = sourceOf(*module);
  return Model(std::move(contents));
}

} // namespace compiler

Value Value::split(std::int64_t dimension, std::int64_t groups, Caller caller) const {
  const compiler::Call call(*this, caller);
  train::StateOp state = call.unmarkedParameter(*this);
  const SplitRule rule = {.dimension = dimension, .groups = groups};
  if (const auto misfit =
          compiler::findMisfit(rule, {.name = state.getSymName().str(), .shape = shape()}))
    call.fail(*misfit);
  compiler::mark(state, rule);
  return *this;
}

Value Value::unsplit(Caller caller) const {
  compiler::mark(compiler::Call(*this, caller).unmarkedParameter(*this), {});
  return *this;
}

} // namespace dtc

#include "runtime/aoa/Forms.h"

#include "dtc/Error.h"
#include "runtime/io/Convert.h"
#include "runtime/io/Safetensors.h"

#include <algorithm>
#include <format>
#include <numeric>

namespace dtc::runtime::aoa {
namespace {

using Tensors = std::vector<LazyTensor>;
using Numbers = std::vector<std::int64_t>;

const Attribute *find(const Statement &statement, std::string_view name) {
  const auto found = std::ranges::find_if(statement.attributes, [&](const Attribute &attribute) {
    return attribute.name.text == name;
  });
  return found == statement.attributes.end() ? nullptr : &*found;
}

/// A fused tensor is `groups` groups along its axis. In each, the parts have these many units.
struct Interleaving {
  Numbers shares;
  std::int64_t groups = 1;
};

class Form {
public:
  Form(const Statement &statement, const Tensors &left)
      : statement(statement), left(left), first(left.front()) {}

  Tensors apply() const {
    if (left.size() > 1 && statement.right.size() > 1)
      statement.fail(statement.right[1], "only one side may have several names");
    checkKnown();
    for (const char *name : {"fused_qkv", "fused_qkv_old", "fused_ffn"})
      if (const Attribute *form = find(statement, name))
        return applyFused(*form);
    if (left.size() > 1 || statement.right.size() > 1 || find(statement, "axis") != nullptr)
      return joinOrSplit();
    if (statement.attributes.empty())
      return {first};

    const Attribute &attribute = statement.attributes.front();
    if (statement.attributes.size() > 1)
      statement.fail(statement.attributes[1].name, "use a statement for each attribute");
    if (attribute.name.text == "permute")
      return {permuted(attribute)};
    if (attribute.name.text == "reshape")
      return {reshaped(attribute)};
    if (attribute.name.text == "dtype")
      return {converted(attribute)};
    statement.fail(attribute.name, "this attribute needs fused_qkv or fused_qkv_old");
  }

private:
  void checkKnown() const {
    const std::vector<std::string_view> known = {
        "axis",          "permute",   "dtype",
        "reshape",       "fused_qkv", "fused_ffn",
        "fused_qkv_old", "num_heads", "num_key_value_groups"};
    for (const Attribute &attribute : statement.attributes) {
      const Word &name = attribute.name;
      if (std::ranges::find(known, name.text) == known.end())
        statement.fail(name, std::format("unknown attribute '{}'; there are axis, permute, dtype, "
                                         "reshape and the fused forms",
                                         name.text));
      if (find(statement, name.text) != &attribute)
        statement.fail(name, std::format("'{}' is repeated", name.text));
    }
  }

  void allowOnly(const std::vector<std::string_view> &names) const {
    for (const Attribute &attribute : statement.attributes)
      if (std::ranges::find(names, attribute.name.text) == names.end())
        statement.fail(attribute.name, std::format("'{}' does not go with {}; use a statement for "
                                                   "each",
                                                   attribute.name.text, names.front()));
  }

  template <typename Value>
  const Value &valueOf(const Attribute &attribute, std::string_view expected) const {
    if (!std::holds_alternative<Value>(attribute.value))
      statement.fail(attribute.name, std::format("'{}' takes {}", attribute.name.text, expected));
    return std::get<Value>(attribute.value);
  }

  std::int64_t integer(std::string_view name, std::optional<std::int64_t> byDefault = {}) const {
    if (const Attribute *attribute = find(statement, name))
      return valueOf<std::int64_t>(*attribute, "a whole number");
    if (!byDefault)
      statement.fail(statement.right.back(), std::format("the attribute '{}' is missing", name));
    return *byDefault;
  }

  Numbers list(const Attribute &attribute) const {
    constexpr std::string_view kExpected = "a list in quotes, such as '[1, 0]'";
    const auto numbers = parseList(valueOf<std::string>(attribute, kExpected));
    if (!numbers)
      statement.fail(attribute.name, std::format("'{}' takes {}", attribute.name.text, kExpected));
    return *numbers;
  }

  [[noreturn]] void failOn(std::size_t index, std::string_view cause) const {
    statement.fail(statement.left[index],
                   std::format("'{}' is {} {}, {}", statement.left[index].text,
                               toString(left[index].type), toString(left[index].shape), cause));
  }

  /// Also checks that the tensors on the left differ along that axis alone.
  std::size_t findAxis(std::optional<std::int64_t> byDefault = {}) const {
    const std::int64_t axis = integer("axis", byDefault);
    for (std::size_t index = 0; index < left.size(); ++index) {
      Shape shape = left[index].shape;
      if (axis >= std::ssize(shape))
        failOn(index, std::format("which has no axis {}", axis));
      shape[axis] = first.shape[axis];
      if (shape != first.shape || left[index].type != first.type)
        failOn(index, std::format("which does not join {} {} on axis {}", toString(first.type),
                                  toString(first.shape), axis));
    }
    return axis;
  }

  void checkSize(const Word &word, DType type, const Shape &shape) const {
    try {
      byteSize(type, shape);
    } catch (const InputError &error) {
      statement.fail(word, error.what());
    }
  }

  LazyTensor join(const Tensors &tensors, std::size_t axis) const {
    Shape shape = first.shape;
    Shape offset(shape.size());
    std::vector<Part> parts;
    for (const LazyTensor &tensor : tensors) {
      parts.push_back({.offset = offset, .tensor = tensor});
      if (__builtin_add_overflow(offset[axis], tensor.shape[axis], &offset[axis]))
        failOn(0, "which makes the result too large");
    }
    shape[axis] = offset[axis];
    checkSize(statement.right.front(), first.type, shape);
    return assemble(first.type, shape, std::move(parts));
  }

  static LazyTensor cut(const LazyTensor &tensor, std::size_t axis, std::int64_t begin,
                        std::int64_t length) {
    Box box = boxOf(tensor.shape);
    box.offset[axis] = begin;
    box.shape[axis] = length;
    return slice(tensor, box);
  }

  /// The length of one of the `count` equal units that a tensor has along the axis.
  std::int64_t unitOf(std::size_t index, std::size_t axis, std::int64_t count) const {
    const std::int64_t size = left[index].shape[axis];
    if (size < count || size % count != 0)
      failOn(index, std::format("whose axis {} does not divide into {}", axis, count));
    return size / count;
  }

  LazyTensor fuse(const Interleaving &layout, std::size_t axis) const {
    const std::int64_t unit = unitOf(0, axis, layout.shares[0] * layout.groups);
    for (std::size_t index = 1; index < left.size(); ++index)
      if (const std::int64_t count = layout.shares[index] * layout.groups;
          unitOf(index, axis, count) != unit)
        failOn(index, std::format("but needs {} along axis {}", count * unit, axis));
    Tensors stretches;
    for (std::int64_t group = 0; group < layout.groups; ++group)
      for (std::size_t index = 0; const std::int64_t share : layout.shares)
        stretches.push_back(cut(left[index++], axis, group * share * unit, share * unit));
    return join(stretches, axis);
  }

  Tensors unfuse(const Interleaving &layout, std::size_t axis) const {
    const std::int64_t unit =
        unitOf(0, axis, std::reduce(layout.shares.begin(), layout.shares.end()) * layout.groups);
    std::vector<Tensors> stretches(layout.shares.size());
    for (std::int64_t group = 0, begin = 0; group < layout.groups; ++group)
      for (std::size_t index = 0; const std::int64_t share : layout.shares)
        stretches[index++].push_back(
            cut(first, axis, std::exchange(begin, begin + (share * unit)), share * unit));
    Tensors parts;
    for (const Tensors &own : stretches)
      parts.push_back(join(own, axis));
    return parts;
  }

  Tensors joinOrSplit() const {
    allowOnly({"axis"});
    if (statement.right.size() == 1)
      return {join(left, findAxis())};
    return unfuse({.shares = Numbers(statement.right.size(), 1)}, findAxis());
  }

  Interleaving layoutOf(const Word &form) const {
    if (form.text == "fused_ffn") {
      allowOnly({form.text, "axis"});
      return {.shares = {1, 1}};
    }
    allowOnly({form.text, "axis", "num_heads", "num_key_value_groups"});
    constexpr std::int64_t kMaxHeads = 1 << 16;
    const std::int64_t heads = integer("num_heads");
    const std::int64_t groups = integer("num_key_value_groups");
    if (groups < 1 || heads < 1 || heads > kMaxHeads || heads % groups != 0)
      statement.fail(form,
                     std::format("num_key_value_groups must divide num_heads, which is from 1 "
                                 "to {}",
                                 kMaxHeads));
    if (form.text == "fused_qkv")
      return {.shares = {heads / groups, 1, 1}, .groups = groups};
    return {.shares = {heads, groups, groups}};
  }

  Tensors applyFused(const Attribute &form) const {
    valueOf<std::monostate>(form, "no value");
    const Interleaving layout = layoutOf(form.name);
    const std::size_t axis = findAxis(1);
    if (left.size() == layout.shares.size())
      return {fuse(layout, axis)};
    if (left.size() == 1 && statement.right.size() == layout.shares.size())
      return unfuse(layout, axis);
    if (left.size() > 1 || statement.right.size() > 1 || form.name.text == "fused_qkv")
      statement.fail(form.name, std::format("{} needs {} names on one side", form.name.text,
                                            layout.shares.size()));
    // From one number of shards to another. Every tensor here is whole, which is one shard.
    return {join(unfuse(layout, axis), axis)};
  }

  LazyTensor permuted(const Attribute &attribute) const {
    Numbers axes(first.shape.size());
    std::iota(axes.begin(), axes.end(), 0);
    Numbers order = list(attribute);
    if (order.empty())
      order.assign(axes.rbegin(), axes.rend());
    if (!std::ranges::is_permutation(order, axes))
      failOn(0, std::format("and {} does not list each of its axes once", toString(order)));
    return permute(first, order);
  }

  LazyTensor reshaped(const Attribute &attribute) const {
    const Shape shape = list(attribute);
    if (shape.size() > kMaxAxes)
      statement.fail(attribute.name, std::format("a tensor has at most {} axes", kMaxAxes));
    checkSize(attribute.name, first.type, shape);
    if (elementCount(shape) != elementCount(first.shape))
      failOn(0, std::format("which has other elements than {} takes", toString(shape)));
    return reshape(first, shape);
  }

  LazyTensor converted(const Attribute &attribute) const {
    constexpr std::string_view kExpected = "'float32', 'float16' or 'bfloat16'";
    const auto &name = valueOf<std::string>(attribute, kExpected);
    for (const DType type : {DType::Float32, DType::Float16, DType::BFloat16}) {
      if (name != toString(type))
        continue;
      if (!isConvertible(first.type, type))
        failOn(0, "which does not convert to " + name);
      checkSize(attribute.name, type, first.shape);
      return cast(first, type,
                  std::format("{}:{}: '{}'", statement.place, attribute.name.column,
                              statement.left.front().text));
    }
    statement.fail(attribute.name, std::format("'dtype' takes {}", kExpected));
  }

  const Statement &statement;
  const Tensors &left;
  const LazyTensor &first;
};

} // namespace

Tensors applyForm(const Statement &statement, const Tensors &left) {
  return Form(statement, left).apply();
}

bool isCast(const Statement &statement) { return find(statement, "dtype") != nullptr; }

} // namespace dtc::runtime::aoa

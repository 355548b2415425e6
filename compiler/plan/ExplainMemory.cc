#include "compiler/plan/ExplainMemory.h"

#include "compiler/plan/BufferContents.h"
#include "compiler/plan/Figures.h"
#include "passes/device/BufferLives.h"

#include "llvm/ADT/StringExtras.h"

#include <map>
#include <set>

using namespace mlir;
using namespace dtc::train;

namespace dtc::compiler {
namespace {

uint64_t bytesOf(Type type, int64_t rows) {
  const auto shaped = cast<ShapedType>(type);
  return countElements(shaped.getShape(), rows) * train::byteWidth(shaped.getElementType());
}

std::string describeType(ShapedType type, int64_t rows) {
  std::string text;
  if (!type)
    return text;
  llvm::raw_string_ostream stream(text);
  stream << type.getElementType() << '[';
  llvm::interleaveComma(type.getShape(), stream, [&](int64_t size) {
    stream << (ShapedType::isDynamic(size) ? rows : size);
  });
  stream << ']';
  return text;
}

/// Such as "3" or "{0-3,8}".
std::string describeNumbers(const std::set<unsigned> &numbers) {
  const std::string list = formatRanges({numbers.begin(), numbers.end()});
  return numbers.size() > 1 ? "{" + list + "}" : list;
}

/// Gathers the values that differ only in the first number that follows a dot in their names.
class ValueGroups {
public:
  explicit ValueGroups(int64_t rows) : rows(rows) {}

  void add(const Contents &value, uint64_t bytes, bool isOffloaded = false) {
    if (bytes == 0)
      return;
    const StringRef name = value.name;
    size_t start = std::min<size_t>(1, name.size());
    while (start < name.size() && (name[start - 1] != '.' || !llvm::isDigit(name[start])))
      ++start;
    StringRef rest = name.drop_front(start);
    unsigned number = 0;
    const bool isNumbered = !rest.consumeInteger(10, number);
    Members &members = groups[{name.take_front(start).str(), rest.str(), value.kind,
                               describeType(value.type, rows), isOffloaded}];
    if (isNumbered)
      members.numbers.insert(number);
    ++members.count;
    members.bytes += bytes;
    total[value.kind] += bytes;
  }

  std::vector<ValueGroup> largestFirst() const {
    std::vector<ValueGroup> list;
    list.reserve(groups.size());
    for (const auto &[key, members] : groups)
      list.push_back({.name = key.before + describeNumbers(members.numbers) + key.after,
                      .kind = key.kind,
                      .type = key.type,
                      .isOffloaded = key.isOffloaded,
                      .count = members.count,
                      .bytes = members.bytes});
    std::ranges::stable_sort(list, std::greater(), &ValueGroup::bytes);
    return list;
  }

  BytesByKind total;

private:
  struct Key {
    std::string before;
    std::string after;
    MemoryKind kind;
    std::string type;
    bool isOffloaded;

    auto operator<=>(const Key &) const = default;
  };
  struct Members {
    std::set<unsigned> numbers;
    int64_t count = 0;
    uint64_t bytes = 0;
  };

  int64_t rows;
  std::map<Key, Members> groups;
};

uint64_t offsetOf(ModuleOp stage, StringRef name) {
  return stage->getAttrOfType<IntegerAttr>(name).getInt();
}

MemoryKind kindOf(StateOp state) {
  if (state.getRole() == Role::Optimizer || state.getRole() == Role::Counter)
    return MemoryKind::Optimizer;
  return state.getRole() != Role::Derived || state.getLike() ? MemoryKind::Parameters
                                                             : MemoryKind::Buffers;
}

/// All that has its place for the whole run.
void addLastingValues(ModuleOp stage, const BatchLayout &batch, ValueGroups &values) {
  for (StateOp state : stage.getOps<StateOp>())
    values.add({kindOf(state), state.getSymName().str(), cast<ShapedType>(state.getType())},
               bytesOf(state.getType(), 0), state.getHost());
  for (InputOp input : stage.getOps<InputOp>())
    for ([[maybe_unused]] const int64_t slot : llvm::seq(batch.slots))
      values.add(
          {.name = "input " + input.getSymName().str(), .type = cast<ShapedType>(input.getType())},
          bytesOf(input.getType(), batch.microBatchSize));
  DenseSet<Attribute> constants;
  stage.walk([&](exec::ConstantOp constant) {
    if (const ShapedType type = constant.getValue().getType();
        constants.insert(constant.getValue()).second)
      values.add({.name = "constant", .type = type}, bytesOf(type, 0));
  });
  values.add({.name = "scratch of kernels"},
             offsetOf(stage, exec::kHostOffsetAttr) - offsetOf(stage, exec::kScratchOffsetAttr));
}

/// The buffers of one memory, with what each holds and what they take at each position.
struct Usage {
  Usage(func::FuncOp step, const BufferContents &known, bool host)
      : lives(findBufferLives(step.front(), host)), inUse(lives.commands.size() + 1), host(host) {
    // First the changes, which may wrap around, and then their running sums.
    for (BufferLife &life : lives.buffers) {
      const MemoryKind kind = contents.emplace_back(known.of(life.alloc)).kind;
      inUse[life.first][kind] += life.alloc.getBytes();
      inUse[life.last + 1][kind] -= life.alloc.getBytes();
    }
    for (size_t position = 1; position < inUse.size(); ++position)
      for (const MemoryKind kind : kMemoryKinds)
        inUse[position][kind] += inUse[position - 1][kind];
    peak = std::ranges::max_element(inUse, {}, &BytesByKind::total) - inUse.begin();
  }

  void addPeakTo(ValueGroups &values) {
    for (auto [life, held] : llvm::zip(lives.buffers, contents))
      if (life.first <= peak && peak <= life.last)
        values.add(held, life.alloc.getBytes(), host);
  }

  BufferLives lives;
  std::vector<Contents> contents;
  std::vector<BytesByKind> inUse;
  size_t peak = 0;
  bool host;
};

} // namespace

StageMemory explainMemory(ModuleOp stage, const BatchLayout &batch) {
  SymbolTable symbols(stage);
  auto step = symbols.lookup<func::FuncOp>(kStepFunction);
  const BufferContents contents(step, symbols);

  ValueGroups values(batch.microBatchSize);
  addLastingValues(stage, batch, values);
  Usage(step, contents, /*host=*/true).addPeakTo(values);
  const BytesByKind lasting = values.total;
  Usage usage(step, contents, /*host=*/false);
  usage.addPeakTo(values);

  StageMemory memory{.planned = values.total,
                     .unusedBytes = offsetOf(stage, exec::kArenaBytesAttr) - values.total.total(),
                     .values = values.largestFirst()};
  memory.planned[MemoryKind::Buffers] += memory.unusedBytes;
  for (auto [position, command] : llvm::enumerate(usage.lives.commands)) {
    BytesByKind now = lasting;
    for (const MemoryKind kind : kMemoryKinds)
      now[kind] += usage.inUse[position][kind];
    if (memory.inUse.empty() || (command->getParentOp() == step && !isa<func::ReturnOp>(command)))
      memory.inUse.push_back(now);
    else if (now.total() > memory.inUse.back().total())
      memory.inUse.back() = now;
    if (position == usage.peak)
      memory.peak = memory.inUse.size() - 1;
  }
  return memory;
}

} // namespace dtc::compiler

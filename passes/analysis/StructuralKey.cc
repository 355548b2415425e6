#include "passes/analysis/StructuralKey.h"

#include "mlir/IR/Operation.h"

using namespace mlir;

namespace dtc {
namespace {

class KeyBuilder {
public:
  void add(Region &region) {
    for (Block &block : region) {
      define(block.getArguments());
      key.push_back(block.getOperations().size());
      for (Operation &op : block)
        add(op);
    }
  }

  StructuralKey key;

private:
  void add(Operation &op) {
    addUniqued(op.getName());
    addUniqued(op.getAttrDictionary());
    key.push_back(op.getNumOperands());
    for (const Value operand : op.getOperands())
      key.push_back(numbers.at(operand));
    for (Region &region : op.getRegions())
      add(region);
    define(op.getResults());
  }

  void define(ValueRange values) {
    key.push_back(values.size());
    for (const Value value : values) {
      numbers.try_emplace(value, numbers.size());
      addUniqued(value.getType());
    }
  }

  template <typename Uniqued>
  void addUniqued(Uniqued uniqued) {
    key.push_back(reinterpret_cast<std::uintptr_t>(uniqued.getAsOpaquePointer()));
  }

  DenseMap<Value, std::uintptr_t> numbers;
};

} // namespace

StructuralKey structuralKeyOf(Region &region) {
  KeyBuilder builder;
  builder.add(region);
  return std::move(builder.key);
}

} // namespace dtc

#include "compiler/interpreter/Memory.h"

#include "compiler/interpreter/Fault.h"

using namespace mlir;

namespace dtc::interpreter {
namespace {

std::optional<int64_t> offsetOfDeclaration(Operation *declaration) {
  if (auto offset = declaration->getAttrOfType<IntegerAttr>(exec::kOffsetAttr))
    return offset.getInt();
  return std::nullopt;
}

int64_t byteCount(Type tensor, int64_t rows = 1) {
  auto type = cast<ShapedType>(tensor);
  return train::countElements(type.getShape(), rows) * train::byteWidth(type.getElementType());
}

void checkPartOfArena(Operation *owner, int64_t bytes, std::optional<int64_t> offset, bool host) {
  auto border =
      owner->getParentOfType<ModuleOp>()->getAttrOfType<IntegerAttr>(exec::kHostOffsetAttr);
  if (border && offset && (host ? *offset < border.getInt() : *offset + bytes > border.getInt()))
    throw Fault(owner, "the buffer leaves the arena's {0} part", host ? "host" : "device");
}

std::vector<std::byte *> sorted(std::vector<std::byte *> addresses) {
  llvm::sort(addresses, std::less());
  return addresses;
}

} // namespace

Footprint::Footprint(Buffer buffer, MemRefType type, int64_t rows)
    : element(type.getElementType()), shape(withRows(type.getShape(), rows)) {
  auto [strides, offset] = type.getStridesAndOffset();
  forEachIndex(shape, [&](Index index) {
    int64_t place = offset;
    for (auto [coordinate, stride] : llvm::zip_equal(index, strides))
      place += coordinate * stride;
    if (place < 0 || (place + 1) * width() > std::ssize(buffer))
      throw Fault("element [{0}] of the view lies outside its buffer of {1} bytes",
                  llvm::iterator_range(index), buffer.size());
    addresses.push_back(&buffer[place * width()]);
  });
  if (!addresses.empty())
    hull = Buffer(std::ranges::min(addresses), std::ranges::max(addresses) + width());
}

Tensor Footprint::load() const {
  Tensor result(element, shape);
  for (auto [value, address] : llvm::zip_equal(result.elements, addresses))
    value = decode(element, address);
  return result;
}

void Footprint::store(const Tensor &tensor) const {
  for (auto [value, address] : llvm::zip_equal(tensor.elements, addresses))
    encode(element, value, address);
}

bool Footprint::overlaps(const Footprint &other) const {
  if (!std::less()(hull.data(), std::to_address(other.hull.end())) ||
      !std::less()(other.hull.data(), std::to_address(hull.end())))
    return false;
  std::vector<std::byte *> starts = sorted(addresses);
  return llvm::any_of(other.addresses, [&](std::byte *theirs) {
    auto next = llvm::lower_bound(starts, theirs + other.width(), std::less());
    return next != starts.begin() && std::less()(theirs, *std::prev(next) + width());
  });
}

bool Footprint::overlapsAny(ArrayRef<Footprint> others) const {
  return llvm::any_of(others, [&](const Footprint &other) { return overlaps(other); });
}

bool Footprint::overlapsItself() const {
  std::vector<std::byte *> starts = sorted(addresses);
  return std::ranges::adjacent_find(starts) != starts.end();
}

bool Footprint::isContiguous() const {
  auto isGap = [&](std::byte *first, std::byte *second) { return first + width() != second; };
  return std::ranges::adjacent_find(addresses, isGap) == addresses.end();
}

bool Footprint::operator==(const Footprint &other) const {
  return width() == other.width() && addresses == other.addresses;
}

Memory::Memory(ModuleOp module, const BatchLayout &layout) {
  if (auto bytes = module->getAttrOfType<IntegerAttr>(exec::kArenaBytesAttr))
    arena.emplace(bytes.getInt(), kPoison);

  // Faults must not pass through `walk`.
  SmallVector<Operation *> ops;
  module.walk([&](Operation *op) { ops.push_back(op); });
  for (Operation *op : ops) {
    if (auto state = dyn_cast<train::StateOp>(op)) {
      place(op, byteCount(state.getType()), offsetOfDeclaration(op));
      checkPartOfArena(op, byteCount(state.getType()), offsetOfDeclaration(op), state.getHost());
    } else if (auto input = dyn_cast<train::InputOp>(op)) {
      int64_t rows = layout.slots * layout.microBatchSize;
      place(op, byteCount(input.getType(), rows), offsetOfDeclaration(op));
    } else if (auto alloc = dyn_cast<exec::AllocOp>(op)) {
      place(op, alloc.getBytes(), alloc.getOffset());
      checkPartOfArena(op, alloc.getBytes(), alloc.getOffset(), alloc.getHost());
    } else if (auto constant = dyn_cast<exec::ConstantOp>(op)) {
      std::vector<std::byte> bytes = Tensor(constant.getValue()).bytes();
      llvm::copy(bytes, place(op, std::ssize(bytes), constant.getOffset()).begin());
    }
  }
}

Buffer Memory::place(Operation *owner, int64_t bytes, std::optional<int64_t> offset) {
  if (!arena)
    return buffers[owner] = allocations.emplace_back(bytes, kPoison);
  if (!offset || *offset < 0 || *offset + bytes > std::ssize(*arena))
    throw Fault(owner, "the plan gives these {0} bytes no place in the arena of {1}", bytes,
                arena->size());
  return buffers[owner] = Buffer(*arena).subspan(*offset, bytes);
}

void Memory::forgetScratch() {
  for (auto [owner, buffer] : buffers)
    if (isa<exec::AllocOp, train::InputOp>(owner))
      std::ranges::fill(buffer, kPoison);
}

} // namespace dtc::interpreter

// PTX as it is after decoding.
#pragma once

#include "test/cuda/standins/core/Floats.h"
#include "test/cuda/standins/core/Ranges.h"

#include <array>
#include <map>
#include <memory>
#include <string>

namespace dtc::standin::ptx {

struct Type {
  enum class Kind : std::uint8_t { Bits, Unsigned, Signed, Float, BFloat, Predicate };

  Kind kind = Kind::Bits;
  std::uint8_t bits = 64;
  /// Two 16-bit floats in one register.
  bool isPair = false;

  bool isFloat() const { return kind == Kind::Float || kind == Kind::BFloat; }
  bool isSigned() const { return kind == Kind::Signed; }
  unsigned bytes() const { return isPair ? 4 : bits / 8; }
  Half half() const { return kind == Kind::BFloat ? Half::BF16 : Half::F16; }
};

enum class Space : std::uint8_t { Generic, Global, Shared, Local, Param };

/// A place in the register file. Literals and special registers have one too, so that an
/// instruction treats all operands alike.
using Slot = std::uint32_t;
inline constexpr Slot kNoSlot = ~Slot{0};

/// A bit for each thread of a warp.
using Lanes = std::uint32_t;
inline constexpr unsigned kWarpSize = 32;
inline constexpr Lanes kAllLanes = ~Lanes{0};

enum class Flow : std::uint8_t {
  Next,
  /// Waits for the lanes that its last input names, which must all come.
  Together,
  /// The same, but lanes that have ended do not count.
  WarpBarrier,
  /// Runs once the whole block has come.
  Barrier,
  /// To its one target, or to that which its input picks.
  Branch,
  Exit,
};

struct Instruction;
struct Warp;
using Handler = void (*)(const Instruction &, Warp &, Lanes);

struct Instruction {
  Handler run = nullptr;
  Slot guard = kNoSlot;
  bool guardIsNegated = false;
  Flow flow = Flow::Next;
  /// An FE_ direction.
  std::int16_t rounding = FE_TONEAREST;

  Type type;
  /// What a conversion starts from.
  Type sourceType;
  Space space = Space::Generic;
  /// Whether an input that is a predicate has a `!`.
  bool negates = false;
  bool flushes = false;
  bool saturates = false;
  /// The handler gives these their meaning.
  std::uint8_t mode = 0;
  std::uint8_t secondMode = 0;

  std::uint8_t outCount = 0;
  std::uint8_t inCount = 0;
  std::array<Slot, 4> out{};
  std::array<Slot, 11> in{};
  /// What to add to each address.
  std::array<std::int64_t, 2> offsets{};
  std::vector<std::uint32_t> targets;
  int line = 0;
};

enum class Special : std::uint8_t { Thread, Threads, Block, Blocks, Lane, LaneMask };

using Shape = std::array<std::uint32_t, 3>;

inline std::uint64_t volume(const Shape &shape) {
  return std::uint64_t{shape[0]} * shape[1] * shape[2];
}

/// Each shared variable has a window of addresses to itself, so that running off one is caught.
inline constexpr unsigned kSharedWindowBits = 18;
inline constexpr Address kDynamicShared = Address{1} << kSharedWindowBits;

/// Where a space lies among generic addresses.
constexpr Address genericBase(Space space) {
  return space <= Space::Global ? 0 : (0x70 + static_cast<Address>(space)) << 56;
}

struct Kernel {
  struct Constant {
    Slot slot = 0;
    std::uint64_t value = 0;
  };

  struct SpecialRegister {
    Slot slot = 0;
    Special kind = Special::Thread;
    /// The axis, or for a lane mask, a bit each for lower, equal and higher lanes.
    unsigned part = 0;
  };

  std::string name;
  std::vector<Range> parameters;
  std::uint64_t mostThreads = 1024;
  std::optional<Shape> requiredBlock;

  /// Static variables, in the windows that follow that of dynamic shared memory.
  std::vector<Range> sharedVariables;
  std::uint64_t sharedBytes = 0;
  std::uint64_t localBytes = 0;

  std::vector<Instruction> code;
  Slot slots = 0;
  std::vector<Constant> constants;
  std::vector<SpecialRegister> specials;
  /// The registers that might be read before they are written.
  std::vector<Slot> poisoned;
};

struct Module {
  std::map<std::string, std::shared_ptr<const Kernel>> kernels;
  /// An allocation for each .global and .const variable.
  std::vector<Address> globals;
};

} // namespace dtc::standin::ptx

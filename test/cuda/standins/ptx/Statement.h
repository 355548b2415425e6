// One instruction's text, while it is decoded.
#pragma once

#include "test/cuda/standins/ptx/Lexer.h"
#include "test/cuda/standins/ptx/Names.h"

#include <span>

namespace dtc::standin::ptx {

std::optional<Type> typeNamed(std::string_view name);

/// A decoder takes the modifiers that it knows, and the operands in order. Anything that is left
/// fails the load.
class Statement {
public:
  /// Reads the operands that follow `mnemonic`, and the semicolon.
  Statement(std::string_view mnemonic, Lexer &lexer, Names &names);

  bool take(std::string_view modifier);
  /// The position of the one that is there, or -1.
  int takeAny(std::initializer_list<std::string_view> choices);
  int takeOne(std::initializer_list<std::string_view> choices);
  Type takeType();
  /// Whether the next type is a float.
  bool isOnFloats() const;
  /// Sets the instruction's direction from .rn, .rz, .rm or .rp, if one is there.
  bool takeRounding();
  Space takeSpace();

  /// Each takes the next operand. A vector, or `a|b`, adds all its elements, and gives their count.
  unsigned output();
  unsigned input();
  void inputs(unsigned count);
  void address();
  std::uint64_t literal();
  std::string_view label();
  bool hasOperand() const { return position < operands.size(); }

  void addInput(Slot slot);
  void addOutput(Slot slot);
  void check(bool holds) const;
  Instruction finish();

  std::string_view opcode;
  Instruction instruction;
  Names &names;
  /// What a branch names.
  std::string_view targetName;

private:
  struct Element {
    /// Empty for a literal.
    std::string_view name;
    std::uint64_t value = 0;
    bool isNegated = false;
  };

  struct Operand {
    std::vector<Element> elements;
    bool isAddress = false;
  };

  Element readElement();
  Operand readOperand();
  const Operand &nextOperand(bool isAddress = false);
  Slot slotOf(const Element &element);

  std::string_view mnemonic;
  Lexer &lexer;
  std::vector<std::string_view> modifiers;
  std::vector<Operand> operands;
  std::size_t position = 0;
  std::size_t addresses = 0;
};

struct Opcode {
  std::string_view name;
  /// Fills in the instruction.
  void (*decode)(Statement &);
  /// Its handler, unless `decode` picks one.
  Handler run = nullptr;
};

// One table for each file of handlers. The first is tried only for float types.
std::span<const Opcode> floatOpcodes();
std::span<const Opcode> integerOpcodes();
std::span<const Opcode> bitOpcodes();
std::span<const Opcode> moveOpcodes();
std::span<const Opcode> memoryOpcodes();
std::span<const Opcode> controlOpcodes();
std::span<const Opcode> warpOpcodes();

/// `op.type d, a, ...`, for a type that is not a float.
template <unsigned Inputs>
void plain(Statement &s) {
  s.instruction.type = s.takeType();
  s.check(!s.instruction.type.isFloat() && s.output() == 1);
  s.inputs(Inputs);
}

} // namespace dtc::standin::ptx

#include "test/cuda/standins/ptx/Statement.h"

namespace dtc::standin::ptx {

std::optional<Type> typeNamed(std::string_view name) {
  using enum Type::Kind;
  static constexpr std::pair<std::string_view, Type> kTypes[] = {
      {"b8", {Bits, 8}},       {"b16", {Bits, 16}},          {"b32", {Bits, 32}},
      {"b64", {Bits, 64}},     {"u8", {Unsigned, 8}},        {"u16", {Unsigned, 16}},
      {"u32", {Unsigned, 32}}, {"u64", {Unsigned, 64}},      {"s8", {Signed, 8}},
      {"s16", {Signed, 16}},   {"s32", {Signed, 32}},        {"s64", {Signed, 64}},
      {"f16", {Float, 16}},    {"f16x2", {Float, 16, true}}, {"f32", {Float, 32}},
      {"f64", {Float, 64}},    {"bf16", {BFloat, 16}},       {"bf16x2", {BFloat, 16, true}},
      {"pred", {Predicate, 1}}};
  for (const auto &[known, type] : kTypes)
    if (known == name)
      return type;
  return std::nullopt;
}

Statement::Statement(std::string_view mnemonic, Lexer &lexer, Names &names)
    : opcode(mnemonic.substr(0, mnemonic.find('.'))), names(names), mnemonic(mnemonic),
      lexer(lexer) {
  instruction.line = lexer.line();
  if (opcode == "call")
    lexer.fail({"there is a call; inline all device functions"});
  for (std::string_view rest = mnemonic.substr(opcode.size()); !rest.empty();) {
    modifiers.push_back(rest.substr(1, rest.find('.', 1) - 1));
    rest.remove_prefix(modifiers.back().size() + 1);
  }
  if (lexer.take(";"))
    return;
  do
    operands.push_back(readOperand());
  while (lexer.take(","));
  lexer.expect(";");
}

Statement::Element Statement::readElement() {
  if (lexer.atNumber())
    return {.value = lexer.number()};
  Element element{.isNegated = lexer.take("!")};
  element.name = lexer.next();
  if (lexer.take("+") || lexer.peek() == "-")
    element.value = lexer.number();
  return element;
}

Statement::Operand Statement::readOperand() {
  Operand operand{.isAddress = lexer.take("[")};
  const bool isVector = !operand.isAddress && lexer.take("{");
  do
    operand.elements.push_back(readElement());
  while (lexer.take(isVector ? "," : "|"));
  if (isVector || operand.isAddress)
    lexer.expect(isVector ? "}" : "]");
  return operand;
}

bool Statement::take(std::string_view modifier) {
  const auto found = std::find(modifiers.begin(), modifiers.end(), modifier);
  if (found == modifiers.end())
    return false;
  modifiers.erase(found);
  return true;
}

int Statement::takeAny(std::initializer_list<std::string_view> choices) {
  for (const std::string_view &choice : choices)
    if (take(choice))
      return static_cast<int>(&choice - choices.begin());
  return -1;
}

int Statement::takeOne(std::initializer_list<std::string_view> choices) {
  const int choice = takeAny(choices);
  check(choice >= 0);
  return choice;
}

Type Statement::takeType() {
  for (auto modifier = modifiers.begin(); modifier != modifiers.end(); ++modifier) {
    if (const std::optional<Type> type = typeNamed(*modifier)) {
      modifiers.erase(modifier);
      return *type;
    }
  }
  lexer.fail({"'", mnemonic, "' lacks a type that the interpreter knows"});
}

bool Statement::isOnFloats() const {
  for (const std::string_view modifier : modifiers)
    if (const std::optional<Type> type = typeNamed(modifier))
      return type->isFloat();
  return false;
}

bool Statement::takeRounding() {
  constexpr std::int16_t kDirections[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  const int choice = takeAny({"rn", "rz", "rm", "rp"});
  if (choice >= 0)
    instruction.rounding = kDirections[choice];
  return choice >= 0;
}

Space Statement::takeSpace() {
  constexpr Space kSpaces[] = {Space::Generic, Space::Global, Space::Global, Space::Shared,
                               Space::Shared,  Space::Local,  Space::Param};
  return kSpaces[takeAny({"global", "const", "shared", "shared::cta", "local", "param"}) + 1];
}

const Statement::Operand &Statement::nextOperand(bool isAddress) {
  check(hasOperand() && operands[position].isAddress == isAddress);
  return operands[position++];
}

Slot Statement::slotOf(const Element &element) {
  const Slot slot =
      element.name.empty() ? names.constant(element.value) : names.findValue(element.name);
  if (slot == kNoSlot)
    lexer.fail({"'", element.name, "' is not declared"});
  return slot;
}

unsigned Statement::output() {
  const Operand &operand = nextOperand();
  for (const Element &element : operand.elements) {
    const Slot slot = element.name == "_" ? names.fresh() : names.findRegister(element.name);
    if (slot == kNoSlot)
      lexer.fail({"'", element.name, "' is not a declared register"});
    addOutput(slot);
  }
  return operand.elements.size();
}

unsigned Statement::input() {
  const Operand &operand = nextOperand();
  for (const Element &element : operand.elements) {
    check(element.name.empty() || element.value == 0);
    instruction.negates |= element.isNegated;
    addInput(slotOf(element));
  }
  return operand.elements.size();
}

void Statement::inputs(unsigned count) {
  while (count--)
    check(input() == 1);
}

void Statement::address() {
  const Element &element = nextOperand(true).elements.front();
  addInput(slotOf(element));
  std::uint64_t offset = element.name.empty() ? 0 : element.value;
  const Variable *variable = names.findVariable(element.name);
  if (variable && instruction.space == Space::Generic)
    offset += genericBase(variable->space);
  instruction.offsets.at(addresses++) = static_cast<std::int64_t>(offset);
}

std::uint64_t Statement::literal() {
  const Element &element = nextOperand().elements.front();
  check(element.name.empty());
  return element.value;
}

std::string_view Statement::label() { return nextOperand().elements.front().name; }

void Statement::addInput(Slot slot) {
  check(instruction.inCount < instruction.in.size());
  instruction.in[instruction.inCount++] = slot;
}

void Statement::addOutput(Slot slot) {
  check(instruction.outCount < instruction.out.size());
  instruction.out[instruction.outCount++] = slot;
}

void Statement::check(bool holds) const {
  if (!holds)
    lexer.fail({"the interpreter does not know this form of '", mnemonic, "'"});
}

Instruction Statement::finish() {
  if (!modifiers.empty())
    lexer.fail({"unknown modifier '.", modifiers.front(), "' in '", mnemonic, "'"});
  check(!hasOperand());
  return std::move(instruction);
}

} // namespace dtc::standin::ptx

#include "test/cuda/standins/ptx/Parser.h"

#include "test/cuda/standins/ptx/PackRegisters.h"
#include "test/cuda/standins/ptx/Statement.h"

#include <charconv>
#include <cstring>

namespace dtc::standin::ptx {
namespace {

const Opcode *findOpcode(const Statement &statement) {
  for (const std::span<const Opcode> table :
       {statement.isOnFloats() ? floatOpcodes() : std::span<const Opcode>(), moveOpcodes(),
        integerOpcodes(), bitOpcodes(), memoryOpcodes(), controlOpcodes(), warpOpcodes()})
    for (const Opcode &opcode : table)
      if (opcode.name == statement.opcode)
        return &opcode;
  return nullptr;
}

struct Declaration {
  std::string_view name;
  Variable variable;
  unsigned elementBytes = 0;
};

/// What follows a state space, as in `.align 4 .b8 table[24]`.
Declaration readDeclaration(Lexer &lexer, Space space) {
  Declaration result{.variable = {.space = space}};
  Variable &variable = result.variable;
  bool isPointer = false;
  while (lexer.peek().starts_with('.')) {
    const std::string_view word = lexer.next();
    isPointer |= word.starts_with(".ptr");
    if (const std::optional<Type> type = typeNamed(word.substr(1))) {
      result.elementBytes = type->bytes();
    } else if (word.ends_with(".align")) {
      // After .ptr, it speaks of what is pointed to.
      const std::uint64_t alignment = lexer.number();
      variable.alignment = isPointer ? variable.alignment : alignment;
    } else if (!isPointer) {
      lexer.fail({"unknown attribute '", word, "'"});
    }
  }
  result.name = lexer.next();
  if (result.elementBytes == 0)
    lexer.fail({"'", result.name, "' has no type"});
  variable.alignment = std::max<std::uint64_t>(variable.alignment, result.elementBytes);
  variable.range.bytes = result.elementBytes;
  while (lexer.take("[")) {
    variable.range.bytes *= lexer.atNumber() ? lexer.number() : 0;
    lexer.expect("]");
  }
  variable.isDynamic = space == Space::Shared && variable.range.bytes == 0;
  return result;
}

class KernelParser {
public:
  KernelParser(Lexer &lexer, const Variables &variables)
      : lexer(lexer), names(*kernel, variables) {}

  std::shared_ptr<const Kernel> parse() {
    kernel->name = lexer.next();
    readParameters();
    while (!lexer.take("{"))
      readTuning();
    names.openScope();
    while (names.depth() > 0)
      readStatement();
    kernel->code.push_back({.flow = Flow::Exit, .line = lexer.line()});
    resolveBranches();
    if (kernel->sharedBytes > 48 << 10)
      lexer.fail({kernel->name, " has more than 48 KiB of static shared memory"});
    packRegisters(*kernel);
    return kernel;
  }

private:
  void readParameters() {
    lexer.expect("(");
    while (!lexer.take(")")) {
      lexer.expect(".param");
      declare(Space::Param);
      lexer.take(",");
    }
    if (!kernel->parameters.empty() && kernel->parameters.back().end() > 4096)
      lexer.fail({kernel->name, " has more than 4 KiB of parameters"});
  }

  void readTuning() {
    const std::string_view word = lexer.next();
    if (word != ".maxntid" && word != ".reqntid" && word != ".minnctapersm" && word != ".maxnreg")
      lexer.fail({"unknown directive '", word, "'"});
    Shape shape{1, 1, 1};
    for (std::size_t axis = 0; axis == 0 || (axis < 3 && lexer.take(",")); ++axis)
      shape[axis] = lexer.number();
    if (word.ends_with("ntid"))
      kernel->mostThreads = std::min(kernel->mostThreads, volume(shape));
    if (word == ".reqntid")
      kernel->requiredBlock = shape;
  }

  void declare(Space space) {
    const Declaration declaration = readDeclaration(lexer, space);
    names.declareVariable(declaration.name, declaration.variable);
  }

  void readStatement() {
    const std::string_view word = lexer.next();
    if (word == "{") {
      names.openScope();
    } else if (word == "}") {
      names.closeScope();
    } else if (word.starts_with(".reg")) {
      readRegisters();
    } else if (word == ".shared" || word == ".local") {
      declare(word == ".shared" ? Space::Shared : Space::Local);
      lexer.expect(";");
    } else if (word == ".param") {
      lexer.fail({"there is a call; inline all device functions"});
    } else if (word == ".pragma" || word == ".loc") {
      lexer.skipLine();
    } else if (lexer.take(":")) {
      readLabel(word);
    } else {
      readInstruction(word);
    }
  }

  void readRegisters() {
    while (lexer.peek().starts_with('.'))
      if (const std::string_view type = lexer.next(); !typeNamed(type.substr(1)))
        lexer.fail({"unknown type of register '", type, "'"});
    do {
      const std::string_view name = lexer.next();
      if (lexer.take("<")) {
        names.declareRegisters(name, lexer.number());
        lexer.expect(">");
      } else {
        names.declareRegister(name);
      }
    } while (lexer.take(","));
    lexer.expect(";");
  }

  void readLabel(std::string_view name) {
    if (!labels.emplace(name, kernel->code.size()).second)
      lexer.fail({"there are two labels called '", name, "'"});
    if (!lexer.take(".branchtargets"))
      return;
    do
      tables[name].push_back(lexer.next());
    while (lexer.take(","));
    lexer.expect(";");
  }

  void readInstruction(std::string_view word) {
    Slot guard = kNoSlot;
    const bool isNegated = word == "@" && lexer.take("!");
    if (word == "@") {
      guard = names.findRegister(lexer.next());
      if (guard == kNoSlot)
        lexer.fail({"the guard is not declared"});
      word = lexer.next();
    }
    Statement statement(word, lexer, names);
    const Opcode *opcode = findOpcode(statement);
    if (!opcode)
      lexer.fail({"unknown opcode '", word, "'"});
    statement.instruction.guard = guard;
    statement.instruction.guardIsNegated = isNegated;
    statement.instruction.run = opcode->run;
    opcode->decode(statement);
    if (statement.instruction.flow == Flow::Branch)
      branches.emplace_back(kernel->code.size(), statement.targetName);
    kernel->code.push_back(statement.finish());
  }

  void resolveBranches() {
    for (const auto &[position, name] : branches) {
      const auto table = tables.find(name);
      for (const std::string_view target :
           table == tables.end() ? std::vector{name} : table->second) {
        if (!labels.contains(target))
          lexer.fail({"there is no label '", target, "'"});
        kernel->code[position].targets.push_back(labels[target]);
      }
    }
  }

  Lexer &lexer;
  std::shared_ptr<Kernel> kernel = std::make_shared<Kernel>();
  Names names;
  std::unordered_map<std::string_view, std::uint64_t> labels;
  std::unordered_map<std::string_view, std::vector<std::string_view>> tables;
  std::vector<std::pair<std::size_t, std::string_view>> branches;
};

class ModuleParser {
public:
  ModuleParser(std::string_view text, Memory &memory) : lexer(text), memory(memory) {}

  std::shared_ptr<const Module> parse(Driver driver) {
    readHeader(driver);
    try {
      while (!lexer.peek().empty())
        readDefinition();
    } catch (const LoadError &) {
      for (const Address table : result->globals)
        memory.free(Allocation::Kind::Device, table);
      throw;
    }
    return result;
  }

private:
  void readHeader(Driver driver) {
    lexer.expect(".version");
    const std::string_view version = lexer.next();
    if (version.size() != 3 || version[1] != '.' ||
        (version[0] - '0') * 10 + (version[2] - '0') > driver.version)
      throw LoadError{join({"PTX version ", version, " is newer than the driver"}), true};

    lexer.expect(".target");
    const std::string_view target = lexer.next();
    int architecture = 0;
    if (!target.starts_with("sm_") ||
        std::from_chars(target.begin() + 3, target.end(), architecture).ptr != target.end() ||
        architecture > driver.architecture)
      lexer.fail({"code for ", target, " does not run on sm_", driver.architecture});
    lexer.expect(".address_size");
    lexer.expect("64");
  }

  void readDefinition() {
    const bool isExternal = lexer.take(".extern");
    const std::string_view word = lexer.next();
    if (isExternal && word != ".shared")
      lexer.fail({"nothing defines this .extern ", word});
    if (word == ".entry") {
      const std::shared_ptr<const Kernel> kernel = KernelParser(lexer, variables).parse();
      if (!result->kernels.emplace(kernel->name, kernel).second)
        lexer.fail({"there are two kernels called ", kernel->name});
    } else if (word == ".global" || word == ".const") {
      readTable();
    } else if (word == ".shared") {
      const Declaration declaration = readDeclaration(lexer, Space::Shared);
      variables[declaration.name] = declaration.variable;
      lexer.expect(";");
    } else if (word == ".file" || word == ".pragma") {
      lexer.skipLine();
    } else if (word == ".func") {
      lexer.fail({"there is a .func; inline all device functions"});
    } else if (word != ".visible" && word != ".weak") {
      lexer.fail({"unknown directive '", word, "'"});
    }
  }

  void readTable() {
    Declaration declaration = readDeclaration(lexer, Space::Global);
    Range &range = declaration.variable.range;
    range.begin = memory.allocate(Allocation::Kind::Device, range.bytes);
    result->globals.push_back(range.begin);
    variables[declaration.name] = declaration.variable;

    std::byte *bytes = memory.bytesAt(range);
    std::fill_n(bytes, range.bytes, std::byte{0});
    if (lexer.take("=")) {
      lexer.take("{");
      for (std::uint64_t at = 0; at == 0 || lexer.take(","); at += declaration.elementBytes) {
        if (at >= range.bytes)
          lexer.fail({"'", declaration.name, "' has too many values"});
        const std::uint64_t value = lexer.number();
        std::memcpy(bytes + at, &value, declaration.elementBytes);
      }
      lexer.take("}");
    }
    lexer.expect(";");
  }

  Lexer lexer;
  Memory &memory;
  std::shared_ptr<Module> result = std::make_shared<Module>();
  Variables variables;
};

} // namespace

std::shared_ptr<const Module> parse(std::string_view text, Driver driver, Memory &memory) {
  return ModuleParser(text, memory).parse(driver);
}

} // namespace dtc::standin::ptx

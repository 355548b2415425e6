// The generated op definitions, and the pieces of syntax that they share.

#include "dialects/train/Train.h"

using namespace mlir;

/// One type when operands and result all share it, and otherwise a function type.
template <typename... Types>
static void printTypes(OpAsmPrinter &printer, Operation *op, Types... types) {
  if (llvm::all_equal({Type(types)...}))
    printer << op->getResult(0).getType();
  else
    printer.printFunctionalType(op);
}

template <typename... Types>
static ParseResult parseTypes(OpAsmParser &parser, Types &...types) {
  const SMLoc location = parser.getCurrentLocation();
  Type written;
  if (parser.parseType(written))
    return failure();
  auto function = dyn_cast<FunctionType>(written);
  if (!function) {
    ((types = written), ...);
    return success();
  }
  constexpr unsigned kOperands = sizeof...(types) - 1;
  if (function.getNumInputs() != kOperands || function.getNumResults() != 1)
    return parser.emitError(location) << "expected " << kOperands << " operands and one result";
  SmallVector<Type> all(function.getInputs());
  all.push_back(function.getResult(0));
  unsigned next = 0;
  ((types = all[next++]), ...);
  return success();
}

static void printElements(OpAsmPrinter &printer, Operation *, DenseIntOrFPElementsAttr value,
                          Type) {
  printer << value;
}

static ParseResult parseElements(OpAsmParser &parser, DenseIntOrFPElementsAttr &value, Type &type) {
  if (parser.parseAttribute(value))
    return failure();
  type = value.getType();
  return success();
}

/// `[1, 2]`. Within an `oilist`, the generated parser would take that for an ArrayAttr.
static void printNumbers(OpAsmPrinter &printer, Operation *, DenseI64ArrayAttr numbers) {
  printer.printStrippedAttrOrType(numbers);
}

static ParseResult parseNumbers(OpAsmParser &parser, DenseI64ArrayAttr &numbers) {
  return parser.parseCustomAttributeWithFallback(numbers);
}

/// `{ @state = %value : type ... }`, one to a line.
static void printAssignments(OpAsmPrinter &printer, Operation *, ArrayAttr states,
                             ValueRange values, TypeRange) {
  printer << '{';
  printer.increaseIndent();
  for (auto [state, value] : llvm::zip(states, values)) {
    printer.printNewline();
    printer << state << " = " << value << " : " << value.getType();
  }
  printer.decreaseIndent();
  printer.printNewline();
  printer << '}';
}

static ParseResult parseAssignments(OpAsmParser &parser, ArrayAttr &states,
                                    SmallVectorImpl<OpAsmParser::UnresolvedOperand> &values,
                                    SmallVectorImpl<Type> &types) {
  if (parser.parseLBrace())
    return failure();
  SmallVector<Attribute> names;
  while (failed(parser.parseOptionalRBrace())) {
    StringAttr name;
    if (parser.parseSymbolName(name) || parser.parseEqual() ||
        parser.parseOperand(values.emplace_back()) || parser.parseColonType(types.emplace_back()))
      return failure();
    names.push_back(FlatSymbolRefAttr::get(name));
  }
  states = parser.getBuilder().getArrayAttr(names);
  return success();
}

#define GET_OP_CLASSES
#include "dialects/train/TrainOps.cc.inc"

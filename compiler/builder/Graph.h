#pragma once

#include "compiler/builder/Diagnostics.h"
#include "dialects/train/Train.h"
#include "dtc/Model.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Builders.h"
#include "llvm/ADT/StringSet.h"

#include <memory>

namespace dtc::compiler {

/// What a public Value stands for.
struct Node {
  std::shared_ptr<Graph> graph;
  mlir::Value value;
};

/// The module behind a ModelBuilder. Its values keep it alive.
class Graph : public std::enable_shared_from_this<Graph> {
public:
  Graph();

  /// Throws InputError if `value` is empty.
  static const Node &nodeOf(const Value &value, Caller caller);
  Value wrap(mlir::Value value);

  void setScope(std::string name) { scope = std::move(name); }
  const std::string &currentScope() const { return scope; }

private:
  friend class Call;

  std::unique_ptr<mlir::MLIRContext> context;
  mlir::OwningOpRef<mlir::ModuleOp> module;
  mlir::func::FuncOp function;
  std::string scope;
  llvm::StringSet<> symbols;
  llvm::StringSet<> valueNames;
};

/// One call of the public API, which adds ops to a graph at its caller's location. Every member
/// throws InputError on a mistake, and leaves the graph valid.
class Call : public mlir::OpBuilder {
public:
  Call(Graph &graph, Caller caller);
  /// On the graph of `operand`.
  Call(const Value &operand, Caller caller);

  mlir::Value use(const Value &value) const;
  /// Null for an absent operand.
  mlir::Value useIfAny(const std::optional<Value> &value) const;

  mlir::RankedTensorType tensorType(const Shape &shape, DType element);
  /// A scalar constant, which `element` must be able to hold.
  Value number(double value, DType element);

  /// Adds an op whose builder is given the result's type.
  template <typename Op, typename... Arguments>
  Value add(const Arguments &...arguments) {
    mlir::OperationState state(location, Op::getOperationName());
    Op::build(*this, state, arguments...);
    return append(state);
  }

  /// Adds an op that infers its results, and returns the first. MLIR's own builders would abort
  /// where inference fails.
  template <typename Op, unsigned Results = 1, typename... Arguments>
  Value infer(const Arguments &...arguments) {
    const llvm::SmallVector<mlir::Type> unknown(Results, getNoneType());
    mlir::OperationState state(location, Op::getOperationName());
    Op::build(*this, state, mlir::TypeRange(unknown), arguments...);
    inferTypes(state);
    return append(state);
  }

  /// Adds an input or a state, and reads it.
  template <typename Op, typename... Arguments>
  Value declare(const std::string &name, mlir::Type type, const Arguments &...arguments) {
    mlir::OperationState state(location, Op::getOperationName());
    Op::build(*this, state, arguments...);
    addSymbol(name, state);
    return add<train::ReadOp>(type, name);
  }

  void name(mlir::Value value, const std::string &name);
  /// A model that returns `results`. The graph stays as it is.
  Model finish(mlir::ValueRange results);

  [[noreturn]] void fail(const llvm::Twine &cause) const { failAt(location, cause); }

private:
  void inferTypes(mlir::OperationState &state);
  mlir::Operation *createVerified(mlir::OperationState &state);
  Value append(mlir::OperationState &state);
  void addSymbol(const std::string &name, mlir::OperationState &state);

  Graph &graph;
  Caller caller;
  mlir::Location location;
};

} // namespace dtc::compiler

#pragma once

#include "compiler/builder/Diagnostics.h"
#include "dialects/train/Train.h"
#include "dtc/Model.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Builders.h"
#include "llvm/ADT/StringSet.h"

#include <memory>

namespace dtc::compiler {

/// A block that ops are added to: the function's, or that of a loop or a branch.
struct Body {
  /// Null once the body has ended, which puts its values out of reach.
  mlir::Block *block;
  std::string description;
  int depth = 0;
};

/// What new ops are marked with.
struct Marks {
  std::string layer;
  bool isLowPrecision = false;
  std::optional<std::int64_t> stage;
};

/// What a public Value stands for.
struct Node {
  std::shared_ptr<Graph> graph;
  std::shared_ptr<const Body> body;
  mlir::Type type;
  /// Naming it may put an equal value in its place.
  mutable mlir::Value value;
};

/// The module behind a ModelBuilder. Its values keep it alive.
class Graph : public std::enable_shared_from_this<Graph> {
public:
  /// With a `place`, ops are located there instead of at their callers.
  explicit Graph(std::string place = "");

  /// Throws InputError if `value` is empty.
  static const Node &nodeOf(const Value &value, Caller caller);

  /// One more for each scope that is alive. The last ones apply.
  std::vector<Marks> marks = {Marks()};

private:
  friend class Call;

  Value wrap(mlir::Value value, std::shared_ptr<const Body> body);
  mlir::Location locate(Caller caller) const;

  std::string place;
  std::unique_ptr<mlir::MLIRContext> context;
  mlir::OwningOpRef<mlir::ModuleOp> module;
  mlir::func::FuncOp function;
  std::shared_ptr<Body> outermost;
  std::shared_ptr<Body> current;
  llvm::StringMap<mlir::Operation *> symbols;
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
  llvm::SmallVector<mlir::Value> useAll(const Values &values) const;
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
    return append(state, graph.current).front();
  }

  /// Adds an op that infers its results. MLIR's own builders would abort where inference fails.
  template <typename Op, unsigned Results, typename... Arguments>
  Values inferAll(const Arguments &...arguments) {
    const llvm::SmallVector<mlir::Type> unknown(Results, getNoneType());
    mlir::OperationState state(location, Op::getOperationName());
    Op::build(*this, state, mlir::TypeRange(unknown), arguments...);
    inferTypes(state);
    return append(state, graph.current);
  }

  /// Returns the first.
  template <typename Op, unsigned Results = 1, typename... Arguments>
  Value infer(const Arguments &...arguments) {
    return inferAll<Op, Results>(arguments...).front();
  }

  /// Adds an op that has no result.
  template <typename Op, typename... Arguments>
  void addEffect(const Arguments &...arguments) {
    addWithRegions<Op>({}, arguments...);
  }

  /// Gives `region` a block that takes `arguments`, and yields and returns what `build` does.
  Values fill(mlir::Region &region, std::string description, mlir::TypeRange arguments,
              llvm::function_ref<Values(const Values &)> build);

  /// Adds an op that takes over the blocks of `regions`.
  template <typename Op, typename... Arguments>
  Values addWithRegions(llvm::ArrayRef<mlir::Region *> regions, const Arguments &...arguments) {
    mlir::OperationState state(location, Op::getOperationName());
    Op::build(*this, state, arguments...);
    for (const auto &[empty, filled] : llvm::zip_equal(state.regions, regions))
      empty->takeBody(*filled);
    return append(state, graph.current);
  }

  /// Adds an input or a state, and reads it outside any loop or branch.
  template <typename Op, typename... Arguments>
  Value declare(const std::string &name, mlir::Type type, const Arguments &...arguments) {
    mlir::OperationState state(location, Op::getOperationName());
    Op::build(*this, state, arguments...);
    return addSymbol(name, type, state);
  }

  /// Throws unless an input or a state may take this name.
  void checkFree(const std::string &name) const;
  /// Throws if a loop or a branch is being built.
  void checkOutermost(std::string_view refusal) const;
  void name(const Value &value, const std::string &name);
  /// The declaration of a parameter that has no mark for tensor parallelism yet.
  train::StateOp unmarkedParameter(const Value &value) const;
  /// A model that returns `results`. The graph stays as it is.
  Model finish(mlir::ValueRange results);

  [[noreturn]] void fail(const llvm::Twine &cause) const { failAt(location, cause); }

private:
  void inferTypes(mlir::OperationState &state);
  mlir::Operation *createVerified(mlir::OperationState &state);
  Values append(mlir::OperationState &state, const std::shared_ptr<Body> &body);
  Value addSymbol(const std::string &name, mlir::Type type, mlir::OperationState &state);

  Graph &graph;
  Caller caller;
  mlir::Location location;
};

} // namespace dtc::compiler

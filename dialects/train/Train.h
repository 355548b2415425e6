#pragma once

#include "dialects/train/Sharding.h"
#include "dialects/train/Term.h"
#include "dialects/train/Types.h"
#include "dialects/train/Window.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include <array>

namespace dtc::train {

/// The newest version of the model syntax.
inline constexpr int64_t kSyntaxVersion = 1;
inline constexpr int64_t kMaxTrips = int64_t{1} << 20;
/// Of loops and branches within each other.
inline constexpr int kMaxNesting = 8;
/// The label that a loss leaves out, as in PyTorch.
inline constexpr int64_t kIgnoredLabel = -100;

// Functions with a fixed meaning.
inline constexpr llvm::StringLiteral kModelFunction = "model";
inline constexpr llvm::StringLiteral kStartupFunction = "startup";
inline constexpr llvm::StringLiteral kStepFunction = "step";
inline constexpr llvm::StringLiteral kEvalFunction = "eval";
/// Optional. Computes the derived states, after start-up and whenever a parameter is overwritten.
inline constexpr llvm::StringLiteral kRefreshFunction = "refresh";
/// Optional. Runs after the last step, and leaves all replicas with the same parameters.
inline constexpr llvm::StringLiteral kFinishFunction = "finish";
inline constexpr std::array kEntryPoints{kStartupFunction, kStepFunction, kEvalFunction,
                                         kRefreshFunction, kFinishFunction};

// On the module.
inline constexpr llvm::StringLiteral kVersionAttr = "train.version";
inline constexpr llvm::StringLiteral kBatchSizeAttr = "train.batch_size";
inline constexpr llvm::StringLiteral kMicroBatchSizeAttr = "train.micro_batch_size";
// On any op.
inline constexpr llvm::StringLiteral kScopeAttr = "train.scope";
inline constexpr llvm::StringLiteral kNameAttr = "train.name";
inline constexpr llvm::StringLiteral kLowPrecisionAttr = "train.low_precision";
inline constexpr llvm::StringLiteral kStageAttr = "train.stage";
// Each result of an entry point is a named metric or, until the optimizer consumes it, the
// gradient of a parameter.
inline constexpr llvm::StringLiteral kMetricAttr = "train.metric";
inline constexpr llvm::StringLiteral kGradientOfAttr = "train.gradient_of";

/// `indices` must lie in [0, limit), or be kIgnoredLabel if `ignorable`.
struct IndexRange {
  mlir::Value indices;
  int64_t limit = 0;
  bool ignorable = false;
};

// The traits of TrainInterfaces.td.
template <typename Op>
class Pointwise : public mlir::OpTrait::TraitBase<Op, Pointwise> {};
template <typename Op>
class SplitsAlike : public mlir::OpTrait::TraitBase<Op, SplitsAlike> {};
template <typename Op>
class View : public mlir::OpTrait::TraitBase<Op, View> {};
template <typename Op>
class LibraryCall : public mlir::OpTrait::TraitBase<Op, LibraryCall> {};
template <typename Op>
class PrefersLow : public mlir::OpTrait::TraitBase<Op, PrefersLow> {};
template <typename Op>
class NeedsFloat32 : public mlir::OpTrait::TraitBase<Op, NeedsFloat32> {};
template <typename Op>
class FollowsInputs : public mlir::OpTrait::TraitBase<Op, FollowsInputs> {};
template <typename Op>
class KeepsRestInFloat32 : public mlir::OpTrait::TraitBase<Op, KeepsRestInFloat32> {};
template <typename Op>
class Internal : public mlir::OpTrait::TraitBase<Op, Internal> {};

/// The one element of a constant that repeats it, seen through any views, and otherwise null.
mlir::TypedAttr splatOf(mlir::Value value);
bool isZeros(mlir::Value value);

/// Checks a `tied` attribute: one entry per result, each -1 or a distinct operand of the same type.
mlir::LogicalResult verifyTies(mlir::Operation *op, std::optional<llvm::ArrayRef<int64_t>> tied);

mlir::LogicalResult verifyDropoutRate(std::optional<mlir::Location> location, double rate);
mlir::LogicalResult verifyEpsilon(std::optional<mlir::Location> location, double epsilon);
mlir::LogicalResult verifyRisingAxes(std::optional<mlir::Location> location,
                                     llvm::ArrayRef<int64_t> axes, int64_t rank);

enum class Role : uint32_t;
/// Whether a model declares states of this role, and so a weights file holds them.
bool isWeight(Role role);

} // namespace dtc::train

#include "dialects/train/TrainDialect.h.inc"
#include "dialects/train/TrainEnums.h.inc"
#include "dialects/train/TrainInterfaces.h.inc"

#define GET_ATTRDEF_CLASSES
#include "dialects/train/TrainAttrs.h.inc"

#define GET_OP_CLASSES
#include "dialects/train/TrainOps.h.inc"

// The op-by-op interpreter: slow, obvious, and the oracle for every pass and back end.
#pragma once

#include "compiler/interpreter/Rank.h"

namespace dtc::interpreter {

struct NamedTensor {
  /// Such as "loss", "gradient of @w" or "state @w".
  std::string name;
  Tensor value;
};

/// One list for each rank.
using Report = std::vector<std::vector<NamedTensor>>;

/// Something that trains: the interpreter, or a back end that is compared with it.
class Machine {
public:
  virtual ~Machine() = default;
  virtual bool has(llvm::StringRef function) const = 0;
  /// Runs an entry point on all ranks. On failure this has emitted a diagnostic.
  virtual mlir::FailureOr<Report> run(llvm::StringRef function, const Batch &batch) = 0;
  virtual Report readStates() const = 0;
  /// On all ranks.
  virtual void writeState(llvm::StringRef name, const Tensor &value) = 0;
};

/// Runs a module at any level of the pipeline, with a thread for each rank.
class Interpreter final : public Machine {
public:
  /// The module must have a batch size, and outlive the interpreter unchanged. States start as
  /// poison. On failure this emits a diagnostic and returns null.
  static std::unique_ptr<Interpreter> create(mlir::ModuleOp module,
                                             Precision precision = Precision::Rounded);

  bool has(llvm::StringRef function) const override {
    return module.lookupSymbol(function) != nullptr;
  }
  /// A function that is not an entry point runs in slot 0.
  mlir::FailureOr<Report> run(llvm::StringRef function, const Batch &batch) override;
  Report readStates() const override;
  void writeState(llvm::StringRef name, const Tensor &value) override;

private:
  explicit Interpreter(mlir::ModuleOp module) : module(module) {}

  mutable mlir::ModuleOp module;
  std::deque<Rank> ranks;
};

std::string nameOfState(llvm::StringRef state);
std::string nameOfGradient(llvm::StringRef parameter);

} // namespace dtc::interpreter

#include "compiler/interpreter/Interpreter.h"

#include "dialects/dist/Dist.h"

#include "llvm/ADT/ScopeExit.h"

#include <future>

using namespace mlir;

namespace dtc::interpreter {
namespace {

constexpr int64_t kMaxRanks = 256;

std::string nameOfResult(func::FuncOp function, unsigned index) {
  if (auto metric = function.getResultAttrOfType<StringAttr>(index, train::kMetricAttr))
    return metric.str();
  if (auto of = function.getResultAttrOfType<FlatSymbolRefAttr>(index, train::kGradientOfAttr))
    return nameOfGradient(of.getValue());
  return "result " + std::to_string(index);
}

LogicalResult checkMesh(ModuleOp module) {
  if (auto mesh = module->getAttrOfType<DictionaryAttr>(dist::kMeshAttr))
    for (NamedAttribute axis : mesh)
      if (axis.getName() != dist::kDataAxis)
        return emitError(module.getLoc(), "the interpreter does not know mesh axis ")
               << axis.getName();
  if (dist::axisSize(module, dist::kDataAxis) > kMaxRanks)
    return emitError(module.getLoc(), "the interpreter runs at most ") << kMaxRanks << " ranks";
  return success();
}

/// Runs `work` for every rank at once, and reports the failure that is nearest to the cause.
LogicalResult onAllRanks(Operation *function, size_t count, function_ref<void(size_t)> work) {
  std::vector<std::future<void>> threads;
  threads.reserve(count);
  for (size_t rank = 0; rank < count; ++rank)
    threads.push_back(std::async(std::launch::async, work, rank));

  std::vector<std::pair<size_t, Fault>> causes;
  std::vector<std::pair<size_t, Fault>> effects;
  for (auto [rank, thread] : llvm::enumerate(threads)) {
    try {
      thread.get();
    } catch (const Abandoned &fault) {
      effects.emplace_back(rank, fault);
    } catch (const Fault &fault) {
      causes.emplace_back(rank, fault);
    } catch (const std::bad_alloc &) {
      causes.emplace_back(rank, Fault("the interpreter ran out of memory"));
    }
  }
  if (causes.empty() && effects.empty())
    return success();
  auto &[rank, fault] = causes.empty() ? effects.front() : causes.front();
  return emitError((fault.op ? fault.op : function)->getLoc())
         << "rank " << rank << ": " << fault.what();
}

} // namespace

std::string nameOfState(StringRef state) { return "state @" + state.str(); }
std::string nameOfGradient(StringRef parameter) { return "gradient of @" + parameter.str(); }

std::unique_ptr<Interpreter> Interpreter::create(ModuleOp module, Precision precision) {
  FailureOr<BatchLayout> layout = BatchLayout::of(module);
  if (failed(layout) || failed(checkMesh(module)))
    return nullptr;
  std::unique_ptr<Interpreter> result(new Interpreter(module));
  try {
    for (int64_t index = 0; index < layout->replicas; ++index)
      result->ranks.emplace_back(module, *layout, precision, index);
  } catch (const Fault &fault) {
    emitError(fault.op->getLoc(), fault.what());
    return nullptr;
  } catch (const std::bad_alloc &) {
    emitError(module.getLoc(), "the interpreter ran out of memory");
    return nullptr;
  }
  return result;
}

FailureOr<Report> Interpreter::run(StringRef name, const Batch &batch) {
  auto function = module.lookupSymbol<func::FuncOp>(name);
  if (!function)
    return emitError(module.getLoc(), "there is no function @") << name;
  if (int64_t most = ranks.front().layout.batchSize; batch.rows > most)
    return emitError(module.getLoc()) << batch.rows << " rows exceed the batch size of " << most;

  std::optional<int64_t> slot =
      llvm::is_contained(train::kEntryPoints, name) ? std::nullopt : std::optional<int64_t>(0);
  Rendezvous rendezvous(std::ssize(ranks));
  std::vector<std::vector<Tensor>> results(ranks.size());
  auto work = [&](size_t rank) {
    auto leave = llvm::make_scope_exit([&] { rendezvous.leave(static_cast<int64_t>(rank)); });
    results[rank] = ranks[rank].run(function, batch, slot, rendezvous);
  };
  if (failed(onAllRanks(function, ranks.size(), work)))
    return failure();

  Report report(ranks.size());
  for (auto [named, tensors] : llvm::zip_equal(report, results))
    for (auto [i, tensor] : llvm::enumerate(tensors))
      named.push_back({nameOfResult(function, i), std::move(tensor)});
  return report;
}

Report Interpreter::readStates() const {
  Report report(ranks.size());
  for (auto [named, rank] : llvm::zip_equal(report, ranks))
    for (train::StateOp state : module.getOps<train::StateOp>())
      named.push_back({nameOfState(state.getSymName()), rank.readState(state)});
  return report;
}

void Interpreter::writeState(StringRef name, const Tensor &value) {
  for (Rank &rank : ranks)
    rank.writeState(module.lookupSymbol<train::StateOp>(name), value);
}

} // namespace dtc::interpreter

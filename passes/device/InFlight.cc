#include "passes/device/InFlight.h"

#include "dialects/dist/Dist.h"
#include "dialects/exec/Exec.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace dtc {

void InFlight::add(Operation *op, Value ticket, SmallVector<Value> read) {
  flights.push_back({op, ticket, std::move(read)});
}

bool InFlight::has(Operation *op) const {
  return llvm::any_of(flights, [&](const Flight &flight) { return flight.op == op; });
}

bool InFlight::reads(Value buffer) const {
  return llvm::any_of(
      flights, [&](const Flight &flight) { return llvm::is_contained(flight.read, buffer); });
}

void InFlight::waitFor(Operation *op) {
  waitIf([&](const Flight &flight) { return flight.op == op; });
}

void InFlight::waitForReadersOf(Value buffer) {
  waitIf([&](const Flight &flight) { return llvm::is_contained(flight.read, buffer); });
}

void InFlight::waitForPredecessorOf(Operation *op) {
  const auto kindOf = [](Operation *other) {
    return std::tuple(other->getName(), other->getAttr("axis"),
                      isa<dist::ExchangeOp>(other) ? Type()
                                                   : getElementTypeOrSelf(other->getOperand(0)));
  };
  waitIf([&](const Flight &flight) { return kindOf(flight.op) == kindOf(op); });
}

void InFlight::waitForAll() {
  waitIf([](const Flight &) { return true; });
}

void InFlight::waitIf(function_ref<bool(const Flight &)> condition) {
  for (const Flight &flight : llvm::make_filter_range(flights, condition))
    builder->create<exec::WaitOp>(flight.ticket);
  llvm::erase_if(flights, condition);
}

} // namespace dtc

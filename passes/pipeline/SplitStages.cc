#include "passes/pipeline/Messages.h"
#include "passes/pipeline/Needs.h"
#include "passes/pipeline/Stages.h"
#include "passes/support/Functions.h"
#include "passes/support/Regions.h"

#include "llvm/ADT/StringSet.h"

#include <deque>

using namespace mlir;
using namespace dtc::train;
using namespace dtc::pipeline;

namespace dtc {

#define GEN_PASS_DEF_SPLITSTAGESPASS
#include "passes/pipeline/Stages.h.inc"

namespace {

/// Copies one entry point to all stages at once. Their communication thereby keeps one order.
class EntrySplitter {
public:
  EntrySplitter(Entry &entry, const Needs &needs, const SymbolTable &symbols,
                MutableArrayRef<SymbolTable> modules)
      : entry(entry), needs(needs), symbols(symbols), parts(entry.model.parts) {
    for (SymbolTable &module : modules) {
      func::FuncOp function = entry.function.cloneWithoutRegions();
      module.insert(function);
      Block *block = function.addEntryBlock();
      stages.push_back({module, function, TermBuilder(function.getLoc(), block, block->end())});
    }
  }

  void run() {
    for (Operation &op : entry.function.front()) {
      for (Stage &stage : stages)
        stage.term.setLoc(op.getLoc());
      if (!entry.model.runs.empty() && &op == entry.model.runs.back())
        runParts();
      else if (const StageSum *sum = needs.sumEndingAt(&op))
        complete(*sum);
      else if (needs.isSpread(&op))
        spread(&op);
      else if (auto commit = dyn_cast<CommitOp>(op))
        split(commit);
      else if (!llvm::is_contained(entry.model.runs, &op))
        for (const int64_t stage : llvm::seq(std::ssize(stages)))
          copyIfNeeded(op, stage);
    }
  }

private:
  struct Stage {
    SymbolTable &symbols;
    func::FuncOp function;
    TermBuilder term;
    IRMapping values{};
  };

  int64_t stageOf(int64_t part) const { return part % std::ssize(stages); }

  static StringRef addFragment(Stage &stage, func::FuncOp fragment) {
    return stage.symbols.insert(fragment, stage.function->getIterator());
  }

  void runParts() {
    for (PartFragment &fragment : entry.model.fragments) {
      Stage &stage = stages[stageOf(fragment.part)];
      IRMapping &own = parts[fragment.part];
      const auto inputs = llvm::map_to_vector(fragment.inputs, [&](Value input) {
        return own.lookupOrDefault(stage.values.lookupOrDefault(input));
      });
      func::FuncOp function = fragment.function.release();
      auto run = stage.term.create<RunOp>(function.getResultTypes(), addFragment(stage, function),
                                          0, inputs, nullptr);
      own.map(fragment.outputs, run.getResults());
      handOff(fragment.handoffs);
    }
  }

  void handOff(ArrayRef<HandoffOp> handoffs) {
    SmallVector<HandoffOp> travelling;
    SmallVector<Message> round;
    for (HandoffOp handoff : handoffs) {
      const Message message{.from = stageOf(handoff.getFrom()),
                            .to = stageOf(handoff.getTo()),
                            .sent = parts[handoff.getFrom()].lookup(handoff.getInput())};
      if (message.from == message.to) {
        parts[handoff.getTo()].map(handoff.getResult(), message.sent);
      } else {
        travelling.push_back(handoff);
        round.push_back(message);
      }
    }
    exchange(round, [&](int64_t stage) -> OpBuilder & { return stages[stage].term; });
    for (auto [handoff, message] : llvm::zip_equal(travelling, round))
      parts[handoff.getTo()].map(handoff.getResult(), message.received);
  }

  /// Gives the sum of the stages' terms to them, and to all that `want` it. A null term is zero.
  SmallVector<Value> sumAcross(SmallVector<Value> terms, const StageSet &want,
                               RankedTensorType type) {
    const auto among = llvm::filter_to_vector(
        llvm::seq(std::ssize(stages)), [&](int64_t stage) { return terms[stage] || want[stage]; });
    if (among.size() == 1 && terms[among.front()])
      return terms;
    for (const int64_t stage : among) {
      TermBuilder &term = stages[stage].term;
      const Value own = terms[stage] ? terms[stage] : term.filled(0, type);
      auto sum = term.create<dist::AllReduceOp>(type, dist::kPipelineAxis, own);
      if (among.size() < stages.size())
        sum.setAmong(among);
      terms[stage] = sum.getResult(0);
    }
    return terms;
  }

  void complete(const StageSum &sum) {
    const Value result = sum.ops.back()->getResult(0);
    if (needs.of(result).none())
      return;
    SmallVector<Value> terms(stages.size());
    for (const int64_t part : sum.terms.parts) {
      TermBuilder &term = stages[stageOf(part)].term;
      Value value = parts[part].lookup(sum.terms.output);
      for (Operation *op : sum.ops) {
        Operation *copy = term.clone(*op);
        copy->setOperand(0, value);
        value = copy->getResult(0);
      }
      Value &own = terms[stageOf(part)];
      own = own ? term(own) + term(value) : value;
    }
    for (auto [stage, value] :
         llvm::zip_equal(stages, sumAcross(terms, needs.of(result), typeOf(result))))
      stage.values.map(result, value);
  }

  /// A tensor that several stages have counts on the first.
  void spread(Operation *op) {
    std::vector<SmallVector<Value>> operands(stages.size());
    for (const Value operand : op->getOperands()) {
      const int64_t owner = needs.ownerOf(operand);
      operands[owner].push_back(stages[owner].values.lookup(operand));
    }
    SmallVector<Value> terms;
    for (auto [stage, own] : llvm::zip_equal(stages, operands))
      terms.push_back(own.empty() ? Value() : stage.term.make<SumSquaresOp>(own));

    const Value result = op->getResult(0);
    const auto wide = RankedTensorType::get({}, Float64Type::get(op->getContext()));
    for (auto [stage, sum] : llvm::zip_equal(stages, sumAcross(terms, needs.of(op), wide)))
      stage.values.map(result, sum && isa<NormOp>(op)
                                   ? sqrt(stage.term(sum)).cast(typeOf(result).getElementType())
                                   : sum);
  }

  void split(CommitOp commit) {
    for (Stage &stage : stages) {
      SmallVector<Attribute> names;
      SmallVector<Value> values;
      for (auto [name, value] :
           llvm::zip(commit.getStates().getAsRange<FlatSymbolRefAttr>(), commit.getValues())) {
        if (stage.symbols.lookup(name.getAttr())) {
          names.push_back(name);
          values.push_back(stage.values.lookup(value));
        }
      }
      if (!names.empty())
        stage.term.create<CommitOp>(stage.term.getArrayAttr(names), values);
    }
  }

  void copyIfNeeded(Operation &op, int64_t index) {
    if (!isa<func::ReturnOp>(op) && !needs.of(&op)[index])
      return;
    if (auto branch = dyn_cast<IfOp>(op))
      return copy(branch, index);
    Stage &stage = stages[index];
    if (auto run = dyn_cast<RunOp>(stage.term.clone(op, stage.values)))
      run.setFragment(addFragment(stage, symbols.lookup<func::FuncOp>(run.getFragment()).clone()));
  }

  /// With only the results that the stage needs, since one branch may update all parameters.
  void copy(IfOp branch, int64_t index) {
    Stage &stage = stages[index];
    const auto results = llvm::filter_to_vector(
        branch.getResults(), [&](OpResult result) { return needs.of(result)[index]; });
    auto smaller = stage.term.create<IfOp>(
        llvm::map_to_vector(results, [](Value result) { return result.getType(); }),
        stage.values.lookup(branch.getCondition()));
    for (auto [whole, region] : llvm::zip(branch->getRegions(), smaller->getRegions())) {
      buildRegion(stage.term, region, {}, [&](ValueRange) {
        for (Operation &op : whole.front().without_terminator())
          copyIfNeeded(op, index);
        return llvm::map_to_vector(results, [&](OpResult result) {
          return stage.values.lookup(whole.front().back().getOperand(result.getResultNumber()));
        });
      });
    }
    stage.values.map(results, smaller.getResults());
  }

  Entry &entry;
  const Needs &needs;
  const SymbolTable &symbols;
  std::deque<Stage> stages;
  /// What each part has made of the values of the model's fragments.
  std::vector<IRMapping> parts;
};

/// With the states that the stage holds, and all inputs.
ModuleOp declareStage(ModuleOp root, int64_t stage, const Needs &needs) {
  auto module = ModuleOp::create(root.getLoc(), ("stage" + Twine(stage)).str());
  for (const NamedAttribute attribute : root->getDialectAttrs())
    module->setAttr(attribute.getName(), attribute.getValue());
  for (Operation &op : *root.getBody())
    if (isa<InputOp>(op) || (isa<StateOp>(op) && needs.holdersOf(cast<StateOp>(op))[stage]))
      module.push_back(op.clone());
  return module;
}

/// The first stage keeps those that nothing reads, so the model's inputs remain what they were.
void dropUnreadInputs(ArrayRef<ModuleOp> stages) {
  llvm::StringSet<> readAnywhere;
  for (ModuleOp stage : llvm::reverse(stages)) {
    llvm::StringSet<> readHere;
    stage.walk([&](ReadOp read) {
      readHere.insert(read.getSource());
      readAnywhere.insert(read.getSource());
    });
    for (InputOp input : llvm::make_early_inc_range(stage.getOps<InputOp>()))
      if (!readHere.contains(input.getSymName()) &&
          (stage != stages.front() || readAnywhere.contains(input.getSymName())))
        input.erase();
  }
}

struct SplitStages : impl::SplitStagesPassBase<SplitStages> {
  using Base::Base;

  void runOnOperation() override {
    if (stages != 1 && failed(split(getOperation())))
      signalPassFailure();
  }

  FailureOr<SmallVector<Entry, 0>> cutEntries(ModuleOp root, const SymbolTable &symbols) {
    const std::optional<Mode> mode = parseMode(schedule);
    if (!mode)
      return emitError(root.getLoc()) << "schedule_mode is FThenB, 1F1B, interleaved or "
                                      << "zero_bubble, not '" << schedule.getValue() << "'";
    SmallVector<Entry, 0> entries;
    int64_t parts = 0;
    for (const func::FuncOp function : entryPoints(root)) {
      FailureOr<ModelRuns> model = cutAtHandoffs(function, symbols, mode == Mode::ZeroBubble);
      if (failed(model))
        return failure();
      if (!model->runs.empty())
        function->setAttr(kScheduleAttr, StringAttr::get(&getContext(), schedule));
      parts = std::max(parts, model->parts);
      entries.push_back({function, std::move(*model)});
    }
    if (stages < 1 || parts == 0 || parts % stages != 0)
      return emitError(root.getLoc()) << "the step's handoffs make " << parts << " parts, which "
                                      << stages.getValue() << " stages cannot share evenly";
    return entries;
  }

  LogicalResult split(ModuleOp root) {
    if (!dist::placedAxis(root).empty() || root->hasAttr(kMicroBatchSizeAttr))
      return emitError(root.getLoc(),
                       "dtc-split-stages needs local types, and micro-batches not yet scheduled");
    const SymbolTable symbols(root);
    FailureOr<SmallVector<Entry, 0>> entries = cutEntries(root, symbols);
    if (failed(entries))
      return failure();

    dist::addAxis(root, dist::kPipelineAxis, stages);
    const Needs needs(root, *entries, stages);
    SmallVector<ModuleOp> modules;
    std::vector<SymbolTable> tables;
    for (const int64_t stage : llvm::seq<int64_t>(stages))
      tables.emplace_back(modules.emplace_back(declareStage(root, stage, needs)));
    for (Entry &entry : *entries)
      EntrySplitter(entry, needs, symbols, tables).run();
    dropUnreadInputs(modules);

    root.getBody()->clear();
    for (const ModuleOp module : modules)
      root.push_back(module);
    return success();
  }
};

} // namespace
} // namespace dtc

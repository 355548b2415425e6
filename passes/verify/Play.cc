#include "passes/verify/Play.h"

#include "dialects/dist/Dist.h"
#include "passes/verify/Communication.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FormatVariadic.h"

#include <deque>

using namespace mlir;

namespace dtc::verify {
namespace {

/// What two stages must agree on.
struct Terms {
  /// A collective's name, or empty for a transfer.
  std::string collective;
  ArrayRef<int64_t> among;
  SmallVector<Type> elements;
  SmallVector<train::Shape> shapes;
  std::optional<int64_t> slot;
  /// The conditions of the branches around the op, each with the region that it is in.
  SmallVector<std::pair<Formula, unsigned>> conditions;

  Terms(const Event &event, ValueRange values, std::optional<int64_t> slot) : slot(slot) {
    for (const Value value : values) {
      elements.push_back(getElementTypeOrSelf(value));
      train::Shape &shape = shapes.emplace_back(train::shapeOf(value));
      // A view is only its elements.
      if (isa<MemRefType>(value.getType())) {
        const int64_t width = train::countElements(shape);
        shape.resize(train::hasRows(shape) ? 1 : 0);
        shape.push_back(width);
      }
    }
    for (const Guard &guard : event.guards)
      conditions.emplace_back(guard.condition.formula, guard.region->getRegionNumber());
  }

  /// The first thing that differs, or nothing.
  StringRef differenceFrom(const Terms &other) const {
    const std::pair<bool, StringRef> checks[] = {{collective == other.collective, "kind"},
                                                 {among == other.among, "members"},
                                                 {shapes == other.shapes, "size"},
                                                 {elements == other.elements, "type"},
                                                 {slot == other.slot, "slot"},
                                                 {conditions == other.conditions, "condition"}};
    for (const auto &[agrees, what] : checks)
      if (!agrees)
        return what;
    return "";
  }
};

/// One stage's part in a meeting with one peer.
struct Side {
  int64_t stage;
  /// In the stage's list of events.
  size_t position;
  int64_t peer;
  bool sends;
  const Terms *terms;

  /// Such as "sends f32[?, 8] to stage 1 in slot 0".
  std::string describe() const {
    std::string text;
    llvm::raw_string_ostream stream(text);
    if (terms->collective.empty())
      stream << (sends ? "sends " : "receives ");
    else
      stream << "joins " << terms->collective << " of ";
    llvm::interleaveComma(llvm::zip(terms->elements, terms->shapes), stream, [&](auto tensor) {
      stream << std::get<0>(tensor) << '[';
      printShape(stream, std::get<1>(tensor));
      stream << ']';
    });
    if (terms->collective.empty())
      stream << (sends ? " to stage " : " from stage ") << peer;
    if (!terms->among.empty())
      stream << llvm::formatv(" among [{0}]", llvm::iterator_range(terms->among));
    if (terms->slot)
      stream << " in slot " << *terms->slot;
    return text;
  }

  static void printShape(raw_ostream &stream, ArrayRef<int64_t> shape) {
    llvm::interleaveComma(shape, stream, [&](int64_t size) {
      stream << (ShapedType::isDynamic(size) ? "?" : std::to_string(size));
    });
  }
};

class Game {
public:
  Game(StringRef entryPoint, const Trace &trace)
      : entryPoint(entryPoint), trace(trace), meetings(trace.size()) {
    for (auto [stage, events] : llvm::enumerate(trace)) {
      meetings[stage].resize(events.size());
      for (auto [position, event] : llvm::enumerate(events))
        addSides(static_cast<int64_t>(stage), position, event);
    }
  }

  /// Nothing carries a tag, so the n-th side at one end of a channel meets the n-th at the other.
  LogicalResult pairSides() {
    for (const auto &[near, far] : llvm::make_second_range(channels)) {
      for (size_t i = 0; i < std::min(near.size(), far.size()); ++i) {
        if (!near[i].terms->differenceFrom(*far[i].terms).empty())
          return reportMismatch(ArrayRef(near).drop_front(i), ArrayRef(far).drop_front(i));
        meetings[near[i].stage][near[i].position].push_back({&near[i], &far[i]});
        meetings[far[i].stage][far[i].position].push_back({&far[i], &near[i]});
      }
    }
    for (const auto &[near, far] : llvm::make_second_range(channels)) {
      if (near.size() == far.size())
        continue;
      const Side &lone = near.size() > far.size() ? near[far.size()] : far[near.size()];
      return emitError(locationOf(lone))
             << "in @" << entryPoint << ", stage " << lone.stage << " " << lone.describe()
             << ", which stage " << lone.peer << " never matches";
    }
    return success();
  }

  /// An op ends once each of its partners has been reached.
  LogicalResult run() {
    positions.assign(trace.size(), 0);
    for (auto work = llvm::to_vector(llvm::seq(std::ssize(trace))); !work.empty();) {
      const int64_t stage = work.pop_back_val();
      while (!isDone(stage) && !awaitedBy(stage))
        if (++positions[stage]; !isDone(stage))
          for (const Meeting &meeting : meetings[stage][positions[stage]])
            work.push_back(meeting.theirs->stage);
    }
    for (const int64_t stage : llvm::seq(std::ssize(trace)))
      if (!isDone(stage))
        return reportCycle(stage);
    return success();
  }

private:
  struct Meeting {
    const Side *ours;
    const Side *theirs;
  };

  void addSides(int64_t stage, size_t position, const Event &event) {
    for (const Transfer &transfer : transfersOf(event.op)) {
      const Side side{stage, position, transfer.peer, transfer.sends,
                      &terms.emplace_back(event, transfer.value, transfer.slot)};
      if (transfer.sends)
        channels[{false, stage, transfer.peer}].first.push_back(side);
      else
        channels[{false, transfer.peer, stage}].second.push_back(side);
    }
    const std::optional<Collective> collective = collectiveOf(event.op);
    if (!collective || collective->axis != dist::kPipelineAxis)
      return;
    Terms &shared = terms.emplace_back(event, collective->sources, event.slot);
    shared.collective = collective->name;
    shared.among = collective->among;
    for (const int64_t peer : shared.among.empty() ? train::axisRange(0, std::ssize(trace))
                                                   : train::Shape(shared.among)) {
      const Side side{stage, position, peer, false, &shared};
      if (stage < peer)
        channels[{true, stage, peer}].first.push_back(side);
      else if (stage > peer)
        channels[{true, peer, stage}].second.push_back(side);
    }
  }

  Location locationOf(const Side &side) const {
    return trace[side.stage][side.position].op->getLoc();
  }

  bool isDone(int64_t stage) const { return positions[stage] == trace[stage].size(); }

  /// A meeting of the stage's present op that its peer has not reached, or null.
  const Meeting *awaitedBy(int64_t stage) const {
    for (const Meeting &meeting : meetings[stage][positions[stage]])
      if (positions[meeting.theirs->stage] < meeting.theirs->position)
        return &meeting;
    return nullptr;
  }

  /// The first of each list disagree.
  LogicalResult reportMismatch(ArrayRef<Side> near, ArrayRef<Side> far) const {
    const auto matchIn = [](ArrayRef<Side> sides, const Side &wanted) {
      const Side *found = llvm::find_if(sides, [&](const Side &side) {
        return side.terms->differenceFrom(*wanted.terms).empty();
      });
      return found == sides.end() ? nullptr : found;
    };
    const Side &ours = near.front();
    const Side &theirs = far.front();
    const Side *later = matchIn(near, theirs) ? matchIn(far, ours) : nullptr;
    InFlightDiagnostic error = emitError(locationOf(ours));
    error << "mismatch of " << (later ? "order" : ours.terms->differenceFrom(*theirs.terms))
          << " in @" << entryPoint << ": stage " << ours.stage << " " << ours.describe();
    error.attachNote(locationOf(theirs))
        << "but stage " << theirs.stage << " " << theirs.describe();
    if (later)
      error.attachNote(locationOf(*later)) << "and only then " << later->describe();
    return error;
  }

  /// A stage that is waited for is not done, and so waits in turn.
  LogicalResult reportCycle(int64_t start) const {
    SmallVector<int64_t> trail;
    for (; !llvm::is_contained(trail, start); start = awaitedBy(start)->theirs->stage)
      trail.push_back(start);
    SmallVector<int64_t> cycle(llvm::find(trail, start), trail.end());
    std::ranges::rotate(cycle, llvm::min_element(cycle));

    InFlightDiagnostic error = emitError(locationOf(*awaitedBy(cycle.front())->ours));
    error << "deadlock in @" << entryPoint << ": stage " << cycle.front();
    for (const int64_t stage : cycle) {
      const Side &side = *awaitedBy(stage)->ours;
      error << (stage == cycle.front() ? "" : ", which") << " waits for stage " << side.peer;
      error.attachNote(locationOf(side)) << "stage " << stage << " waits here for stage "
                                         << side.peer << ": it " << side.describe();
    }
    return error;
  }

  StringRef entryPoint;
  const Trace &trace;
  std::deque<Terms> terms;
  /// The transfers from one stage to another or, if the flag is set, the collectives that two
  /// share.
  std::map<std::tuple<bool, int64_t, int64_t>, std::pair<std::vector<Side>, std::vector<Side>>>
      channels;
  /// For each stage and event.
  std::vector<std::vector<SmallVector<Meeting, 2>>> meetings;
  /// The event that each stage has reached.
  std::vector<size_t> positions;
};

} // namespace

LogicalResult play(StringRef entryPoint, const Trace &trace) {
  Game game(entryPoint, trace);
  return success(succeeded(game.pairSides()) && succeeded(game.run()));
}

} // namespace dtc::verify

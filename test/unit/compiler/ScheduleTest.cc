#include "passes/pipeline/Schedule.h"
#include "passes/pipeline/Balance.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <algorithm>
#include <format>
#include <numeric>
#include <random>
#include <set>

using namespace dtc::pipeline;

namespace {

std::string spell(const std::vector<Task> &order) {
  std::string text;
  for (const Task &task : order)
    text += std::format("{}{}{}", text.empty() ? "" : " ", "FBW"[static_cast<int>(task.phase)],
                        task.slot);
  return text;
}

/// The time that the schedule takes, or else what is wrong with it.
std::string outcomeOf(const Schedule &schedule) {
  auto timeline = play(schedule);
  if (!timeline)
    return llvm::toString(timeline.takeError());
  return std::to_string(std::ranges::max(*timeline, {}, &TimedTask::end).end);
}

/// The most activations of a part that a stage holds at once.
int64_t mostHeld(const Schedule &schedule, size_t stage) {
  int64_t held = 0;
  int64_t most = 0;
  for (const Task &task : schedule.orders[stage]) {
    held += (task.phase == Phase::Forward ? 1 : 0) - (task.phase == schedule.lastPhase ? 1 : 0);
    most = std::max(most, held);
  }
  return most;
}

/// By trying every way to cut.
double leastCostliest(llvm::ArrayRef<double> costs, size_t parts) {
  double least = std::reduce(costs.begin(), costs.end());
  for (size_t length = 1; parts > 1 && length + parts - 1 <= costs.size(); ++length)
    least = std::min(least, std::max(leastCostliest(costs.take_front(length), 1),
                                     leastCostliest(costs.drop_front(length), parts - 1)));
  return least;
}

} // namespace

TEST_CASE("schedules have their textbook orders") {
  CHECK(spell(makeSchedule(Mode::ForwardThenBackward, 2, 2, 3).orders[1]) == "F0 F1 F2 B0 B1 B2");
  const Schedule alternating = makeSchedule(Mode::OneForwardOneBackward, 2, 2, 4);
  CHECK(spell(alternating.orders[0]) == "F0 F1 B0 F2 B1 F3 B2 B3");
  CHECK(spell(alternating.orders[1]) == "F0 B0 F1 B1 F2 B2 F3 B3");
  CHECK(spell(makeSchedule(Mode::ZeroBubble, 3, 3, 4).orders[2]) ==
        "F0 B0 F1 B1 F2 B2 W0 F3 B3 W1 W2 W3");
}

TEST_CASE("every schedule ends, with any number of micro-batches") {
  const Mode mode =
      GENERATE(Mode::ForwardThenBackward, Mode::OneForwardOneBackward, Mode::ZeroBubble);
  const int64_t stages = GENERATE(2, 3, 4, 7);
  const int64_t parts = stages * GENERATE(1, 2, 3);
  for (int64_t slots = 1; slots <= 3 * stages; ++slots) {
    CAPTURE(mode, stages, parts, slots);
    const Schedule schedule = makeSchedule(mode, stages, parts, slots);
    CHECK(llvm::toString(play(schedule).takeError()).empty());
    CHECK(llvm::toString(play(forwardOnly(schedule)).takeError()).empty());
  }
}

TEST_CASE("schedules idle and hold no more than they must") {
  const int64_t stages = GENERATE(2, 4, 5);
  const int64_t slots = stages * GENERATE(1, 2, 8);
  CAPTURE(stages, slots);
  for (const int64_t chunks : {1, 2, 4}) {
    const auto schedule = makeSchedule(Mode::OneForwardOneBackward, stages, stages * chunks, slots);
    CHECK(outcomeOf(schedule) == std::to_string(3 * (slots * chunks + stages - 1)));
    for (int64_t stage = 0; stage < stages; ++stage)
      CHECK(mostHeld(schedule, stage) == stages * chunks - stage);
  }
  const Schedule zeroBubble = makeSchedule(Mode::ZeroBubble, stages, stages, slots);
  CHECK(outcomeOf(zeroBubble) == std::to_string(3 * slots + stages - 1));
  for (int64_t stage = 0; stage < stages; ++stage)
    CHECK(mostHeld(zeroBubble, stage) == stages);
}

TEST_CASE("the checker names what is wrong with a schedule") {
  Schedule schedule = makeSchedule(Mode::OneForwardOneBackward, 2, 2, 2);
  std::vector<Task> &first = schedule.orders[0];
  SECTION("a task that is missing") {
    first.pop_back();
    CHECK(outcomeOf(schedule) == "stage 0 leaves out backward of part 0 on slot 1");
  }
  SECTION("a task that comes twice") {
    first.push_back(first.front());
    CHECK(outcomeOf(schedule) == "stage 0 repeats forward of part 0 on slot 0");
  }
  SECTION("another stage's task") {
    first.front().part = 1;
    CHECK(outcomeOf(schedule) == "stage 0 cannot run forward of part 1 on slot 0");
  }
  SECTION("stages that wait for each other") {
    std::swap(first[1], first[2]);
    std::swap(schedule.orders[1][1], schedule.orders[1][2]);
    CHECK(outcomeOf(schedule) == "stage 0 waits for ever to run backward of part 0 on slot 0");
  }
}

TEST_CASE("balancing finds the best cuts") {
  CHECK(balance({1, 1, 1, 1, 1, 1, 9}, 4) == std::vector<int64_t>{0, 0, 0, 0, 1, 2, 3});
  std::mt19937 random(0);
  for (int trial = 0; trial < 300; ++trial) {
    std::vector<double> costs(1 + random() % 9);
    std::ranges::generate(costs, [&] { return random() % 20; });
    const size_t parts = 1 + random() % costs.size();
    CAPTURE(costs, parts);

    const std::vector<int64_t> runs = balance(costs, static_cast<int64_t>(parts));
    REQUIRE(runs.size() == costs.size());
    CHECK(std::ranges::is_sorted(runs));
    std::vector<double> sums(parts);
    for (size_t index = 0; index < costs.size(); ++index)
      sums.at(runs[index]) += costs[index];
    CHECK(std::ranges::max(sums) == leastCostliest(costs, parts));
    CHECK(std::set(runs.begin(), runs.end()).size() == parts);
  }
}

#include "compiler/plan/Charts.h"

#include "compiler/plan/Figures.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <map>
#include <set>

namespace dtc::compiler {
namespace {

using compiler::nameOf;
using format::formatBytes;

/// With more tasks than this in all, a timeline shows only what fills each of its columns.
constexpr std::size_t kMaxDrawnTasks = 3000;
constexpr int kTimelineColumns = 800;
/// The share of the step that a task needs for its number to fit.
constexpr double kLabelledShare = 0.0085;
/// All the stages' memory charts share this many columns, within the bounds for one.
constexpr int kMemoryColumns = 2400;
constexpr int kMinMemoryColumns = 30;
constexpr int kMaxMemoryColumns = 600;
constexpr double kMemoryHeight = 500;

/// From the bottom up, with those that never change first.
constexpr std::array kStackedKinds = {MemoryKind::Parameters, MemoryKind::Optimizer,
                                      MemoryKind::Gradients, MemoryKind::Activations,
                                      MemoryKind::Buffers};

std::string_view nameOf(format::Phase phase) {
  return std::array{"forward", "recompute", "backward", "weight-gradient",
                    "update"}[static_cast<int>(phase)];
}

/// Each name is also a class that has a colour.
std::string drawLegend(const std::vector<std::string_view> &names) {
  std::string html = "<p class=legend>";
  for (const std::string_view name : names)
    html += std::format("<span><i class={0}></i>{0}</span>", name);
  return html + "</p>\n";
}

/// The column in which a moment of the step lies.
int columnOf(double seconds, const Plan &plan, int columns) {
  const double place = seconds / plan.prediction.stepSeconds * columns;
  return place > 0 ? static_cast<int>(std::min<double>(place, columns - 1)) : 0;
}

/// One task for each pass of a micro-batch, with the updates that interrupt it. Two halves with
/// nothing between them stay apart, since the stage was idle there.
std::vector<Task> joinPasses(const std::vector<Task> &timeline) {
  const auto keyOf = [](const Task &task) { return std::tuple(task.slot, task.part, task.phase); };
  std::vector<Task> tasks;
  std::optional<std::size_t> open;
  for (const Task &task : timeline) {
    if (open && *open + 1 < tasks.size() && keyOf(tasks[*open]) == keyOf(task)) {
      tasks.resize(*open + 1);
      tasks.back().end = task.end;
      continue;
    }
    if (task.slot >= 0)
      open = tasks.size();
    tasks.push_back(task);
  }
  return tasks;
}

std::string drawEachTask(const std::vector<Task> &tasks, double stepSeconds) {
  std::string svg = "<svg>";
  for (const Task &task : tasks) {
    const double begin = 100 * task.begin / stepSeconds;
    const double width = 100 * (task.end - task.begin) / stepSeconds;
    if (width < 0.005)
      continue;
    svg += std::format(R"(<rect class={0} x="{1:.2f}%" width="{2:.2f}%" height="100%">)"
                       "<title>{0}{3}: {4}</title></rect>",
                       nameOf(task.phase), begin, width,
                       task.slot < 0 ? "" : std::format(" of micro-batch {}", task.slot),
                       formatSeconds(task.end - task.begin));
    const auto digits = static_cast<double>(std::to_string(task.slot).size());
    if (task.slot >= 0 && width > 50 * kLabelledShare * (digits + 1))
      svg += std::format(R"(<text x="{:.2f}%" y="50%">{}</text>)", begin + (width / 2), task.slot);
  }
  return svg + "</svg>";
}

std::string drawTaskColumns(const std::vector<Task> &tasks, double stepSeconds) {
  std::map<format::Phase, std::string> paths;
  for (const Task &task : tasks) {
    // A task gets the columns whose middles it covers.
    const long begin = std::lround(task.begin / stepSeconds * kTimelineColumns);
    const long end = std::lround(task.end / stepSeconds * kTimelineColumns);
    if (end > begin)
      paths[task.phase] += std::format("M{0} 0H{1}V1H{0}", begin, end);
  }
  std::string svg =
      std::format(R"(<svg viewBox="0 0 {} 1" preserveAspectRatio=none>)", kTimelineColumns);
  for (const auto &[phase, path] : paths)
    svg += std::format(R"(<path class={} d="{}"/>)", nameOf(phase), path);
  return svg + "</svg>";
}

/// For each column, the fullest moment within it.
std::vector<BytesByKind> sampleMemory(const Plan &plan, int stage, int columns) {
  const std::vector<BytesByKind> &inUse = plan.draft.memory[stage].inUse;
  const std::vector<double> &ends = plan.prediction.stages[stage].commandEnds;
  std::vector<BytesByKind> samples(columns);
  const std::size_t commands = std::min(inUse.size(), ends.size());
  int column = 0;
  for (std::size_t command = 0; command < commands; ++command) {
    const int last = command + 1 == commands
                         ? columns - 1
                         : std::max(column, columnOf(ends[command], plan, columns));
    for (int covered = column; covered <= last; ++covered)
      if (inUse[command].total() > samples[covered].total())
        samples[covered] = inUse[command];
    column = last;
  }
  return samples;
}

/// Steps from left to right, filled down to the axis.
std::string outline(const std::vector<std::uint64_t> &heights, double bytesPerUnit) {
  std::string path = "M0 0";
  long before = 0;
  for (std::size_t column = 0; column < heights.size(); ++column)
    if (const long height = std::lround(static_cast<double>(heights[column]) / bytesPerUnit);
        std::exchange(before, height) != height)
      path += std::format("H{}V{}", column, -height);
  return path + std::format("H{}V0", heights.size());
}

std::string drawStageMemory(const Plan &plan, int stage, int columns, std::uint64_t scaleBytes) {
  const double bytesPerUnit = static_cast<double>(scaleBytes) / kMemoryHeight;
  const std::vector<BytesByKind> samples = sampleMemory(plan, stage, columns);
  const std::uint64_t planned = plan.draft.memory[stage].planned.total();
  // Each area is painted over the higher ones.
  std::string areas;
  std::vector<std::uint64_t> heights(columns);
  for (const MemoryKind kind : kStackedKinds) {
    for (int column = 0; column < columns; ++column)
      heights[column] += samples[column][kind];
    areas.insert(
        0, std::format(R"(<path class={0} d="{1}"><title>{0}: {2} at the peak</title></path>)",
                       nameOf(kind), outline(heights, bytesPerUnit),
                       formatBytes(plan.draft.memory[stage].planned[kind])));
  }
  return std::format(R"(<figure><figcaption>{}<b>{}</b></figcaption><svg viewBox="0 -{} {} {}" )"
                     R"(preserveAspectRatio=none><path class=unused d="{}"/>{}</svg></figure>)"
                     "\n",
                     plan.traffic.size() > 1 ? std::format("stage {}", stage) : "planned",
                     formatBytes(planned), kMemoryHeight, columns, kMemoryHeight,
                     outline(std::vector(columns, planned), bytesPerUnit), areas);
}

} // namespace

std::string drawTimeline(const Plan &plan) {
  const Prediction &prediction = plan.prediction;
  std::vector<std::vector<Task>> lanes;
  std::size_t tasks = 0;
  std::set<format::Phase> phases;
  for (const StagePrediction &stage : prediction.stages) {
    tasks += lanes.emplace_back(joinPasses(stage.timeline)).size();
    for (const Task &task : lanes.back())
      phases.insert(task.phase);
  }
  std::vector<std::string_view> names;
  std::ranges::transform(phases, std::back_inserter(names), [](auto each) { return nameOf(each); });
  names.emplace_back("waiting");

  std::string html = drawLegend(names) + "<div class=scroll><div class=\"lanes timeline\">\n";
  const auto draw = tasks <= kMaxDrawnTasks ? drawEachTask : drawTaskColumns;
  for (int index = 0; const std::vector<Task> &lane : lanes)
    html += std::format("<span>stage {}</span>{}\n", index++, draw(lane, prediction.stepSeconds));
  html += "<span></span><div class=ticks>";
  for (const double share : {0.0, 0.25, 0.5, 0.75, 1.0})
    html += std::format("<span>{}</span>", formatSeconds(share * prediction.stepSeconds));
  return html + "</div></div></div>\n";
}

std::string drawMemory(const Plan &plan) {
  const int stages = plan.draft.program->mesh.pipeline();
  const int columns = std::clamp(kMemoryColumns / stages, kMinMemoryColumns, kMaxMemoryColumns);
  std::uint64_t largest = 1;
  for (const StageMemory &memory : plan.draft.memory)
    largest = std::max(largest, memory.planned.total());
  std::vector<std::string_view> names;
  names.reserve(kStackedKinds.size() + 1);
  for (const MemoryKind kind : kStackedKinds)
    names.push_back(nameOf(kind));
  names.emplace_back("unused");

  std::string html = drawLegend(names) +
                     std::format("<div class=\"multiples {}\">\n", stages > 2 ? "many" : "few");
  for (int stage = 0; stage < stages; ++stage)
    html += drawStageMemory(plan, stage, columns, largest);
  return html + "</div>\n";
}

std::string drawTraffic(const Plan &plan) {
  std::uint64_t most = 0;
  std::map<format::Axis, std::string_view> axes;
  for (const StageTraffic &traffic : plan.traffic) {
    most = std::max(most, traffic.bytesSent());
    for (const Flow &flow : traffic.flows)
      axes[flow.axis] = nameOf(flow.axis);
  }
  if (most == 0)
    return "";
  std::vector<std::string_view> names;
  names.reserve(axes.size());
  for (const auto &[axis, name] : axes)
    names.push_back(name);

  std::string html = drawLegend(names) + "<div class=\"lanes traffic\">\n";
  for (int stage = 0; const StageTraffic &traffic : plan.traffic) {
    html += std::format("<span>stage {}</span><svg>", stage++);
    double begin = 0;
    for (const Flow &flow : traffic.flows) {
      const double width = 100 * static_cast<double>(flow.bytes) / static_cast<double>(most);
      html += std::format(R"(<rect class={0} x="{1:.2f}%" width="{2:.2f}%" height="100%">)"
                          "<title>{0} {3}: {4} in {5}</title></rect>",
                          nameOf(flow.axis), begin, width, nameOf(flow.kind),
                          formatBytes(flow.bytes), counted(flow.calls, "call"));
      begin += width;
    }
    html += std::format("</svg><span>{}</span>\n", formatBytes(traffic.bytesSent()));
  }
  return html + "</div>\n";
}

} // namespace dtc::compiler

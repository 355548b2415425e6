#include "runtime/profile/Tables.h"

#include "runtime/io/Json.h"
#include "runtime/io/Text.h"
#include "runtime/profile/Labels.h"

#include <algorithm>
#include <format>
#include <functional>
#include <span>

namespace dtc::runtime {
namespace {

struct Column {
  std::string heading;
  std::function<std::string(const Json &row)> cell;
  bool isText = false;
};

Column text(const char *key, const char *ifEmpty = "") {
  return {key,
          [=](const Json &row) {
            const std::string value = row.at(key);
            return value.empty() ? ifEmpty : value;
          },
          true};
}

Column number(std::string heading, std::string key, double unit, int decimals) {
  return {std::move(heading), [=, key = std::move(key)](const Json &row) {
            return std::format("{:.{}f}", row.value(key, 0.0) / unit, decimals);
          }};
}

/// A mean over steps, which is most often whole.
Column count(const char *key) {
  return {key, [=](const Json &row) { return std::format("{:.6g}", row.at(key).get<double>()); }};
}

std::string print(const Json::array_t &rows, const std::vector<Column> &columns,
                  std::size_t maxRows) {
  if (rows.empty())
    return "";
  const auto shown = std::span(rows).first(std::min(rows.size(), maxRows));
  Table table = {.rows = std::vector<Table::Row>(shown.size())};
  for (const Column &column : columns) {
    if (column.isText)
      table.wordColumns.push_back(table.header.size());
    table.header.push_back(column.heading);
    for (std::size_t index = 0; index < shown.size(); ++index)
      table.rows[index].push_back(column.cell(shown[index]));
  }
  const std::size_t left = rows.size() - shown.size();
  return "\n" + printTable(table) + (left > 0 ? std::format("  and {} more\n", left) : "");
}

} // namespace

std::string printTables(const Json &profile, std::size_t maxRows) {
  const Json::array_t &ranks = profile.at("ranks").get_ref<const Json::array_t &>();
  const bool isBrief = ranks.front().at("step_seconds") < 0.01;
  const auto time = [&](std::string heading, std::string key) {
    return number(std::move(heading), std::move(key), isBrief ? 1e-6 : 1e-3, isBrief ? 1 : 2);
  };
  double computing = 0;
  for (const Json &row : profile.at("ops"))
    computing += row.at("seconds").get<double>();
  const auto withTotals = [&](std::vector<Column> columns) {
    columns.insert(columns.end(),
                   {time("time", "seconds"), number("%", "seconds", computing / 100, 1),
                    number("GFLOP/s", "flops_per_second", 1e9, 1),
                    number("GB/s", "bytes_per_second", 1e9, 1)});
    return columns;
  };

  std::vector<Column> layerColumns = {text("layer", "(none)")};
  for (const format::Phase phase : format::EnumValuesPhase()) {
    const std::string name(nameOf(phase));
    const std::string key = name + "_seconds";
    if (std::ranges::any_of(profile.at("layers").get_ref<const Json::array_t &>(),
                            [&](const Json &row) { return row.contains(key); }))
      layerColumns.push_back(time(name, key));
  }
  const Column rate = {"GFLOP/s", [](const Json &row) {
                         return std::format("{:.1f}", row.at("flops").get<double>() / 1e9 /
                                                          row.at("step_seconds").get<double>());
                       }};

  return std::format("profile of steps {} to {}{} on {}; times are in {} per step\n",
                     profile.at("first_step").get<std::int64_t>(),
                     profile.at("last_step").get<std::int64_t>(),
                     profile.at("is_warm") == true ? "" : " (still warming up)",
                     profile.at("device").get<std::string>(),
                     isBrief ? "microseconds" : "milliseconds") +
         print(ranks,
               {count("rank"), count("stage"), time("step", "step_seconds"),
                time("compute", "compute_seconds"), time("starting", "starting_seconds"),
                time("moving", "moving_seconds"), time("waiting", "waiting_seconds"),
                time("other", "other_seconds"), rate},
               maxRows) +
         print(profile.at("ops"),
               withTotals({text("op"), text("phase"), text("shape"), count("calls")}), maxRows) +
         print(profile.at("layers"), withTotals(layerColumns), maxRows) +
         print(profile.at("communication"),
               {text("operation"), count("calls"), number("MB sent", "bytes_sent", 1e6, 3),
                time("starting", "starting_seconds"), time("in flight", "in_flight_seconds"),
                time("waiting", "waiting_seconds")},
               maxRows);
}

} // namespace dtc::runtime

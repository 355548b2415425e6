#include "compiler/library/Rotary.h"

#include <array>
#include <cmath>
#include <format>
#include <numbers>

namespace dtc::compiler {
namespace {

using namespace std::string_view_literals;

/// Transformers 5 keeps the rotary settings in `rope_parameters`. Before, they stood at the top
/// level and in `rope_scaling`, which wins if a file has both.
constexpr std::string_view kOldSection = "rope_scaling";
constexpr std::string_view kNewSection = "rope_parameters";
constexpr std::string_view kOriginalLength = "original_max_position_embeddings";

enum class Type : std::uint8_t { Default, Linear, Llama3 };
constexpr std::array kTypeNames = {"default"sv, "linear"sv, "llama3"sv};

/// The base that one layer of the config gives. As in Transformers, one in a section wins.
std::optional<double> findBase(const Entry &layer, bool mayContradict) {
  std::optional<double> base;
  for (const Entry &holder : {layer[kOldSection], layer[kNewSection], layer}) {
    const Entry theta = holder["rope_theta"];
    if (theta.isNull())
      continue;
    base = base.value_or(theta.real(kPositive));
    if (!mayContradict && theta.real(kPositive) != *base)
      theta.fail(std::format("is also given as {}", *base));
  }
  return base;
}

Type readType(const Entry &section) {
  const Entry name = section[section["rope_type"].isNull() ? "type" : "rope_type"];
  return name.isNull() ? Type::Default : static_cast<Type>(name.choice(kTypeNames));
}

void rejectUnusedKeys(const Entry &section, Type type) {
  std::vector keys = {"rope_theta"sv, "rope_type"sv, "type"sv, "partial_rotary_factor"sv};
  if (type != Type::Default)
    keys.push_back("factor"sv);
  else if (section.contains("factor"))
    section["factor"].fail("needs rope_type linear or llama3 beside it");
  if (type == Type::Llama3)
    keys.insert(keys.end(), {"low_freq_factor"sv, "high_freq_factor"sv, kOriginalLength});
  section.expectKeys(keys);
}

Rotary::Ramp readRamp(Config &config, const Entry &section, std::int64_t maxPositions) {
  const Entry outer = config.find(kOriginalLength);
  const Entry length = outer.isNull() ? section[kOriginalLength] : outer;
  const Rotary::Ramp ramp = {.fewTurns = section["low_freq_factor"].real(kPositive),
                             .manyTurns = section["high_freq_factor"].real(kPositive),
                             .length =
                                 length.isNull() ? maxPositions : length.integer(1, kMaxSize)};
  if (ramp.manyTurns < ramp.fewTurns)
    section["high_freq_factor"].fail(std::format("is below low_freq_factor, {}", ramp.fewTurns));
  return ramp;
}

std::optional<Rotary::Scaling> readScaling(Config &config, const Entry &section, bool isFromJob,
                                           std::int64_t maxPositions) {
  section.expectMapping();
  if (const Entry share = section["partial_rotary_factor"]; !share.isNull() && share.json() != 1)
    share.fail("changes the model's arithmetic, and is not supported");
  const Type type = readType(section);
  if (isFromJob)
    rejectUnusedKeys(section, type);
  if (type == Type::Default)
    return std::nullopt;
  Rotary::Scaling scaling = {.factor = section["factor"].real(kPositive)};
  if (type == Type::Llama3)
    scaling.ramp = readRamp(config, section, maxPositions);
  return scaling;
}

/// A job that has either section, even as null, replaces both of the folder's.
std::optional<Rotary::Scaling> findScaling(Config &config, std::int64_t maxPositions) {
  const Entry job = config.layers().front();
  const bool isFromJob = job.contains(kOldSection) || job.contains(kNewSection);
  const Entry layer = isFromJob ? job : config.layers().back();
  std::vector<std::optional<Rotary::Scaling>> found;
  for (const Entry &section : {layer[kOldSection], layer[kNewSection]})
    if (!section.isNull() && section.json() != Json::object())
      found.push_back(readScaling(config, section, isFromJob, maxPositions));
  if (found.empty())
    return std::nullopt;
  if (isFromJob && found.front() != found.back())
    job[kOldSection].fail(std::format("asks for another scaling than {} does", kNewSection));
  return found.front();
}

void record(Config &config, const Rotary &rotary) {
  Json section = {{"rope_type", "default"}};
  if (const auto &scaling = rotary.scaling) {
    section = {{"rope_type", scaling->ramp ? "llama3" : "linear"}, {"factor", scaling->factor}};
    if (const auto &ramp = scaling->ramp)
      section.update({{"low_freq_factor", ramp->fewTurns},
                      {"high_freq_factor", ramp->manyTurns},
                      {kOriginalLength, ramp->length}});
  }
  config.record(kOldSection, rotary.scaling ? section : Json());
  config.record("rope_theta", rotary.base);
  section["rope_theta"] = rotary.base;
  config.record(kNewSection, section);
}

/// The share of a frequency that is not stretched.
double keptShare(const Rotary::Ramp &ramp, double frequency) {
  const double turns = static_cast<double>(ramp.length) * frequency / (2 * std::numbers::pi);
  if (turns <= ramp.fewTurns)
    return 0;
  return turns >= ramp.manyTurns ? 1 : (turns - ramp.fewTurns) / (ramp.manyTurns - ramp.fewTurns);
}

} // namespace

Rotary Rotary::read(Config &config, std::int64_t maxPositions) {
  config.refuse("partial_rotary_factor", 1);
  config.allow({"rope_theta", kOldSection, kNewSection});
  const double folderBase =
      findBase(config.layers().back(), /*mayContradict=*/true).value_or(10000);
  const Rotary rotary = {
      .base = findBase(config.layers().front(), /*mayContradict=*/false).value_or(folderBase),
      .scaling = findScaling(config, maxPositions)};
  record(config, rotary);
  return rotary;
}

Value Rotary::apply(const Value &heads) const {
  if (!scaling)
    return rotary(heads, base);
  const std::int64_t pairs = heads.shape().back() / 2;
  std::vector<double> frequencies;
  for (std::int64_t pair = 0; pair < pairs; ++pair) {
    const double plain = std::pow(base, -static_cast<double>(pair) / static_cast<double>(pairs));
    frequencies.push_back(std::lerp(plain / scaling->factor, plain,
                                    scaling->ramp ? keptShare(*scaling->ramp, plain) : 0));
  }
  return rotary(heads, frequencies);
}

} // namespace dtc::compiler

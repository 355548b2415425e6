// The keys of a cluster description, and the descriptions that dtc ships.
#include "compiler/job/Keys.h"
#include "compiler/plan/Cluster.h"
#include "dtc/Error.h"
#include "runtime/io/Text.h"

#include <algorithm>
#include <array>
#include <format>

namespace dtc::compiler {
namespace {

constexpr std::int64_t kVersion = 1;
constexpr std::size_t kMaxListed = 64;
constexpr std::array<std::string_view, 2> kDevices = {"cpu", "cuda"};
constexpr Integer kCount = {.high = std::int64_t{1} << 30};
constexpr Range kRate = {.low = 1, .high = 0x1p80, .description = "from 1 to 2^80"};
constexpr Range kSeconds = {.high = 1024, .description = "from 0 to 1024 seconds"};

/// The name and the text of each file in clusters/.
constexpr auto kShipped = std::to_array<std::pair<std::string_view, std::string_view>>({
#include "compiler/plan/ShippedClusters.inc"
});

/// Unlike a job's, a description's keys have no defaults, but for those that may be null.
void readAll(const Keys &keys, const Entry &mapping) {
  readKeys(keys, mapping);
  for (const Key &key : keys)
    if (!key.isNullable && !mapping.contains(key.name))
      mapping[key.name].fail("is missing");
}

/// On one line, unless it holds mappings.
std::string writeAll(const Keys &keys) {
  std::string line;
  for (const Key &key : keys)
    if (const std::string value = key.write(); !value.empty())
      line += std::format("{}{}: {}", line.empty() ? "" : ", ", key.name, value);
  return line.find('{') == std::string::npos ? "{" + line + "}" : writeKeys(keys, keys);
}

Key mayBeAbsent(Key key) {
  key.isNullable = true;
  return key;
}

Key required(Key key) {
  key.isNullable = false;
  return key;
}

Key number(std::string_view name, double &target, Range range = kRate) {
  Key key = field(name, target, Real{range});
  key.write = [&target] { return std::format("{:.2e}", target); };
  return key;
}

Key number(std::string_view name, std::optional<double> &target) {
  Key key = field(name, target, Real{kRate});
  key.write = [&target] { return target ? number("", *target).write() : ""; };
  return key;
}

Key group(std::string_view name, const Keys &keys) {
  return {.name = name,
          .read = [keys](const Entry &entry) { readAll(keys, entry); },
          .write = [keys] { return writeAll(keys); }};
}

Key rates(std::string_view name, KernelRates &rates) {
  return group(name,
               {number("flops", rates.flops), number("heavy_operations", rates.heavyOperations),
                number("bandwidth", rates.bandwidth), number("latency", rates.latency, kSeconds)});
}

Key rates(std::string_view name, ByPrecision<KernelRates> &all) {
  return group(name, {rates("float32", all.float32), rates("bfloat16", all.bfloat16),
                      rates("float16", all.float16)});
}

Key link(std::string_view name, Link &link) {
  return group(name,
               {number("latency", link.latency, kSeconds), number("bandwidth", link.bandwidth),
                number("all_reduce", link.allReduce), number("all_gather", link.allGather),
                number("reduce_scatter", link.reduceScatter)});
}

Key link(std::string_view name, std::optional<Link> &target) {
  return {.name = name,
          .read = [name, &target](const Entry &entry) { link(name, target.emplace()).read(entry); },
          .write = [name, &target] { return target ? link(name, *target).write() : ""; },
          .isNullable = true};
}

/// Reports and messages print it as it is.
struct Name : Text {
  static std::string read(const Entry &entry) {
    std::string name = entry.text();
    if (name != runtime::withoutControls(name))
      entry.fail("must not hold control characters");
    return name;
  }
};

Keys keysOf(RankSpeed &speed) {
  return {mayBeAbsent(field("threads", speed.threads, kCount)),
          number("memory_bandwidth", speed.memoryBandwidth), rates("matmul", speed.matmul),
          rates("attention", speed.attention), rates("pointwise", speed.pointwise)};
}

void readSpeeds(const Entry &list, Cluster &cluster) {
  const std::vector<Entry> items = list.items();
  if (items.empty() || items.size() > kMaxListed)
    list.fail(std::format("expected 1 to {} entries; got {}", kMaxListed, items.size()));
  for (const Entry &item : items) {
    const std::int64_t previous = cluster.speeds.empty() ? 0 : cluster.speeds.back().threads;
    RankSpeed &speed = cluster.speeds.emplace_back();
    readAll(keysOf(speed), item);
    if (speed.threads <= previous)
      item["threads"].fail(std::format("must be more than the {} of the entry before", previous));
    if (cluster.target == format::Target::Cuda && speed.threads > 1)
      item["threads"].fail("must be 1, since a rank has one GPU");
    if (speed.threads > cluster.devicesPerHost)
      item["threads"].fail(
          std::format("is more than the {} of devices_per_host", cluster.devicesPerHost));
  }
}

std::string writeSpeeds(std::vector<RankSpeed> &speeds) {
  std::string list;
  for (RankSpeed &speed : speeds) {
    const char *margin = "\n- ";
    for (const char letter : writeAll(keysOf(speed)))
      list += letter == '\n' ? std::exchange(margin, "\n  ") : std::string(1, letter);
  }
  return list;
}

Keys keysOf(Cluster &cluster) {
  ByPrecision<double> &peak = cluster.peakFlops;
  return {{.name = "version",
           .read = [](const Entry &) {},
           .write = [] { return std::to_string(kVersion); }},
          required(field("name", cluster.name, Name())),
          field("device", cluster.target, Choice<format::Target>{kDevices}),
          field("devices", cluster.devices, kCount),
          field("devices_per_host", cluster.devicesPerHost, kCount),
          field("memory", cluster.memoryBytes, Bytes()),
          field("cache", cluster.cacheBytes, Bytes()),
          group("peak_flops", {number("float32", peak.float32), number("bfloat16", peak.bfloat16),
                               number("float16", peak.float16)}),
          {.name = "speeds",
           .read = [&](const Entry &entry) { readSpeeds(entry, cluster); },
           .write = [&] { return writeSpeeds(cluster.speeds); }},
          link("inside_host", cluster.insideHost),
          link("between_hosts", cluster.betweenHosts),
          field("assumptions", cluster.assumptions, ListOf<Text>{.showsEmpty = false})};
}

Cluster readCluster(const Document &document) {
  const Entry root(document.root, "", document.origins);
  root.expectMapping();
  // First, since another version may have other keys.
  if (!root.contains("version"))
    root["version"].fail(
        std::format("is missing; a cluster description starts with `version: {}`", kVersion));
  if (const std::int64_t version = root["version"].integer(1, kMaxSize); version != kVersion)
    root["version"].fail(std::format("is {}, and this dtc reads only {}", version, kVersion));

  Cluster cluster;
  readAll(keysOf(cluster), root);
  if (cluster.devices && *cluster.devices % cluster.devicesPerHost != 0)
    root["devices"].fail(
        std::format("must be a multiple of devices_per_host, which is {}", cluster.devicesPerHost));
  return cluster;
}

} // namespace

Cluster loadCluster(const std::string &nameOrFile) {
  std::string names;
  for (const auto &[name, text] : kShipped) {
    if (name == nameOrFile)
      return readCluster({.root = parseYaml(text, nameOrFile)});
    names += std::format("{}{}", names.empty() ? "" : ", ", name);
  }
  if (std::error_code ignored; !std::filesystem::exists(nameOrFile, ignored))
    throw InputError(
        std::format("the cluster '{}' is neither a file nor one of {}", nameOrFile, names));
  return readCluster(Document::load(nameOrFile));
}

std::string printCluster(const Cluster &cluster) {
  Cluster copy = cluster;
  const Keys keys = keysOf(copy);
  return writeKeys(keys, keys).substr(1) + '\n';
}

} // namespace dtc::compiler

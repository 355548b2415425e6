#include "compiler/job/Checks.h"
#include "compiler/job/Schema.h"
#include "compiler/job/Yaml.h"
#include "dtc/Compile.h"

namespace dtc {
namespace compiler {
namespace {

void refuseKeys(const Entry &section, std::initializer_list<std::string_view> names,
                std::string_view reason) {
  for (const std::string_view name : names)
    if (section.contains(name))
      section[name].fail(reason);
}

} // namespace
} // namespace compiler

TrainingSettings TrainingSettings::parse(std::string_view text) {
  using namespace compiler;
  const Json parsed = parseYaml(text, "");
  const Json document = parsed.is_null() ? Json::object() : parsed;
  const Origins origins;
  const Entry root(document, "", origins);
  refuseKeys(root["model"], {"config", "pretrained", "mlp", "ir", "weights", "aoa"},
             "belongs in a job file; here the caller brings the model and its weights");
  refuseKeys(root, {"data"}, "belongs in a job file; here the caller feeds the batches");
  refuseKeys(root, {"checkpoint"}, "belongs in a job file; here the caller says when to save");
  if (root["parallel"].json() == "auto" || root["parallel"].contains("devices"))
    root["parallel"].fail("is left to the search, which only dtc's commands run; give data, tensor "
                          "and pipeline instead");

  const Job job = checkedSettings(readJob(document, origins));
  return {.train = job.train,
          .optimizer = job.optimizer,
          .parallel = job.parallel,
          .strategy = job.strategy,
          .frozen = job.model.frozen,
          .split = job.model.split};
}

} // namespace dtc

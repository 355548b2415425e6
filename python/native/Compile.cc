// Jobs, programs, and the native half of dtc/_compile.py.
#include "dtc/Compile.h"

#include "python/native/Bindings.h"
#include "python/native/Gil.h"

namespace fs = std::filesystem;

namespace dtc::python {
namespace {

CustomPass parsePass(std::string_view text) {
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos)
    throw InputError("passes: '" + std::string(text) + "' is not PHASE:PIPELINE");
  return {
      .phase = choose<PassPhase>(
          "passes", text.substr(0, colon),
          {{"model", PassPhase::Model}, {"step", PassPhase::Step}, {"stage", PassPhase::Stage}}),
      .pipeline = std::string(text.substr(colon + 1))};
}

/// Options that keep the warnings of the one compilation that they serve.
struct Options : CompileOptions {
  Options(std::string_view deviceName, const std::vector<fs::path> &libraries,
          const std::vector<std::string> &passTexts, const std::optional<fs::path> &dumpFolder) {
    device = choose<DeviceKind>("device", deviceName,
                                {{"cpu", DeviceKind::Cpu}, {"cuda", DeviceKind::Cuda}});
    plugins = libraries;
    for (const std::string &text : passTexts)
      passes.push_back(parsePass(text));
    dumpIr = dumpFolder.value_or(fs::path());
    onWarning = [this](const std::string &message) { warnings.push_back(message); };
  }
  Options(const Options &) = delete;
  Options &operator=(const Options &) = delete;

  std::vector<std::string> warnings;
};

void bindJob(nb::module_ &module) {
  nb::class_<Job>(module, "Job", "A model, data and settings, as a job file gives them.")
      .def_static("load", &Job::load, "file"_a, "overrides"_a = nb::tuple(),
                  "Reads YAML or JSON, then applies overrides such as 'train.steps=100'.")
      .def("to_yaml", &Job::toYaml, "Text that loads as this job.")
      .def("__repr__", [](const Job &self) { return decode("<dtc.Job\n" + self.toYaml() + ">"); });
}

void bindProgram(nb::module_ &module) {
  nb::class_<Program>(module, "Program",
                      "What `compile` makes. It holds native code, so trust a program file as you "
                      "would an executable.")
      .def_static("load", &Program::load, "file"_a, nb::call_guard<WithoutGil>(),
                  "Refuses a file that is damaged, or from another version of dtc.")
      .def("save", &Program::save, "file"_a, nb::call_guard<WithoutGil>(),
           "Replaces an earlier program, but no other file.")
      .def_prop_ro("ranks", &Program::ranks, "How many processes must run it together.")
      .def_prop_ro("planned_bytes", &Program::plannedBytes,
                   "The most that any rank allocates for state, activations and buffers.")
      .def_prop_ro("input_names", &Program::inputNames, "The tensors that it reads from a batch.")
      .def("__repr__", [](const Program &self) {
        return nb::str("<dtc.Program ranks={} planned_bytes={}>")
            .format(self.ranks(), self.plannedBytes());
      });
}

} // namespace

void bindCompile(nb::module_ &module) {
  bindJob(module);
  bindProgram(module);

  nb::class_<Options>(module, "_CompileOptions")
      .def(nb::init<std::string_view, const std::vector<fs::path> &,
                    const std::vector<std::string> &, const std::optional<fs::path> &>(),
           "device"_a, "plugins"_a, "passes"_a, "dump_ir"_a.none())
      .def_prop_ro("warnings", [](const Options &self) {
        std::vector<nb::str> messages;
        messages.reserve(self.warnings.size());
        for (const std::string &message : self.warnings)
          messages.push_back(decode(message));
        return messages;
      });

  const nb::call_guard<WithoutGil> withoutGil;
  module.def(
      "_compile_job", [](const Job &job, const Options &options) { return compile(job, options); },
      withoutGil);
  module.def(
      "_compile_model",
      [](const Model &model, const std::string &settings, const Options &options) {
        return compile(model, TrainingSettings::parse(settings), options);
      },
      withoutGil);
  module.def(
      "_print_ir",
      [](const Job &job, std::string_view name, int rank, const Options &options) {
        const auto part = choose<ProgramPart>(
            "part", name, {{"startup", ProgramPart::Startup}, {"main", ProgramPart::Main}});
        return printIr(job, part, rank, options);
      },
      withoutGil);
}

} // namespace dtc::python

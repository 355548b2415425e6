#include "dtc/Compile.h"
#include "dtc/Error.h"
#include "tools/common/CommandLine.h"
#include "tools/common/Ranks.h"

#include <format>
#include <iostream>

namespace dtc::cli {
namespace {

struct Flags {
  std::filesystem::path job;
  std::vector<std::string> overrides;
  RunFlags run;

  std::filesystem::path output;
  std::string part;
  int rank = 0;
  CompileOptions options;

  Job loadJob() const { return Job::load(job, overrides); }
};

CLI::App &addJobCommand(CLI::App &app, const std::string &name, const std::string &description,
                        Flags &flags) {
  CLI::App &command = *app.add_subcommand(name, description);
  command.add_option("JOB", flags.job, "A YAML or JSON job file")->required()->type_name("");
  command.add_option("--set", flags.overrides, "Override a key of the job, as in train.steps=100")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  addUnsupportedFlag(command, "--plugin");
  addUnsupportedFlag(command, "--pass");
  return command;
}

DeviceKind chooseDevice(const RunFlags &flags) {
  if (flags.device == "cpu")
    return DeviceKind::Cpu;
  if (flags.device == "cuda" || flags.cuda != runtime::CudaOptions())
    return DeviceKind::Cuda;
  try {
    runtime::requireGpu();
    return DeviceKind::Cuda;
  } catch (const runtime::NoGpu &) {
    return DeviceKind::Cpu;
  } catch (const Error &error) {
    std::cerr << std::format("warning: {}. Using the CPU\n", error.what());
    return DeviceKind::Cpu;
  }
}

Program compileForTraining(const Flags &flags) {
  const Job job = flags.loadJob();
  checkLaunchedRanks(job.parallel.data, job.parallel.tensor, job.parallel.pipeline);
  const DeviceKind device = chooseDevice(flags.run);
  if (device == DeviceKind::Cuda)
    runtime::requireGpu();
  return compile(job, {.device = device});
}

void addTrainCommand(CLI::App &app, Flags &flags) {
  CLI::App &command = addJobCommand(app, "train", "Compile a job and run it", flags);
  addRunFlags(command, flags.run);
  command.callback([&] { compileAndRun([&] { return compileForTraining(flags); }, flags.run); });
}

void runCompile(const Flags &flags) {
  if (flags.output.empty() && flags.part.empty() && flags.options.dumpIr.empty())
    throw InputError("compile needs -o PROGRAM, --print PART or --dump-ir DIR");
  if (!flags.part.empty()) {
    const ProgramPart part = flags.part == "startup" ? ProgramPart::Startup : ProgramPart::Main;
    if (!(std::cout << printIr(flags.loadJob(), part, flags.rank, flags.options) << std::flush))
      throw Error("cannot write to standard output");
    return;
  }
  const Program program = compile(flags.loadJob(), flags.options);
  if (!flags.output.empty())
    program.save(flags.output);
}

void addCompileCommand(CLI::App &app, Flags &flags) {
  CLI::App &command =
      addJobCommand(app, "compile", "Compile a job for dtc-run, or show its IR", flags);
  CLI::Option *output =
      command.add_option("-o,--output", flags.output, "Write the program")->type_name("PROGRAM");
  CLI::Option *print =
      command.add_option("--print", flags.part, "Print the start-up program or the step, as IR")
          ->check(CLI::IsMember({"startup", "main"}))
          ->type_name("PART")
          ->excludes(output);
  command.add_option("--rank", flags.rank, "The rank to print (default: 0)")
      ->type_name("R")
      ->needs(print);
  command.add_option("--dump-ir", flags.options.dumpIr, "Write the IR after each pass")
      ->type_name("DIR");
  addDeviceFlag(command, flags.run.device);
  command.callback([&] {
    flags.options.device = chooseDevice(flags.run);
    runCompile(flags);
  });
}

void addUnsupportedCommand(CLI::App &app, const std::string &name) {
  app.add_subcommand(name)->group("")->allow_extras()->callback(
      [name] { throw InputError("dtc " + name + " is not supported yet"); });
}

void defineCommands(CLI::App &app, Flags &flags) {
  app.set_version_flag("--version", "dtc " DTC_VERSION);
  // Requiring one would hide the name of a misspelt command.
  app.require_subcommand(0, 1)->callback([&app] {
    if (app.get_subcommands().empty())
      throw CLI::RequiredError("A command (train, compile or export)");
  });
  app.footer("Example: dtc train examples/gpt/job.yaml --set data.text=my.txt");
  addTrainCommand(app, flags);
  addCompileCommand(app, flags);
  addExportCommand(app);
  addUnsupportedCommand(app, "plan");
  addUnsupportedCommand(app, "check");
}

} // namespace
} // namespace dtc::cli

int main(int argc, char **argv) {
  dtc::cli::Flags flags;
  return dtc::cli::runMain(argc, argv, "dtc", "A compiler and executor for distributed training",
                           [&](CLI::App &app) { dtc::cli::defineCommands(app, flags); });
}

#include "tools/common/CommandLine.h"

#include "dtc/Error.h"
#include "dtc/Export.h"
#include "runtime/comm/Communicator.h"
#include "tools/common/Ranks.h"

#include <unistd.h>

#include <csignal>
#include <format>
#include <iostream>

namespace dtc::cli {
namespace {

constexpr int kMaxThreads = 1024;
constexpr int kMaxRestarts = 1'000'000;

/// Refuses an empty value, which is most often a shell variable that was not set.
std::string checkNotEmpty(const std::string &value) { return value.empty() ? "is empty" : ""; }

std::string checkSeconds(const std::string &text) {
  constexpr double kMaxSeconds = 1e9;
  double seconds = 0;
  return CLI::detail::lexical_cast(text, seconds) && seconds > 0 && seconds <= kMaxSeconds
             ? ""
             : std::format("'{}' is not a number of seconds above 0 and up to 1e9", text);
}

/// A mapped file that shrinks, or whose disk goes away, shows up as SIGBUS.
void onBusError(int) {
  constexpr std::string_view kMessage = "error: a data, weights or checkpoint file was cut short "
                                        "or became unreadable while in use\n";
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, kMessage.data(), kMessage.size());
  ::_exit(kFailed);
}

int reportUsageError(const std::string &name, const CLI::ParseError &error) {
  // Every rank has the same arguments, and so the same complaint, which is then printed once.
  if (findLaunchedRank().ranks > 1)
    runtime::createMpiCommunicator();
  return reportFailure(kBadInput,
                       std::format("{}\nRun `{} --help` for usage.", error.what(), name));
}

void addResumeFlags(CLI::App &command, RunFlags &flags) {
  CLI::Option *resume =
      command
          .add_option_function<std::string>(
              "--resume",
              [&](const std::string &checkpoint) {
                if (checkpoint.empty() && command.count("--out") == 0)
                  throw CLI::ValidationError("--resume needs a checkpoint, or the run's --out");
                flags.resume = checkpoint;
              },
              "Go on from this checkpoint, or else from the newest whole one in --out")
          ->expected(0, 1)
          ->option_text("[CHECKPOINT]");
  command.add_flag("--reset-data", flags.resetsData, "Resume at the first row, as new data needs")
      ->needs(resume);
}

void addFaultFlags(CLI::App &command, RunFlags &flags) {
  command
      .add_option_function<double>(
          "--time-limit",
          [&](double seconds) {
            using namespace std::chrono;
            flags.stopTime = steady_clock::now() + ceil<nanoseconds>(duration<double>(seconds));
          },
          "After this long, finish the step, save, and exit with status 75")
      ->option_text("SECONDS")
      ->check(checkSeconds);
  command.add_option("--restarts", flags.restarts, "Resume after a failure, up to N times")
      ->option_text("N")
      ->check(CLI::Range(0, kMaxRestarts))
      ->check([](const std::string &count) {
        return count != "0" && runtime::startedByLauncher()
                   ? "only ranks that dtc started can be restarted; under a launcher, repeat the "
                     "command with --resume"
                   : "";
      });
}

void addCudaFlags(CLI::App &command, runtime::CudaOptions &options) {
  command.add_flag("--cuda-graphs", options.usesGraphs, "Replay each step as a CUDA graph");
  command
      .add_option_function<std::string>(
          "--transport",
          [&](const std::string &name) {
            options.transport =
                name == "nccl" ? runtime::CudaTransport::Nccl : runtime::CudaTransport::Mpi;
          },
          "Between GPUs: nccl or mpi (default: nccl, unless ranks share a GPU)")
      ->option_text("NAME")
      ->check(CLI::IsMember({"nccl", "mpi"}));
}

void runExport(const ExportOptions &options) {
  const ExportResult result = exportModel(options);
  for (const std::string &warning : result.warnings)
    std::cerr << std::format("warning: {}\n", warning);
  std::cerr << std::format("wrote {} from {}\n", result.weights.string(),
                           result.checkpoint.string());
}

} // namespace

void addDeviceFlag(CLI::App &command, std::string &device) {
  command.add_option("--device", device, "cpu or cuda (default: cuda if a GPU works)")
      ->option_text("DEVICE")
      ->check(CLI::IsMember({"cpu", "cuda"}));
}

void addRankFlags(CLI::App &command, RunFlags &flags) {
  command.add_option("--threads", flags.threads, "Threads per rank (default: cores / local ranks)")
      ->option_text("N")
      ->check(CLI::Range(1, kMaxThreads));
  command
      .add_option("--timeout", flags.timeout,
                  "End the job if a rank waits this long for another (default: 1800)")
      ->option_text("SECONDS")
      ->check(checkSeconds);
}

void addRunFlags(CLI::App &command, RunFlags &flags) {
  command.add_option("--out", flags.out, "The run's folder (default: a new one under runs/)")
      ->type_name("DIR")
      ->check(checkNotEmpty);
  addResumeFlags(command, flags);
  addRankFlags(command, flags);
  addFaultFlags(command, flags);
  addDeviceFlag(command, flags.device);
  addCudaFlags(command, flags.cuda);
  // A graph runs as one command, which would leave nothing to time.
  command.add_flag("--profile", flags.profiles, "Time each op and layer, and write a trace")
      ->excludes("--cuda-graphs");
}

void addExportCommand(CLI::App &app) {
  const auto options = std::make_shared<ExportOptions>();
  CLI::App &command = *app.add_subcommand("export", "Write a run's model as model.safetensors");
  command.add_option("RUN_OR_CHECKPOINT", options->source, "A run folder, or one checkpoint")
      ->type_name("")
      ->required();
  command.add_option("--to", options->destination, "The folder to write to")
      ->type_name("DIR")
      ->check(checkNotEmpty)
      ->required();
  command
      .add_option_function<std::string>(
          "--dtype",
          [options](const std::string &name) {
            for (const DType type : {DType::Float32, DType::Float16, DType::BFloat16})
              if (name == toString(type))
                options->type = type;
          },
          "float32 (default), float16 or bfloat16")
      ->option_text("TYPE")
      ->check(CLI::IsMember({"float32", "float16", "bfloat16"}));
  command.add_option("--state", options->state, "Write this optimizer state, not the parameters")
      ->type_name("NAME")
      ->check(checkNotEmpty);
  command.add_flag("--force", options->force, "Replace files that are already in DIR");
  command.add_option("--aoa", options->aoa, "Rename, join, split and cast by these statements")
      ->type_name("FILE")
      ->check(checkNotEmpty);
  command.callback([options] { runExport(*options); });
}

int runMain(int argc, char **argv, const std::string &name, const std::string &description,
            const std::function<void(CLI::App &)> &define) {
  std::signal(SIGBUS, onBusError);
  // A write past the limit on file sizes then fails like one to a full disk.
  std::signal(SIGXFSZ, SIG_IGN);

  CLI::App app(description, name);
  try {
    define(app);
    app.parse(argc, argv);
    return 0;
  } catch (const CLI::Success &request) {
    return app.exit(request);
  } catch (const CLI::ParseError &error) {
    return reportUsageError(name, error);
  } catch (const InputError &error) {
    return reportFailure(kBadInput, error.what());
  } catch (const std::bad_alloc &) {
    return reportFailure(kFailed, "out of memory");
  } catch (const std::exception &error) {
    return reportFailure(kFailed, error.what());
  }
}

} // namespace dtc::cli

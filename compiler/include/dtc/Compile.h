// From a job or a model to a program. Bad input throws InputError.
#pragma once

#include "dtc/Job.h"
#include "dtc/Model.h"
#include "dtc/Program.h"

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace dtc {

enum class DeviceKind : std::uint8_t { Cpu, Cuda };

/// Where in the pipeline a custom pass runs. docs/passes.md says what the IR is like there.
enum class PassPhase : std::uint8_t { Model, Step, Stage };

struct CustomPass {
  PassPhase phase = PassPhase::Model;
  /// One or more passes in MLIR's syntax, such as "ema{decay=0.9},cse".
  std::string pipeline;
};

struct CompileOptions {
  /// A folder that gets the IR after each pass, in numbered files that dtc-opt can replay.
  std::filesystem::path dumpIr;
  /// Gets each warning or remark once, on the calling thread. By default they go to standard error.
  std::function<void(const std::string &)> onWarning;
  /// Where the program is to run. Compiling for CUDA needs no GPU.
  DeviceKind device = DeviceKind::Cpu;
  /// MLIR pass plugins, which stay loaded.
  std::vector<std::filesystem::path> plugins;
  /// Those of one phase run in this order.
  std::vector<CustomPass> passes;
};

/// Reads the headers of the job's data and weights. The program refers to those files by name.
Program compile(const Job &job, const CompileOptions &options = {});

/// The parts of a job that remain when the caller brings the model and the batches.
struct TrainingSettings {
  /// `steps` only sets the length of the schedule. There are no epochs or held-out rows.
  TrainSettings train;
  OptimizerSettings optimizer;
  ParallelSettings parallel;
  StrategySettings strategy;
  /// Glob patterns of parameters that are not trained.
  std::vector<std::string> frozen;
  /// These override the model's own splits, and later rules win.
  std::vector<SplitRule> split;

  /// Reads YAML or JSON that has a job file's keys: `train`, `optimizer`, `parallel`, `strategy`,
  /// and `frozen` and `split` under `model`.
  static TrainingSettings parse(std::string_view text);
};

/// A program for dtc::Trainer. Every rank may compile its own.
Program compile(const Model &model, const TrainingSettings &settings,
                const CompileOptions &options = {});

enum class ProgramPart : std::uint8_t {
  /// Gives the state its first values.
  Startup,
  /// One step.
  Main,
};

/// What one rank runs, as IR after the last pass, with the kernels that it launches.
std::string printIr(const Job &job, ProgramPart part, int rank = 0,
                    const CompileOptions &options = {});

} // namespace dtc

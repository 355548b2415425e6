// Everything about a job that is settled before any pass runs.
#pragma once

#include "compiler/job/Entry.h"
#include "dtc/Compile.h"
#include "passes/Pipeline.h"
#include "runtime/format/Program_generated.h"

#include <memory>

namespace dtc::compiler {

struct PreparedJob {
  Model model;
  PipelineSettings settings;
  /// With its defaults filled in.
  Job job;
  /// Null when the caller feeds its own batches.
  std::unique_ptr<format::RunT> run;
};

/// Gets the reason why a job's data or weights cannot be read.
using Excuse = std::function<void(const std::string &)>;

/// Checks the job, opens its data, builds its model, and fills in its defaults. With an `excuse` it
/// does without the files that no shape depends on, and the result may then not run.
PreparedJob prepare(const Job &job, const Excuse &excuse = nullptr);
/// Does without first weights that cannot be read, and so gives a job that can only resume.
PreparedJob prepareToResume(const Job &job);
PreparedJob prepare(const Model &model, const TrainingSettings &settings);

/// Throws InputError if the job leaves the width of its raw tokens to a default that cannot hold
/// the vocabulary. Only the compiled program knows that size for any model.
void checkTokenWidth(const Job &job, const format::ProgramT &program);

} // namespace dtc::compiler

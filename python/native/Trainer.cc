#include "dtc/Trainer.h"

#include "dtc/Export.h"
#include "python/native/Gil.h"
#include "python/native/Tensors.h"

#include <nanobind/stl/pair.h>

#include <mutex>

namespace fs = std::filesystem;

namespace dtc::python {
namespace {

/// Lets Python's threads use one trainer in turn, while the others run on.
class SharedTrainer {
public:
  SharedTrainer(const Program &program, const TrainerOptions &options)
      : program(program), mutex(program.ranks() > 1 ? mpiMutex : ownMutex) {
    const WithoutGil released;
    const std::scoped_lock lock(mutex);
    trainer = std::make_unique<Trainer>(program, options);
  }
  SharedTrainer(const SharedTrainer &) = delete;
  SharedTrainer &operator=(const SharedTrainer &) = delete;
  ~SharedTrainer() {
    const std::scoped_lock lock(mutex);
    trainer.reset();
  }

  template <typename Work, typename... Arguments>
  auto use(Work work, const Arguments &...arguments) {
    const WithoutGil released;
    const std::scoped_lock lock(mutex);
    return std::invoke(work, *trainer, arguments...);
  }

  /// `call` is Trainer::step or Trainer::evaluate.
  template <typename Call>
  auto feed(Call call, const NamedTensors &batch, bool isSplit) {
    const ExitDelay delay;
    const Feed feed = isSplit ? Feed::Split : Feed::Whole;
    TensorArguments tensors;
    for (const std::string &name : program.inputNames()) {
      if (!batch.contains(name.c_str()))
        continue;
      try {
        tensors.add(name, batch[name.c_str()]);
      } catch (const InputError &refusal) {
        shareRefusal(refusal, call, Batch{{name, TensorView()}}, feed);
      }
    }
    // An empty Batch would stand for no rows, and hide misspelt names.
    if (tensors.views().empty() && nb::len(batch) > 0)
      return use(call, Batch{{"", TensorView()}}, feed);
    return use(call, tensors.views(), feed);
  }

  void setParameter(std::string_view name, const TensorLike &value) {
    const ExitDelay delay;
    std::optional<TensorArgument> tensor;
    try {
      tensor.emplace(value, "the tensor for '" + std::string(name) + "'");
    } catch (const InputError &refusal) {
      shareRefusal(refusal, &Trainer::setParameter, name, TensorView());
    }
    use(&Trainer::setParameter, name, tensor->view());
  }

  const Program program;

private:
  /// The other ranks wait in the call whose tensor this one cannot read. So it joins them with
  /// `arguments` that the trainer refuses too, which raises InputError on all.
  template <typename Work, typename... Arguments>
  [[noreturn]] void shareRefusal(const InputError &refusal, Work work,
                                 const Arguments &...arguments) {
    try {
      use(work, arguments...);
    } catch (const InputError &) { // NOLINT(bugprone-empty-catch): `refusal` says more
    }
    throw refusal;
  }

  /// MPI takes one thread at a time, whatever the trainer.
  inline static std::mutex mpiMutex;
  std::mutex ownMutex;
  std::mutex &mutex;
  std::unique_ptr<Trainer> trainer;
};

class ParameterIterator {
public:
  ParameterIterator(SharedTrainer &owner, std::string_view aoa)
      : owner(owner), stream(owner.use(&Trainer::parameters, aoa)) {}

  std::pair<std::string, Array> next() {
    // The tensor lasts only until the stream moves on.
    const std::unique_lock turn(mutex, std::try_to_lock);
    if (!turn)
      throw nb::value_error("another thread is advancing this iterator");
    owner.use([&](Trainer &) {
      if (!position)
        position = stream.begin();
      else if (*position != TensorStream::end())
        ++*position;
    });
    if (*position == TensorStream::end())
      throw nb::stop_iteration();
    return {(*position)->name, toArray((*position)->value)};
  }

private:
  SharedTrainer &owner;
  TensorStream stream;
  std::optional<TensorStream::Iterator> position;
  std::mutex mutex;
};

/// A method or a property that only passes its arguments on.
template <typename Result, typename... Parameters>
auto inTurn(Result (Trainer::*method)(Parameters...) const) {
  return [method](SharedTrainer &self, Parameters... arguments) {
    if constexpr (std::is_same_v<Result, Tensor>)
      return toArray(self.use(method, arguments...).view());
    else
      return self.use(method, arguments...);
  };
}

void bindResults(nb::module_ &module) {
  nb::class_<StepResult>(module, "StepResult", "Its names are those of metrics.jsonl.")
      .def_ro("loss", &StepResult::loss, "Before the update. It need not be finite.")
      .def_ro("grad_norm", &StepResult::gradientNorm, "Before clipping.")
      .def_ro("learning_rate", &StepResult::learningRate)
      .def_ro("loss_scale", &StepResult::lossScale, "This step's, or 1 without loss scaling.")
      .def_ro("skipped", &StepResult::skipped, "Whether loss scaling found an overflow.")
      .def("__repr__", [](const StepResult &self) {
        return nb::str("<dtc.StepResult loss={:g} grad_norm={:g} learning_rate={:g} "
                       "loss_scale={:g} skipped={}>")
            .format(self.loss, self.gradientNorm, self.learningRate, self.lossScale, self.skipped);
      });
  nb::class_<Evaluation>(module, "Evaluation", "The result of `Trainer.evaluate`.")
      .def_ro("loss", &Evaluation::loss)
      .def_ro("weight", &Evaluation::weight, "What the loss counts for in a mean over batches.")
      .def("__repr__", [](const Evaluation &self) {
        return nb::str("<dtc.Evaluation loss={:g} weight={:g}>").format(self.loss, self.weight);
      });
  nb::class_<Resumed>(module, "Resumed", "The result of `Trainer.resume`.")
      .def_ro("checkpoint", &Resumed::checkpoint, "The one that was read.")
      .def_ro("note", &Resumed::note, "As it was saved.")
      .def("__repr__", [](const Resumed &self) {
        return nb::str("<dtc.Resumed checkpoint={!r} note={!r}>")
            .format(decode(self.checkpoint.native()), self.note);
      });
}

void bindSteps(nb::class_<SharedTrainer> &trainer) {
  trainer
      .def(
          "step",
          [](SharedTrainer &self, const NamedTensors &batch, bool isSplit) {
            return self.feed(&Trainer::step, batch, isSplit);
          },
          "batch"_a, nb::kw_only(), "split"_a = false,
          "Applies the optimizer once.\n\n"
          "`batch` has a tensor for each input, with rows on the first axis. Other entries are "
          "left unread. Every rank passes all the rows or, with `split`, those of its replica.")
      .def(
          "evaluate",
          [](SharedTrainer &self, const NamedTensors &batch, bool isSplit) {
            return self.feed(&Trainer::evaluate, batch, isSplit);
          },
          "batch"_a, nb::kw_only(), "split"_a = false,
          "Computes the loss without dropout, and changes nothing.")
      .def(
          "finish", [](SharedTrainer &self) { self.use(&Trainer::finish); },
          "Call it after the last step. Under LocalSGD it averages the replicas' parameters.")
      .def_prop_ro("steps_taken", inTurn(&Trainer::stepsTaken), "Those before `resume` included.")
      .def_prop_ro("rows_taken", inTurn(&Trainer::rowsTaken), "The rows of all steps so far.")
      .def_prop_ro("rank", inTurn(&Trainer::rank), "This process's place among the ranks, from 0.")
      .def_prop_ro("replica", inTurn(&Trainer::replica), "Its data-parallel replica, from 0.")
      .def_prop_ro("replicas", inTurn(&Trainer::replicas))
      .def_prop_ro("max_split_rows", inTurn(&Trainer::maxSplitRows),
                   "The most rows that one replica takes of a split batch.");
}

void bindState(nb::module_ &module, nb::class_<SharedTrainer> &trainer) {
  nb::class_<ParameterIterator>(module, "_ParameterIterator")
      .def(
          "__iter__", [](ParameterIterator &self) -> auto & { return self; }, nb::rv_policy::none)
      .def("__next__", &ParameterIterator::next);
  trainer
      .def_prop_ro("parameter_names", inTurn(&Trainer::parameterNames),
                   "Frozen parameters and running statistics included.")
      .def("parameter", inTurn(&Trainer::parameter), "name"_a,
           "A copy of the whole tensor in float32, however the ranks share it.")
      .def("set_parameter", &SharedTrainer::setParameter, "name"_a, "value"_a,
           "Takes the whole tensor.")
      .def(
          "parameters",
          [](SharedTrainer &self, std::string_view aoa) {
            return new ParameterIterator(self, aoa);
          },
          nb::kw_only(), "aoa"_a = "", nb::keep_alive<0, 1>(),
          "Yields each parameter's name and a whole copy, after the AOA statements in `aoa`.\n\n"
          "Each is gathered when it is reached, so every rank must go equally far.")
      .def("state", inTurn(&Trainer::state), "parameter"_a, "name"_a,
           "What the optimizer or a pass keeps for a parameter, whole: 'moment1', say.");
}

void warnOf(const std::vector<std::string> &messages) {
  const nb::object category = nb::module_::import_("dtc._errors").attr("DtcWarning");
  for (const std::string &message : messages)
    nb::module_::import_("warnings").attr("warn")(decode(message), category);
}

Resumed resume(SharedTrainer &self, const fs::path &source) {
  Resumed resumed = self.use(&Trainer::resume, source);
  warnOf(resumed.warnings);
  return resumed;
}

void bindCheckpoints(nb::module_ &module, nb::class_<SharedTrainer> &trainer) {
  trainer
      .def(
          "save",
          [](SharedTrainer &self, const fs::path &folder, const std::string &note,
             std::int64_t keep) {
            return self.use(&Trainer::save, folder, SaveOptions{.note = note, .keep = keep});
          },
          "folder"_a, nb::kw_only(), "note"_a = "", "keep"_a = 0,
          "Writes `folder`/checkpoints/step-N as `dtc train` does, and returns that path.\n\n"
          "`resume` gives `note` back. The newest `keep` checkpoints stay, or with 0 all do.")
      .def("resume", resume, "source"_a,
           "Takes all state from a checkpoint of any layout, or from a folder's newest whole one.");
  module.def(
      "export",
      [](const fs::path &source, const fs::path &destination, const TypeLike &type,
         const std::optional<std::string> &state, const std::optional<fs::path> &aoa, bool force) {
        const ExportOptions options = {.source = source,
                                       .destination = destination,
                                       .type = toDType(type),
                                       .state = state.value_or(""),
                                       .aoa = aoa.value_or(fs::path()),
                                       .force = force};
        const ExportResult result = [&] {
          const WithoutGil released;
          return exportModel(options);
        }();
        warnOf(result.warnings);
        return result.weights;
      },
      "source"_a, "to"_a, nb::kw_only(), "dtype"_a = "float32", "state"_a = nb::none(),
      "aoa"_a = nb::none(), "force"_a = false,
      "Does what `dtc export` does, and returns the path of model.safetensors.\n\n"
      "`source` is a checkpoint, or a folder whose newest one is meant. One process calls it.");
}

} // namespace

void bindTrainer(nb::module_ &module) {
  module.def("is_cuda_available", isCudaAvailable,
             "Whether this process has a GPU, and the libraries that a program for CUDA needs.");
  module.def("launched_ranks", launchedRanks,
             "How many processes mpiexec or srun has started, or 1 without them.");
  bindResults(module);

  nb::class_<SharedTrainer> trainer(
      module, "Trainer",
      "One rank's part in training. Threads that share one take turns.\n\n"
      "For a program of several ranks, start as many processes with mpiexec. All make the same "
      "calls in the same order, and get the same results. Bad input on any rank raises "
      "`InputError` on all, and changes nothing.");
  trainer
      .def(
          "__init__",
          [](SharedTrainer *self, const Program &program, int threads, bool usesGraphs,
             double seconds) {
            new (self) SharedTrainer(program, {.threads = threads,
                                               .cudaGraphs = usesGraphs,
                                               .timeout = std::chrono::duration<double>(seconds)});
          },
          "program"_a, nb::kw_only(), "threads"_a = 0, "cuda_graphs"_a = false,
          "timeout"_a = TrainerOptions().timeout.count(),
          "Loads the program's weights, and draws the other parameters from its seed.\n\n"
          "With 0 `threads` the machine's ranks share its cores. `timeout` is the seconds that a "
          "call may wait for another rank.")
      .def("__repr__", [](SharedTrainer &self) {
        return nb::str("<dtc.Trainer rank={} ranks={} steps_taken={}>")
            .format(self.use(&Trainer::rank), self.program.ranks(), self.use(&Trainer::stepsTaken));
      });
  bindSteps(trainer);
  bindState(module, trainer);
  bindCheckpoints(module, trainer);
}

} // namespace dtc::python

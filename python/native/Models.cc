// Finished models, and the library's.
#include "dtc/Models.h"

#include "python/native/Gil.h"
#include "python/native/Tensors.h"

namespace fs = std::filesystem;

namespace dtc::python {
namespace {

void bindModel(nb::module_ &module) {
  nb::class_<Declaration>(module, "Declaration", "An input or a parameter of a model.")
      .def_ro("name", &Declaration::name)
      .def_prop_ro("dtype", [](const Declaration &self) { return toNumPy(self.type); })
      .def_prop_ro("shape", [](const Declaration &self) { return toTuple(self.shape); })
      .def("__repr__", [](const Declaration &self) {
        return nb::str("<dtc.Declaration {!r}: {}{}>")
            .format(self.name, toString(self.type), toString(self.shape));
      });

  nb::class_<Model>(module, "Model",
                    "A function from one micro-batch to its mean loss, written for one device. It "
                    "never changes.")
      .def_static("parse", &Model::parse, "text"_a, "name"_a = "model.mlir",
                  "Reads the train dialect. `name` stands for the file in error messages.")
      .def_static("load", &Model::load, "file"_a, "Reads a .mlir file.")
      .def("text", &Model::text, "The train dialect, without the values that `with_weights` gives.")
      .def("save", &Model::save, "file"_a, "Writes `text()`, for a job's `model.ir`.")
      .def_prop_ro("inputs", &Model::inputs, nb::rv_policy::copy)
      .def_prop_ro("parameters", &Model::parameters, nb::rv_policy::copy, "Frozen ones included.")
      .def(
          "with_weights",
          [](const Model &self, const fs::path &source, const std::optional<fs::path> &aoa) {
            return self.withWeights(source, aoa.value_or(fs::path()));
          },
          "source"_a, nb::kw_only(), "aoa"_a = nb::none(),
          "This model, starting from the tensors in a safetensors file, an index of shards, or a "
          "folder with either.\n\n"
          "Each `Trainer` reads them. `aoa` is a file of AOA statements to apply to them first.")
      .def(
          "with_weights",
          [](const Model &self, const NamedTensors &given) {
            TensorArguments tensors;
            for (const nb::handle name : given.keys())
              tensors.add(nb::str(name).c_str(), given[name]);
            return self.withWeights(tensors.views());
          },
          "source"_a, "This model, starting from a copy of these tensors: one for each parameter.")
      .def("__repr__", [](const Model &self) {
        nb::list inputs;
        for (const Declaration &input : self.inputs())
          inputs.append(input.name);
        return nb::str("<dtc.Model inputs={} parameters={}>")
            .format(inputs, self.parameters().size());
      });
}

Model makeMlp(const Shape &sizes, std::string_view activation, const std::vector<bool> &bias,
              std::string_view loss) {
  return models::mlp(
      {.sizes = sizes,
       .activation = choose<Activation>("activation", activation,
                                        {{"tanh", Activation::Tanh},
                                         {"relu", Activation::Relu},
                                         {"gelu", Activation::Gelu},
                                         {"none", Activation::None}}),
       .bias = bias,
       .loss = choose<Loss>(
           "loss", loss,
           {{"cross_entropy", Loss::CrossEntropy}, {"mse", Loss::Mse}, {"mean", Loss::Mean}})});
}

} // namespace

void bindModels(nb::module_ &module) {
  bindModel(module);
  module.def("_mlp", makeMlp, "sizes"_a, "activation"_a, "bias"_a, "loss"_a);
  module.def("_from_config", models::fromConfig, "config"_a, "sequence_length"_a,
             nb::call_guard<WithoutGil>());
  module.def("_from_pretrained", models::fromPretrained, "folder_or_name"_a, "sequence_length"_a,
             "overrides"_a, nb::call_guard<WithoutGil>());
}

} // namespace dtc::python

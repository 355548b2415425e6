#include "python/native/Bindings.h"
#include "python/native/Gil.h"

namespace dtc::python {
namespace {

/// `errors` is the module that has the Python classes.
void translate(const std::exception_ptr &thrown, void *errors) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error &error) {
    const char *kind = dynamic_cast<const InputError *>(&error) != nullptr ? "InputError" : "Error";
    const nb::object type = nb::handle(static_cast<PyObject *>(errors)).attr(kind);
    PyErr_SetObject(type.ptr(), decode(error.what()).ptr());
  }
}

void bind(nb::module_ &module) {
  // A daemon thread or a traceback may hold objects to the end, through no fault of the user's.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate, nb::module_::import_("dtc._errors").release().ptr());
  ExitDelay::install();

  module.def("_version", [] { return DTC_VERSION; });
  bindModels(module);
  bindBuilder(module);
  bindOps(module);
  bindCompile(module);
  bindTrainer(module);
}

} // namespace
} // namespace dtc::python

NB_MODULE(_native, module) { dtc::python::bind(module); }

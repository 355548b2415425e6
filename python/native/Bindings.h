// What the files of the module dtc._native share. Its names that start with "_" are private.
#pragma once

#include "dtc/Error.h"

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

namespace dtc::python {

namespace nb = nanobind;
using nb::literals::operator""_a;

void bindModels(nb::module_ &module);
void bindBuilder(nb::module_ &module);
void bindOps(nb::module_ &module);
void bindCompile(nb::module_ &module);
void bindTrainer(nb::module_ &module);

inline bool isAnything(PyObject *) { return true; }

/// Declares an object that the stub gives the type `annotation`, and that its receiver checks.
#define DTC_ANNOTATED_OBJECT(Class, annotation)                                                    \
  class Class : public nb::object { /* NOLINT(bugprone-macro-parentheses) */                       \
    NB_OBJECT_DEFAULT(Class, object, annotation, isAnything)                                       \
  }

/// A function of dtc/_convert.py.
inline nb::object converter(const char *name) {
  return nb::module_::import_("dtc._convert").attr(name);
}

/// dtc's messages quote file names, which need not be UTF-8.
inline nb::str decode(std::string_view text) {
  return nb::str(nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "replace"));
}

/// The value that `name` stands for. `what` is the argument, for the error message.
template <typename Value>
Value choose(std::string_view what, std::string_view name,
             std::initializer_list<std::pair<std::string_view, Value>> choices) {
  std::string names;
  for (const auto &[candidate, value] : choices) {
    if (candidate == name)
      return value;
    names.append(names.empty() ? "" : ", ").append(candidate);
  }
  throw InputError(std::string(what) + ": '" + std::string(name) + "' is not one of " + names);
}

} // namespace dtc::python

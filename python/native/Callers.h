// The builder takes each op's caller, for errors at any later stage. Here that is a line of Python.
#pragma once

#include "dtc/Model.h"
#include "python/native/Bindings.h"

#include <tuple>

namespace dtc::python {

/// The Python expression that is being evaluated.
inline Caller pythonCaller() {
  PyFrameObject *frame = PyEval_GetFrame();
  if (frame == nullptr)
    return {"<python>", 0, 0};
  PyCodeObject *code = PyFrame_GetCode(frame);
  Py_DECREF(code); // The frame keeps it, and its file's name, until the call returns.
  int line = 0;
  int column = 0;
  int unused = 0;
  PyCode_Addr2Location(code, PyFrame_GetLasti(frame), &line, &column, &unused, &unused);
  std::string_view file = "<python>";
  nb::try_cast(nb::handle(code->co_filename), file);
  return {file, static_cast<unsigned>(std::max(line, 0)), static_cast<unsigned>(column + 1)};
}

/// A function whose last parameter is a Caller, as one that takes just the others.
template <typename Result, typename... Parameters, typename Function>
auto withoutCaller(Function function) {
  using All = std::tuple<Parameters...>;
  return [function]<std::size_t... Index>(std::index_sequence<Index...>) {
    return [function](std::tuple_element_t<Index, All>... arguments) -> Result {
      return std::invoke(function, arguments..., pythonCaller());
    };
  }(std::make_index_sequence<sizeof...(Parameters) - 1>());
}

template <typename Result, typename... Parameters>
auto located(Result (*function)(Parameters...)) {
  return withoutCaller<Result, Parameters...>(function);
}

template <typename Result, typename Class, typename... Parameters>
auto located(Result (Class::*method)(Parameters...)) {
  return withoutCaller<Result, Class &, Parameters...>(method);
}

template <typename Result, typename Class, typename... Parameters>
auto located(Result (Class::*method)(Parameters...) const) {
  return withoutCaller<Result, const Class &, Parameters...>(method);
}

using ValueOrNumber = std::variant<Value, double>;

inline Operand toOperand(const ValueOrNumber &operand) {
  return std::visit([](const auto &given) { return Operand(given, pythonCaller()); }, operand);
}

} // namespace dtc::python

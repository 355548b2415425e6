#pragma once

#include <stdexcept>

namespace dtc {

/// A failure while running. Every exception that dtc throws on purpose is an Error.
class Error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// Bad input: a job, model, weights file, data file or argument. The message names the culprit.
class InputError : public Error {
public:
  using Error::Error;
};

} // namespace dtc

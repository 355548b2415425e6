#pragma once

#include "test/cuda/standins/core/Memory.h"
#include "test/cuda/standins/ptx/Lexer.h"
#include "test/cuda/standins/ptx/Program.h"

namespace dtc::standin::ptx {

/// The newest PTX that may be loaded: 90 is version 9.0, or sm_90.
struct Driver {
  int version = 0;
  int architecture = 0;
};

/// Decodes every kernel, and puts the module's tables in `memory`. Throws LoadError.
std::shared_ptr<const Module> parse(std::string_view text, Driver driver, Memory &memory);

} // namespace dtc::standin::ptx

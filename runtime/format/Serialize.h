// A program as bytes, for a file or for another rank.
#pragma once

#include "dtc/Program.h"

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace dtc::format {

std::vector<std::byte> serialize(const dtc::Program &program);

/// Whether the bytes start as those of a program do, of any version.
bool startsAsProgram(std::span<const std::byte> bytes);

/// Throws InputError, naming `origin`, if the bytes are damaged or from another version.
dtc::Program deserialize(std::span<const std::byte> bytes, const std::string &origin);

} // namespace dtc::format

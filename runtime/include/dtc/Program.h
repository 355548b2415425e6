#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

namespace dtc {

namespace format {
struct ProgramT;
} // namespace format

/// A compiled job. It holds native code, so trust a program file as you would an executable.
/// Copies are cheap and share their contents.
class Program {
public:
  /// Throws InputError if the file is damaged, or was compiled by another version of dtc.
  static Program load(const std::filesystem::path &file);
  /// Replaces an earlier program, but throws InputError rather than overwrite any other file.
  void save(const std::filesystem::path &file) const;

  /// How many processes must run it together.
  int ranks() const;
  /// The most that any rank allocates for state, activations and buffers.
  std::uint64_t plannedBytes() const;

  /// For dtc's own use: the schema is private and changes between releases.
  explicit Program(std::shared_ptr<const format::ProgramT> contents);
  const format::ProgramT &contents() const { return *shared; }

private:
  std::shared_ptr<const format::ProgramT> shared;
};

} // namespace dtc

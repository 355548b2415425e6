// The input is a PROGRAM, or its FlatBuffer, which gets the right header. Its code never runs.
#include "runtime/executor/Validate.h"
#include "runtime/format/Serialize.h"
#include "runtime/format/Stages.h"
#include "runtime/format/Version.h"
#include "test/fuzz/Fuzzer.h"

#include <xxhash.h>

#include <optional>

namespace dtc::test {
namespace {

/// The header is the same in all releases.
std::string withHeader(std::string_view payload) {
  constexpr std::size_t kVersionBytes = 48;
  std::string covered = format::programVersion();
  covered.resize(kVersionBytes);
  covered += payload;
  return "DTCPROG\n" + bytesOf(XXH3_64bits(covered.data(), covered.size())) + covered;
}

} // namespace

void fuzz(std::string_view input) {
  const std::string contents =
      input.starts_with("DTCPROG") ? std::string(input) : withHeader(input);
  // With no byte to spare, so that ASan sees any read past the end.
  const auto text = std::as_bytes(std::span(contents));
  const std::vector<std::byte> bytes(text.begin(), text.end());
  std::optional<Program> program;
  if (!accepts("job.dtc", [&] { program = format::deserialize(bytes, "job.dtc"); }))
    return;
  // dtc-run starts the ranks first, and they validate.
  require(program->ranks() > 0, "a program has ranks");
  if (!accepts("program", [&] { runtime::validate(program->contents()); }))
    return;
  for (const int rank : {0, program->ranks() - 1})
    require(format::stageOf(program->contents(), rank).arena_bytes <= program->plannedBytes(),
            "each rank has a stage that fits the plan");
}

} // namespace dtc::test

#include "runtime/format/Serialize.h"

#include "dtc/Error.h"
#include "runtime/format/Program_generated.h"
#include "runtime/format/Sizes.h"
#include "runtime/format/Stages.h"
#include "runtime/format/Version.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>

namespace dtc::format {
namespace {

constexpr std::array<char, 8> kMagic = {'D', 'T', 'C', 'P', 'R', 'O', 'G', '\n'};
/// FlatBuffers holds 2 GiB. Bulk data gets three quarters of that, and the commands the rest.
constexpr std::size_t kMaxBulkBytes = std::size_t{1536} << 20;

/// Precedes the FlatBuffer. It is the same in all releases, so that any of them can tell which one
/// wrote a file without knowing its schema.
struct Header {
  std::array<char, 8> magic = kMagic;
  /// Of everything after this field.
  std::uint64_t checksum = 0;
  std::array<char, 48> version = {};
};

std::uint64_t checksumOf(std::span<const std::byte> file) {
  const auto covered = file.subspan(offsetof(Header, version));
  return XXH3_64bits(covered.data(), covered.size());
}

std::size_t bulkBytes(const ProgramT &program) {
  std::size_t bytes = 0;
  for (const auto &stage : program.stages) {
    if (stage->code)
      bytes += stage->code->image.size() + stage->code->ptx.size();
    for (const auto &constant : stage->constants)
      bytes += constant->bytes.size();
  }
  if (program.run)
    for (const auto &attachment : program.run->attachments)
      bytes += attachment->bytes.size();
  return bytes;
}

/// FlatBuffers' verifier checks the alignment of a vector's length, but not that of 8-byte
/// elements.
bool areAligned(const auto *...vectors) {
  return ((vectors == nullptr || vectors->size() == 0 ||
           reinterpret_cast<std::uintptr_t>(vectors->Data()) % sizeof(std::int64_t) == 0) &&
          ...);
}

template <typename Table>
bool holdAlignedVectors(const flatbuffers::Vector<flatbuffers::Offset<Table>> *tables);

bool holdsAlignedVectors(const Launch &launch) { return areAligned(launch.arguments()); }

bool holdsAlignedVectors(const Command &command) {
  if (const auto *sweep = command.operation_as_Sweep())
    return holdAlignedVectors(sweep->launches());
  if (const auto *matmul = command.operation_as_Matmul())
    return areAligned(matmul->batch());
  if (const auto *loop = command.operation_as_Loop())
    return holdAlignedVectors(loop->body());
  if (const auto *branch = command.operation_as_Branch())
    return holdAlignedVectors(branch->if_set()) && holdAlignedVectors(branch->otherwise());
  if (const auto *collective = command.operation_as_Collective())
    return areAligned(collective->segments());
  if (const auto *exchange = command.operation_as_Exchange())
    return areAligned(exchange->transfers());
  return true;
}

bool holdsAlignedVectors(const State &state) {
  return areAligned(state.shape(), state.whole_shape(), state.cuts());
}

bool holdsAlignedVectors(const Input &input) {
  return areAligned(input.row_shape(), input.slot_offsets(), input.bounds());
}

bool holdsAlignedVectors(const Stage &stage) {
  const auto entries = {stage.startup(), stage.step(), stage.eval(), stage.refresh(),
                        stage.finish()};
  return holdAlignedVectors(stage.states()) && holdAlignedVectors(stage.inputs()) &&
         std::ranges::all_of(entries, [](const EntryPoint *entry) {
           return entry == nullptr || holdAlignedVectors(entry->commands());
         });
}

template <typename Table>
bool holdAlignedVectors(const flatbuffers::Vector<flatbuffers::Offset<Table>> *tables) {
  return tables == nullptr || std::all_of(tables->begin(), tables->end(), [](const Table *table) {
           return holdsAlignedVectors(*table);
         });
}

} // namespace

std::vector<std::byte> serialize(const dtc::Program &program) {
  const ProgramT &contents = program.contents();
  if (bulkBytes(contents) > kMaxBulkBytes)
    throw InputError("the program's constants and attached files exceed 1.5 GiB; make large "
                     "constants frozen parameters");
  flatbuffers::FlatBufferBuilder builder;
  FinishProgramBuffer(builder, Program::Pack(builder, &contents));

  Header header;
  contents.version.copy(header.version.data(), header.version.size());
  std::vector<std::byte> bytes(sizeof header + builder.GetSize());
  std::memcpy(bytes.data(), &header, sizeof header);
  std::memcpy(bytes.data() + sizeof header, builder.GetBufferPointer(), builder.GetSize());
  header.checksum = checksumOf(bytes);
  std::memcpy(bytes.data(), &header, sizeof header);
  return bytes;
}

bool startsAsProgram(std::span<const std::byte> bytes) {
  return bytes.size() >= kMagic.size() &&
         std::memcmp(bytes.data(), kMagic.data(), kMagic.size()) == 0;
}

dtc::Program deserialize(std::span<const std::byte> bytes, const std::string &origin) {
  Header header{.magic = {}};
  if (bytes.size() >= sizeof header)
    std::memcpy(&header, bytes.data(), sizeof header);
  if (header.magic != kMagic)
    throw InputError(origin + ": not a dtc program; `dtc compile JOB -o PROGRAM` makes one");
  if (header.checksum != checksumOf(bytes))
    throw InputError(origin + ": the program is damaged (wrong checksum); recompile it");

  const std::string version(header.version.begin(), std::ranges::find(header.version, '\0'));
  if (version != programVersion())
    throw InputError(origin + ": compiled by dtc " + version + ", but this is dtc " +
                     programVersion() + "; recompile it");

  const auto payload = bytes.subspan(sizeof header);
  const auto *data = reinterpret_cast<const std::uint8_t *>(payload.data());
  const auto isWellFormed = [&] {
    flatbuffers::Verifier::Options options;
    // More would mean tables with several parents, which unpack to an exponential size.
    options.max_tables = payload.size() / sizeof(flatbuffers::soffset_t);
    // Each level is a command and its operation.
    options.max_depth += 2 * kMaxNesting;
    flatbuffers::Verifier verifier(data, payload.size(), options);
    return VerifyProgramBuffer(verifier) && holdAlignedVectors(GetProgram(data)->stages());
  };
  if (payload.size() >= FLATBUFFERS_MAX_BUFFER_SIZE || !isWellFormed())
    throw InputError(origin + ": the program is damaged (malformed contents); recompile it");
  std::shared_ptr<const ProgramT> contents = UnPackProgram(data);
  // The rest is validated by the ranks, but they are started by this count.
  if (!hasSoundMesh(*contents))
    throw InputError(origin + ": the program is damaged (impossible mesh); recompile it");
  return dtc::Program(std::move(contents));
}

} // namespace dtc::format

#include "dtc/Program.h"

#include "dtc/Error.h"
#include "runtime/format/Serialize.h"
#include "runtime/format/Stages.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <system_error>
#include <utility>

namespace dtc {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t kMaxFileBytes = std::uintmax_t{2} << 30;

struct CloseFile {
  void operator()(std::FILE *file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

std::error_code lastError() { return {errno, std::generic_category()}; }

std::error_code writeDurably(const fs::path &path, std::span<const std::byte> bytes) {
  const File file(std::fopen(path.c_str(), "wb"));
  if (!file || std::fwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size() ||
      std::fflush(file.get()) != 0 || fsync(fileno(file.get())) != 0)
    return lastError();
  return {};
}

/// Whether a file exists that holds anything but a program.
bool holdsSomethingElse(const fs::path &path) {
  const File file(std::fopen(path.c_str(), "rb"));
  std::array<std::byte, 64> start{};
  const std::size_t size = file ? std::fread(start.data(), 1, start.size(), file.get()) : 0;
  return size > 0 && !format::startsAsProgram(std::span(start).first(size));
}

} // namespace

Program::Program(std::shared_ptr<const format::ProgramT> contents,
                 std::shared_ptr<const TensorViews> weights)
    : shared(std::move(contents)), weights(std::move(weights)) {}

int Program::ranks() const { return format::rankCount(shared->mesh); }

std::uint64_t Program::plannedBytes() const { return format::largestArenaBytes(*shared); }

std::vector<std::string> Program::inputNames() const {
  std::vector<std::string> names;
  for (const format::InputT *input : format::inputsOf(*shared))
    names.push_back(input->name);
  return names;
}

Program Program::load(const fs::path &file) {
  const auto cannotRead = [&](const std::string &cause) {
    return InputError(file.string() + ": cannot read the program: " + cause);
  };
  std::error_code error;
  const std::uintmax_t size = fs::file_size(file, error);
  if (error)
    throw cannotRead(error.message());
  if (size > kMaxFileBytes)
    throw cannotRead("no program is larger than 2 GiB");
  const File stream(std::fopen(file.c_str(), "rb"));
  if (!stream)
    throw cannotRead(lastError().message());
  std::vector<std::byte> bytes(size);
  bytes.resize(std::fread(bytes.data(), 1, bytes.size(), stream.get()));
  if (std::ferror(stream.get()) != 0)
    throw cannotRead(lastError().message());
  return format::deserialize(bytes, file.string());
}

void Program::save(const fs::path &file) const {
  if (weights)
    throw InputError(file.string() + ": cannot write the program: its weights are in memory; give "
                                     "them to the model as a file");
  // The rename below would replace a device or a pipe rather than write to it.
  std::error_code ignored;
  if (fs::exists(file, ignored) && !fs::is_regular_file(file, ignored))
    throw InputError(file.string() + ": cannot write the program: not a regular file");
  if (holdsSomethingElse(file))
    throw InputError(file.string() + ": exists and is not a dtc program, so it is left alone");

  const fs::path partial = file.string() + ".partial-" + std::to_string(getpid());
  std::error_code error = writeDurably(partial, format::serialize(*this));
  if (!error)
    fs::rename(partial, file, error);
  if (!error)
    return;
  fs::remove(partial, ignored);
  const std::string message = file.string() + ": cannot write the program: " + error.message();
  if (error == std::errc::no_such_file_or_directory || error == std::errc::not_a_directory)
    throw InputError(message);
  throw Error(message);
}

} // namespace dtc

#include "runtime/io/File.h"

#include "dtc/Error.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <format>
#include <system_error>

namespace dtc::runtime {

std::string describeErrno() { return std::generic_category().message(errno); }

void throwSystemError(const std::filesystem::path &path, std::string_view action) {
  const std::string cause = describeErrno();
  throw Error(std::format("{}: cannot {}: {}", path.string(), action, cause));
}

Descriptor::~Descriptor() {
  if (number >= 0)
    ::close(number);
}

void writeAll(const Descriptor &file, std::span<const std::byte> bytes,
              const std::filesystem::path &path) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(file.get(), bytes.data(), bytes.size());
    if (written >= 0)
      bytes = bytes.subspan(static_cast<std::size_t>(written));
    else if (errno != EINTR)
      throwSystemError(path, "write");
  }
}

bool isPresent(const std::filesystem::path &path) {
  std::error_code ignored;
  return std::filesystem::exists(std::filesystem::symlink_status(path, ignored));
}

void createFolder(const std::filesystem::path &folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (!error)
    return;
  const std::string message =
      std::format("{}: cannot create the folder: {}", folder.string(), error.message());
  // Anything but a failing disk is the fault of the path.
  if (error == std::errc::no_space_on_device || error == std::errc::io_error)
    throw Error(message);
  throw InputError(message);
}

void syncFolder(const std::filesystem::path &folder) {
  const Descriptor handle(
      ::open(folder.empty() ? "." : folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  // Some network file systems cannot sync a folder, and say so with EINVAL.
  if (!handle || (::fsync(handle.get()) != 0 && errno != EINVAL))
    throwSystemError(folder, "sync");
}

std::filesystem::path temporaryNameFor(const std::filesystem::path &path) {
  return path.parent_path() / std::format(".{}.{}.partial", path.filename().string(), ::getpid());
}

bool isTemporaryName(const std::filesystem::path &path) {
  return path.filename().string().starts_with('.') && path.extension() == ".partial";
}

void renamePath(const std::filesystem::path &from, const std::filesystem::path &to) {
  if (::rename(from.c_str(), to.c_str()) != 0)
    throwSystemError(to, "create");
}

AtomicFile::AtomicFile(std::filesystem::path destination)
    : path(std::move(destination)), temporary(temporaryNameFor(path)),
      file(::open(temporary.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666)) {
  if (!file)
    throwSystemError(path, "create");
}

AtomicFile::~AtomicFile() {
  if (file)
    ::unlink(temporary.c_str());
}

void AtomicFile::write(std::span<const std::byte> bytes) { writeAll(file, bytes, path); }

void AtomicFile::commit() {
  if (::fsync(file.get()) != 0 || ::rename(temporary.c_str(), path.c_str()) != 0)
    throwSystemError(path, "write");
  file = Descriptor();
  syncFolder(path.parent_path());
}

void writeFileAtomically(const std::filesystem::path &path, std::string_view contents) {
  AtomicFile file(path);
  file.write(std::as_bytes(std::span(contents)));
  file.commit();
}

bool isPlainFileName(std::string_view name) {
  return !name.empty() && name != "." && name != ".." && name.find('/') == std::string_view::npos &&
         name.find('\0') == std::string_view::npos;
}

} // namespace dtc::runtime

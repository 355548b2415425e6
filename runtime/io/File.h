// Writing files. Every failure, a full disk included, is an Error that names the file.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace dtc::runtime {

std::string describeErrno();
/// Throws Error: "PATH: cannot ACTION: what errno says".
[[noreturn]] void throwSystemError(const std::filesystem::path &path, std::string_view action);

/// Owns a file descriptor, or a negative number.
class Descriptor {
public:
  explicit Descriptor(int number = -1) : number(number) {}
  Descriptor(Descriptor &&other) noexcept : number(std::exchange(other.number, -1)) {}
  Descriptor &operator=(Descriptor &&other) noexcept {
    std::swap(number, other.number);
    return *this;
  }
  ~Descriptor();

  int get() const { return number; }
  explicit operator bool() const { return number >= 0; }

private:
  int number;
};

/// `path` is for the error message.
void writeAll(const Descriptor &file, std::span<const std::byte> bytes,
              const std::filesystem::path &path);

/// Whether anything has this name, if only a link that leads nowhere.
bool isPresent(const std::filesystem::path &path);

/// Creates it and its parents, where they are missing.
void createFolder(const std::filesystem::path &folder);
/// Makes a folder's entries survive a power cut.
void syncFolder(const std::filesystem::path &folder);

/// A hidden name beside `path`, under which this process builds it.
std::filesystem::path temporaryNameFor(const std::filesystem::path &path);
bool isTemporaryName(const std::filesystem::path &path);
void renamePath(const std::filesystem::path &from, const std::filesystem::path &to);

/// A file that is whole and on disk after commit(), and leaves no trace without it.
class AtomicFile {
public:
  explicit AtomicFile(std::filesystem::path destination);
  AtomicFile(const AtomicFile &) = delete;
  AtomicFile &operator=(const AtomicFile &) = delete;
  ~AtomicFile();

  void write(std::span<const std::byte> bytes);
  /// Replaces any file of that name.
  void commit();

private:
  std::filesystem::path path;
  std::filesystem::path temporary;
  Descriptor file;
};

void writeFileAtomically(const std::filesystem::path &path, std::string_view contents);

/// Whether `name`, joined to a folder, stays directly inside it.
bool isPlainFileName(std::string_view name);

} // namespace dtc::runtime

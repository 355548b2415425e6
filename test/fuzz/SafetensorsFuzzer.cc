// The input is a safetensors file, or a line of JSON and the data, which get the header's length.
#include "runtime/io/LazyTensor.h"
#include "runtime/io/Safetensors.h"
#include "test/fuzz/Fuzzer.h"

#include <algorithm>

namespace dtc::test {

using namespace runtime;

void fuzz(std::string_view input) {
  std::string contents(input);
  if (input.starts_with('{'))
    contents.insert(0, bytesOf<std::uint64_t>(input.find('\n') + 1));
  const std::filesystem::path path = writeScratch("w.safetensors", contents);
  std::optional<SafetensorsFile> file;
  if (!accepts("w.safetensors", [&] { file.emplace(path); }))
    return;

  for (const std::string &name : file->names()) {
    const TensorView *view = file->find(name);
    if (view == nullptr)
      continue;
    std::string read;
    stream(mapped(*view, file->file()), [&](std::span<std::byte> chunk) {
      read.append(reinterpret_cast<const char *>(chunk.data()), chunk.size());
    });
    const std::size_t offset = view->bytes.data() - file->file().bytes().data();
    require(read == contents.substr(offset, byteSize(view->type, view->shape)),
            "a tensor is its bytes in the file");
  }
}

} // namespace dtc::test

// The input is a .npy, llm.c or raw token file. A line with a dictionary and the data stand for a
// .npy file with the right length in its header.
#include "runtime/io/TokenFile.h"
#include "test/fuzz/Fuzzer.h"

namespace dtc::test {

using namespace runtime;

void fuzz(std::string_view input) {
  std::string contents(input);
  if (input.starts_with('{'))
    contents.insert(0, "\x93NUMPY" + bytesOf<std::uint16_t>(1) +
                           bytesOf(static_cast<std::uint16_t>(input.find('\n') + 1)));
  const MappedFile file(writeScratch("tokens.bin", contents));
  Tokens tokens;
  if (!accepts("tokens.bin", [&] { tokens = findTokens(file, DType::UInt16); }))
    return;
  require(tokens.bytes.size() <= contents.size() &&
              tokens.bytes.data() == file.bytes().last(tokens.bytes.size()).data(),
          "the tokens end the file");
  require(!isFloat(tokens.type) && tokens.bytes.size() % byteWidth(tokens.type) == 0,
          "the tokens are whole integers");
  require(tokens.isRaw == (tokens.bytes.size() == contents.size()),
          "only a raw file has no header");
}

} // namespace dtc::test

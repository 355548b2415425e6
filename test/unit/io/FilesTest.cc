#include "runtime/io/Convert.h"
#include "runtime/io/Glob.h"
#include "runtime/io/TensorListing.h"
#include "runtime/io/TokenFile.h"
#include "test/unit/io/Scratch.h"

#include <fcntl.h>

#include <cmath>

using namespace dtc;
using namespace dtc::runtime;
using namespace dtc::test;
namespace fs = std::filesystem;

namespace {

template <typename To, typename From>
std::vector<To> converted(DType from, const std::vector<From> &values, DType to) {
  std::vector<To> result(values.size());
  convert(from, std::as_bytes(std::span(values)), to, std::as_writable_bytes(std::span(result)));
  return result;
}

std::string safetensors(const std::string &header, std::size_t payloadBytes) {
  return bytesOf<std::uint64_t>({header.size()}) + header + std::string(payloadBytes, '\0');
}

std::string npy(const std::string &type, const std::string &shape, const std::string &payload) {
  const std::string header =
      "{'descr': '" + type + "', 'fortran_order': False, 'shape': " + shape + ", }  \n";
  return std::string("\x93NUMPY\x01\x00", 8) +
         bytesOf<std::uint16_t>({static_cast<std::uint16_t>(header.size())}) + header + payload;
}

std::string llmc(int magic, int version, int count, const std::string &payload) {
  std::vector<std::int32_t> header = {magic, version, count};
  header.resize(256);
  return bytesOf(header) + payload;
}

} // namespace

TEST_CASE("16-bit floats convert exactly, and round to nearest even") {
  using Bits = std::vector<std::uint16_t>;
  CHECK(converted<float>(DType::Float16, Bits{0x3c00, 0xc100, 0x0001, 0x7bff, 0xfc00},
                         DType::Float32) == std::vector<float>{1, -2.5, 0x1p-24, 65504, -INFINITY});
  const std::vector<float> halfway = {1 + 0x1p-11F, 1 + 0x3p-11F, 0x1p-25F, 0x3p-25F, 65519};
  CHECK(converted<std::uint16_t>(DType::Float32, halfway, DType::Float16) ==
        Bits{0x3c00, 0x3c02, 0, 2, 0x7bff});
  CHECK(converted<std::uint16_t, float>(DType::Float32, {1 + 0x1p-8F, 1 + 0x3p-8F},
                                        DType::BFloat16) == Bits{0x3f80, 0x3f82});

  for (const DType type : {DType::Float16, DType::BFloat16}) {
    Bits numbers;
    for (unsigned bits = 0; bits <= 0xffff; ++bits)
      if ((bits & 0x7fff) <= (type == DType::Float16 ? 0x7c00U : 0x7f80U))
        numbers.push_back(bits);
    const auto wide = converted<float>(type, numbers, DType::Float32);
    CHECK((converted<std::uint16_t>(DType::Float32, wide, type) == numbers));
  }
}

TEST_CASE("conversion refuses what does not fit") {
  CHECK(converted<std::int64_t, std::int8_t>(DType::Int8, {-100}, DType::Int64).front() == -100);
  CHECK_REFUSED((converted<std::int64_t, std::uint64_t>(DType::UInt64, {1ULL << 63}, DType::Int64)),
                "9223372036854775808");
  CHECK_REFUSED((converted<float, double>(DType::Float64, {1e300}, DType::Float32)), "1e+300");
  CHECK_REFUSED((converted<std::uint16_t, float>(DType::Float32, {65520}, DType::Float16)),
                "65520");
  CHECK_REFUSED((converted<std::int64_t, float>(DType::Float32, {1}, DType::Int64)), "float32");
}

TEST_CASE("safetensors files round-trip, and no shortened one is accepted") {
  const Scratch scratch;
  const fs::path path = scratch.writeTensors(
      "a.safetensors",
      {{"step", DType::Int64, {}}, {"none", DType::Float32, {0, 3}}, {"w", DType::Float32, {1, 2}}},
      bytesOf<std::int64_t>({7}) + bytesOf<float>({1.5, -2}));
  const SafetensorsFile file(path);
  CHECK(file.names() == std::vector<std::string>{"none", "step", "w"});
  CHECK(file.tensor("w").shape == Shape{1, 2});
  file.file().evict(file.file().bytes());
  CHECK(elementsOf<float>(file.tensor("w").bytes) == std::vector<float>{1.5, -2});
  CHECK_REFUSED(file.tensor("v"), "has no tensor 'v'; it has 'none', 'step', 'w'");

  const std::string whole = readFile(path);
  for (std::size_t size = 0; size < whole.size(); ++size)
    CHECK_REFUSED(SafetensorsFile(scratch.write("cut", whole.substr(0, size))), "cut: ");
}

TEST_CASE("damaged safetensors headers are refused with the cause") {
  const Scratch scratch;
  const auto open = [&](const std::string &header, std::size_t bytes) {
    return SafetensorsFile(scratch.write("bad", safetensors(header, bytes)));
  };
  const auto entry = [](const std::string &shape, const std::string &offsets) {
    return R"({"dtype":"F32","shape":)" + shape + R"(,"data_offsets":)" + offsets + "}";
  };
  const std::string one = entry("[1]", "[0,4]");
  CHECK_REFUSED(open("{\"a\":" + one + "}", 8), "byte 4 of the data belongs to no tensor");
  CHECK_REFUSED(open("{\"a\":" + one + ",\"b\":" + one + "}", 4), "overlap");
  CHECK_REFUSED(open("{\"a\":" + one + ",\"a\":" + one + "}", 4), "'a' is repeated");
  CHECK_REFUSED(open("{\"a\":" + entry("[2]", "[0,4]") + "}", 4), "do not make F32 of shape [2]");
  CHECK_REFUSED(open("{\"a\":" + entry("[4294967296,4294967296]", "[0,0]") + "}", 0), "'a'");
  CHECK_REFUSED(open("{\"a\":" + entry("[-1]", "[0,4]") + "}", 4), "'shape'");
  CHECK_REFUSED(open("{\"a\":" + entry("[1]", "[4,0]") + "}", 4), "'data_offsets'");
  CHECK_REFUSED(open("{\"a\":3}", 0), "not a JSON object");
  CHECK_REFUSED(open("{\"a\":" + std::string(100000, '['), 0), "nests");
  CHECK_REFUSED(open("{\"a\"", 0), "not valid");
  CHECK_REFUSED(SafetensorsFile(scratch.folder), "is a folder");

  const SafetensorsFile other = open(R"({"a":{"dtype":"C64","shape":[],"data_offsets":[0,8]}})", 8);
  CHECK_REFUSED(other.tensor("a"), "C64");
}

TEST_CASE("a folder's tensors are listed through its index") {
  const Scratch scratch;
  CHECK_REFUSED(listTensors(scratch.folder), "model.safetensors");
  scratch.writeTensors("1.safetensors", {{"b", DType::Float16, {2}}}, "1234");
  scratch.writeTensors("2.safetensors", {{"a", DType::Float32, {1}}}, "1234");
  const auto listWith = [&](const std::string &map) {
    scratch.write("model.safetensors.index.json", R"({"weight_map":{)" + map + "}}");
    return listTensors(scratch.folder);
  };
  const auto tensors = listWith(R"("b":"1.safetensors","a":"2.safetensors")");
  REQUIRE(tensors.size() == 2);
  CHECK(tensors[0].file == scratch / "2.safetensors");
  CHECK(tensors[1].name == "b");
  CHECK(tensors[1].value.type == DType::Float16);
  CHECK(tensors[1].value.shape == Shape{2});
  CHECK_REFUSED(listWith(R"("a":"1.safetensors")"), "1.safetensors: has no tensor 'a'");
  CHECK_REFUSED(listWith(R"("a":"3.safetensors")"), "3.safetensors: cannot open");
  CHECK_REFUSED(listWith(R"("a":"../2.safetensors")"), "its own folder");
}

TEST_CASE("token files are told apart by their headers") {
  const Scratch scratch;
  const auto read = [&](const char *name, const std::string &contents) {
    const MappedFile file(scratch.write(name, contents));
    const Tokens tokens = findTokens(file, DType::UInt16);
    std::vector<std::int64_t> values(tokens.bytes.size() / byteWidth(tokens.type));
    convert(tokens.type, tokens.bytes, DType::Int64, std::as_writable_bytes(std::span(values)));
    return values;
  };
  const std::string narrow = bytesOf<std::uint16_t>({1, 50256});
  const std::string wide = bytesOf<std::uint32_t>({1, 50256});
  const std::vector<std::int64_t> expected = {1, 50256};
  CHECK(read("raw.bin", narrow) == expected);
  CHECK(read("a.npy", npy("<i4", "(2,)", wide)) == expected);
  CHECK(read("gpt2.bin", llmc(20240520, 1, 2, narrow)) == expected);
  CHECK(read("llama.bin", llmc(20240801, 7, 2, wide)) == expected);

  CHECK_REFUSED(read("raw.bin", "abc"), "token_dtype");
  CHECK_REFUSED(read("a.bin", llmc(20240520, 1, 3, narrow)), "promises 3 tokens");
  CHECK_REFUSED(read("a.bin", llmc(20240520, 2, 2, narrow)), "version 2");
  CHECK_REFUSED(read("a.npy", npy("<f4", "(2,)", wide)), "'<f4'");
  CHECK_REFUSED(read("a.npy", npy(">i4", "(2,)", wide)), "'>i4'");
  CHECK_REFUSED(read("a.npy", npy("<i4", "(2, 1)", wide)), "one dimension");
  const std::string whole = npy("<i4", "(2,)", wide);
  for (std::size_t size = 0; size < whole.size(); ++size)
    CHECK_REFUSED(read("a.npy", whole.substr(0, size)), "a.npy: ");
}

TEST_CASE("globs are sorted, and their base is literal") {
  const Scratch scratch;
  const fs::path base = scratch / "[x]";
  for (const char *name : {"b.txt", "a.txt", ".hidden.txt", "c[1].md", "deep/er/d.txt"})
    scratch.write(base / name, "");
  using Paths = std::vector<fs::path>;
  CHECK(expandGlob(base, "*.txt") == Paths{base / "a.txt", base / "b.txt"});
  CHECK(expandGlob(base, "./c[1].md") == Paths{base / "c[1].md"});
  CHECK(expandGlob(base, "**/[ad].txt") == Paths{base / "a.txt", base / "deep/er/d.txt"});
  CHECK(expandGlob("elsewhere", base / "a.*") == Paths{base / "a.txt"});
  CHECK_REFUSED(expandGlob(base, "*.bin"), "*.bin: matches no file");
  CHECK_REFUSED(expandGlob(base, "deep"), "is a folder");
}

TEST_CASE("an atomic file appears only when committed, and a full disk is an error") {
  const Scratch scratch;
  writeFileAtomically(scratch / "a", "old");
  AtomicFile(scratch / "a").write(std::as_bytes(std::span("new")));
  CHECK(readFile(scratch / "a") == "old");
  CHECK(std::distance(fs::directory_iterator(scratch.folder), {}) == 1);

  const Descriptor full(::open("/dev/full", O_WRONLY));
  CHECK_THROWS_WITH(writeAll(full, std::as_bytes(std::span("new")), "a"),
                    "a: cannot write: No space left on device");
}

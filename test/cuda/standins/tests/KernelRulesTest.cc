// Kernels with one bug each, beside their correct twins.
#include "test/cuda/standins/tests/Rig.h"

#include <catch2/catch_test_macros.hpp>

#include <array>
#include <bit>

namespace dtc::standin::test {
namespace {

/// On 8 bytes for each thread of one block.
std::string verdictOn(const std::string &code, unsigned threads = 1, unsigned blocks = 1,
                      const Setup &setup = {}) {
  return verdictInAllOrders(
      [&](Gpu &gpu) {
        Gpu::launch(gpu.load(code), gpu.stream, gpu.upload(Words(threads)), threads, blocks, 16);
      },
      setup);
}

/// Each thread writes its word of the tile, and then reads that of thread `t ^ flip`.
std::string trade(const std::string &between, const std::string &flip) {
  return "mov.u32 %r1, tile; mad.lo.u32 %r2, %t, 4, %r1; st.shared.u32 [%r2], %t;" + between +
         "xor.b32 %r3, %t, " + flip + "; mad.lo.u32 %r3, %r3, 4, %r1; ld.shared.u32 %r, [%r3];";
}

TEST_CASE("a dropped barrier is a race") {
  CHECK(verdictOn(trade("bar.sync 0;", "32"), 64) == "ok");
  CHECK(verdictOn(trade("", "32"), 64) == "shared-race");
  CHECK(verdictOn(trade("bar.warp.sync -1;", "32"), 64) == "shared-race");
  CHECK(verdictOn(trade("bar.warp.sync -1;", "1"), 64) == "ok");
  CHECK(verdictOn(trade("", "1"), 64) == "shared-race");

  const std::string rewrite = "st.shared.u32 [%r2], 0;";
  CHECK(verdictOn(trade("bar.sync 0;", "32") + "bar.sync 0;" + rewrite, 64) == "ok");
  CHECK(verdictOn(trade("bar.sync 0;", "32") + rewrite, 64) == "shared-race");
  // The writer is the last reader, but not the only one.
  CHECK(verdictOn("ld.shared.u32 %r, [tile]; setp.eq.u32 %p, %t, 31; @%p st.shared.u32 [tile], 0;",
                  32) == "shared-race");
}

TEST_CASE("threads may not disagree about global memory") {
  CHECK(verdictOn("st.global.u32 [%data], 1;", 2, 2) == "ok");
  CHECK(verdictOn("st.global.u32 [%data], %t;", 2) == "global-race");
  CHECK(verdictOn("mov.u32 %r, %ctaid.x; st.global.u32 [%data], %r;", 1, 2) == "global-race");

  const std::string racyRead = "st.global.u32 [%own], 1; ld.global.u32 %r, [%data];";
  CHECK(verdictOn(racyRead, 2, 1, {{"DTC_SIM_RACY_READS=refuse"}}) == "global-race");
  CHECK(verdict([&](Gpu &gpu) {
          const CUdeviceptr data = gpu.upload(Words(2));
          Gpu::launch(gpu.load(racyRead + "st.global.u32 [%own+4], %r;"), gpu.stream, data, 2);
          expect(gpu.download<std::uint64_t>(data, 2) == Words{0x100000001, 0x7ffd7ffd00000001});
        }) == "ok");
}

TEST_CASE("each access is checked") {
  CHECK(verdictOn("ld.global.u32 %r, [%data+4];") == "ok");
  CHECK(verdictOn("ld.global.u8 %r, [%data+8];") == "bounds");
  CHECK(verdictOn("st.global.u8 [%data+-1], 0;") == "bounds");
  CHECK(verdictOn("ld.global.u32 %r, [%data+2];") == "alignment");
  CHECK(verdictOn("ld.global.v4.u32 {%r0, %r1, %r2, %r3}, [%data+8];", 4) == "alignment");
  CHECK(verdictOn("ld.shared.u32 %r, [tile+1024];") == "bounds");
  CHECK(verdictOn("ld.shared.u32 %r, [dynamic+12];") == "ok");
  CHECK(verdictOn("ld.shared.u32 %r, [dynamic+16];") == "bounds");
  CHECK(verdictOn("ld.param.u32 %r, [pointer+8];") == "bounds");
  CHECK(verdictOn("cvta.shared.u64 %d, tile; ld.global.u32 %r, [%d];") == "address-space");
  CHECK(verdictOn("atom.global.add.f32 %r, [%data], 0f3F800000;") == "float-atomic");
}

TEST_CASE("cp.async needs its wait") {
  const std::string copy = "cp.async.ca.shared.global [tile], [%data], 8; cp.async.commit_group;";
  CHECK(verdictOn(copy + "cp.async.wait_group 0; ld.shared.u32 %r, [tile];") == "ok");
  CHECK(verdictOn(copy + "cp.async.wait_group 1; ld.shared.u32 %r, [tile];") == "async-copy");
  CHECK(verdictOn(copy + "bar.sync 0; ld.shared.u32 %r, [tile];") == "async-copy");
}

TEST_CASE("threads that can never go on are reported") {
  const std::string tail = "setp.ge.u32 %p, %t, 16;";
  CHECK(verdictOn(tail + "@%p ret; shfl.sync.bfly.b32 %r, %t, 1, 31, 0xffff;", 32) == "ok");
  CHECK(verdictOn(tail + "@%p ret; shfl.sync.bfly.b32 %r, %t, 1, 31, -1;", 32) == "warp-mask");
  CHECK(verdictOn(tail + "@%p bra late; bar.warp.sync -1; late: ret;", 32) == "ok");
  CHECK(verdictOn(tail + "@%p bra other; bar.sync 0; ret; other: bar.sync 0;", 32) == "barrier");
}

TEST_CASE("a launch has limits") {
  CHECK(verdictOn("", 1024) == "ok");
  CHECK(verdictOn("", 1025) == "launch-limits");
  CHECK(verdictOn("", 1, 0) == "launch-limits");
  for (const bool asks : {true, false}) {
    CHECK(verdict([&](Gpu &gpu) {
            const CUfunction kernel = gpu.load("");
            const auto attribute = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            expect(cuFuncSetAttribute(kernel, attribute, 228 << 10) == CUDA_ERROR_INVALID_VALUE);
            ok(cuFuncSetAttribute(kernel, attribute, asks ? 64 << 10 : 0));
            Gpu::launch(kernel, gpu.stream, 0, 1, 1, 64 << 10);
          }) == (asks ? "ok" : "launch-limits"));
  }
}

TEST_CASE("what the interpreter does not know fails the load") {
  const auto refusal = [](const std::string &text, CUresult result, const char *words) {
    return verdict([&](Gpu &) {
      std::array<char, 200> log{};
      CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
      void *values[] = {log.data(), std::bit_cast<void *>(log.size())};
      CUmodule loaded = nullptr;
      expect(cuModuleLoadDataEx(&loaded, text.c_str(), 2, options, values) == result);
      expect(std::string(log.data()).find(words) != std::string::npos);
    });
  };
  const CUresult invalid = CUDA_ERROR_INVALID_PTX;
  CHECK(refusal(kernelText("wgmma.fence;"), invalid, "line 15 of the PTX: unknown opcode") == "ok");
  CHECK(refusal(kernelText("add.sat.s32 %r, 1, 1;"), invalid, "modifier '.sat'") == "ok");
  CHECK(refusal(kernelText("add.s32 %r, %r16, 1;"), invalid, "'%r16' is not declared") == "ok");
  CHECK(refusal(kernelText("call f;"), invalid, "inline") == "ok");
  CHECK(refusal(kernelText("") + ".extern .func f();", invalid, ".extern") == "ok");
  CHECK(refusal(".version 8.0 .target sm_100", invalid, "sm_100") == "ok");
  CHECK(refusal(".version 9.9", CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "newer") == "ok");
}

} // namespace
} // namespace dtc::standin::test

// Each family of instructions, against values worked out from the PTX manual. The pack runs these
// on a real GPU too, but for those tagged [simulated].
#include "test/cuda/standins/tests/Rig.h"

#include <catch2/catch_test_macros.hpp>

#include <bit>
#include <cinttypes>
#include <cstdio>

namespace dtc::standin::test {
namespace {

/// Runs `code` on `threads` threads, each of which leaves its result in %p, %h, %r or %d.
Words resultsOf(Gpu &gpu, const std::string &code, unsigned threads) {
  const CUdeviceptr results = gpu.allocate(threads * sizeof(std::uint64_t));
  const CUfunction kernel =
      gpu.load("mov.pred %p, 0; mov.b16 %h, 0; mov.b32 %r, 0; mov.b64 %d, 0;" + code + R"(
        cvt.u64.u32 %d0, %r; or.b64 %d, %d, %d0;
        cvt.u64.u16 %d0, %h; or.b64 %d, %d, %d0;
        selp.b64 %d0, 1, 0, %p; or.b64 %d, %d, %d0;
        st.global.u64 [%own], %d;)");
  Gpu::launch(kernel, gpu.stream, results, threads);
  return gpu.download<std::uint64_t>(results, threads);
}

void checkThreads(const std::string &code, unsigned threads, std::uint64_t (*expected)(unsigned)) {
  INFO(code);
  CHECK(verdict([&](Gpu &gpu) {
          const Words found = resultsOf(gpu, code, threads);
          for (unsigned t = 0; t < threads; ++t) {
            std::fprintf(stderr, "%#" PRIx64 " ", found[t]);
            expect(found[t] == expected(t));
          }
        }) == "ok");
}

struct Example {
  const char *code;
  std::uint64_t result;
};

/// They share a process, since a real GPU takes about a second to start in each.
void check(std::initializer_list<Example> examples) {
  const Outcome outcome = outcomeOf([&](Gpu &gpu) {
    bool areRight = true;
    for (const auto &[code, result] : examples) {
      std::fprintf(stderr, "%s\n", code);
      if (const std::uint64_t found = resultsOf(gpu, code, 1).front(); found != result) {
        std::fprintf(stderr, "  gives %#" PRIx64 ", not %#" PRIx64 "\n", found, result);
        areRight = false;
      }
    }
    expect(areRight);
  });
  CHECK(outcome.verdict == "ok");
}

using U = std::uint64_t;

TEST_CASE("integer arithmetic") {
  check({{"add.s32 %r, -1, 3;", 2},
         {"sub.s16 %h, 1, 2;", 0xffff},
         {"mul.lo.s64 %d, 0x100000001, 0x100000001;", 0x200000001},
         {"mul.hi.u64 %d, -1, -1;", 0xfffffffffffffffe},
         {"mul.hi.s64 %d, -1, 5;", 0xffffffffffffffff},
         {"mul.hi.u32 %r, -1, 4;", 3},
         {"mul.hi.s32 %r, -1, 4;", 0xffffffff},
         {"mul.wide.s32 %d, -2, 3;", 0xfffffffffffffffa},
         {"mul.wide.u32 %d, -2, 3;", 0x2fffffffa},
         {"mad.lo.s32 %r, 3, 4, 5;", 17},
         {"mad.hi.u32 %r, -1, 4, 5;", 8},
         {"div.s32 %r, -7, 2;", 0xfffffffd},
         {"div.u32 %r, -7, 2;", 0x7ffffffc},
         {"rem.s64 %d, -7, 2;", 0xffffffffffffffff},
         {"abs.s32 %r, -7;", 7},
         {"neg.s16 %h, 7;", 0xfff9},
         {"min.s32 %r, -1, 1;", 0xffffffff},
         {"min.u32 %r, -1, 1;", 1},
         {"max.s64 %d, -1, 1;", 1},
         {"add.s32 %r1, -1, 2; div.u32 %r, 6, %r1;", 6},
         {"add.cc.u32 %r1, -1, 1; addc.u32 %r, 5, 1;", 7},
         {"sub.cc.u32 %r1, 0, 1; subc.cc.u32 %r1, 0, 0; subc.u32 %r, 5, 1;", 3},
         {"mad.lo.cc.u32 %r1, -1, 2, 2; madc.hi.u32 %r, -1, 2, 0;", 2}});
}

TEST_CASE("logic, shifts and bit fields") {
  check({{"and.b32 %r1, 12, 10; or.b32 %r1, %r1, 1; xor.b32 %r, %r1, 3;", 10},
         {"not.b16 %h, 1;", 0xfffe},
         {"not.pred %p, %p;", 1},
         {"lop3.b32 %r, 0xf0, 0xcc, 0xaa, 0x1e;", 0x1e},
         {"shl.b32 %r, 1, 32;", 0},
         {"shl.b64 %d, 1, 40;", 0x10000000000},
         {"shr.u32 %r, -8, 1;", 0x7ffffffc},
         {"shr.s32 %r, -8, 99;", 0xffffffff},
         {"shf.l.wrap.b32 %r, 0x80000000, 1, 33;", 3},
         {"shf.r.clamp.b32 %r, 1, 2, 40;", 2},
         {"popc.b32 %r, -2;", 31},
         {"clz.b64 %r, 2;", 62},
         {"brev.b32 %r, 6;", 0x60000000},
         {"bfind.u32 %r, 0;", 0xffffffff},
         {"bfind.shiftamt.u32 %r, 5;", 29},
         {"bfe.u32 %r, 0xabcd, 4, 8;", 0xbc},
         {"bfe.s32 %r, 0xabcd, 4, 8;", 0xffffffbc},
         {"bfi.b32 %r, 0x1f, 0xabcd, 4, 4;", 0xabfd},
         {"prmt.b32 %r, 0x33221100, 0x87665544, 0xf521U;", 0xff552211}});
}

TEST_CASE("float arithmetic") {
  check({{"add.rn.f32 %r, 0f3F800000, 0f33800000;", 0x3f800000},
         {"add.rp.f32 %r, 0f3F800000, 0f33800000;", 0x3f800001},
         {"sub.rz.f32 %r, 0f3F800000, 0f00000001;", 0x3f7fffff},
         {"mul.f32 %r, 0f00800000, 0f3F000000;", 0x00400000},
         {"mul.ftz.f32 %r, 0f00800000, 0f3F000000;", 0},
         {"mul.sat.f32 %r, 0f40000000, 0f40000000;", 0x3f800000},
         {"fma.rn.f32 %r, 0f3F800800, 0f3F800800, 0fBF801000;", 0x33800000},
         {"fma.rm.f32 %r, 0f3F800001, 0fBF800001, 0f00000000;", 0xbf800003},
         {"div.rn.f32 %r, 0f3F800000, 0f40400000;", 0x3eaaaaab},
         {"div.rn.f32 %r, 0f00000000, 0f00000000;", 0x7fffffff},
         {"div.rn.f64 %d, 0d3FF0000000000000, 0d4008000000000000;", 0x3fd5555555555555},
         {"sqrt.rn.f32 %r, 0f40000000;", 0x3fb504f3},
         {"rsqrt.approx.f32 %r, 0f40800000;", 0x3f000000},
         {"rcp.approx.ftz.f32 %r, 0f40800000;", 0x3e800000},
         {"ex2.approx.ftz.f32 %r, 0f40400000;", 0x41000000},
         {"lg2.approx.f32 %r, 0f41000000;", 0x40400000},
         {"cos.approx.f32 %r, 0f00000000;", 0x3f800000},
         {"neg.f32 %r1, 0f40000000; copysign.f32 %r, %r1, 0f3F800000;", 0xbf800000},
         {"abs.f64 %d, 0dBFF0000000000000;", 0x3ff0000000000000},
         {"max.f32 %r, 0f7FC00000, 0f3F800000;", 0x3f800000},
         {"max.NaN.f32 %r, 0f3F800000, 0f7FC00000;", 0x7fffffff},
         {"min.f32 %r, 0f00000000, 0f80000000;", 0x80000000},
         {"testp.finite.f32 %p, 0f7F7FFFFF;", 1},
         {"mov.b32 %r1, 0x40003c00; add.rn.f16x2 %r, %r1, %r1;", 0x44004000},
         {"mov.b16 %h1, 0x4000; fma.rn.bf16 %h, %h1, %h1, %h1;", 0x40c0}});
}

TEST_CASE("conversions") {
  check({{"cvt.s64.s32 %d, -2;", 0xfffffffffffffffe},
         {"cvt.u64.u32 %d, -2;", 0xfffffffe},
         {"cvt.s32.s8 %r, 0x180;", 0xffffff80},
         {"cvt.sat.u16.s32 %h, 70000;", 0xffff},
         {"cvt.rn.f32.s32 %r, -3;", 0xc0400000},
         {"cvt.rn.f32.u64 %r, 0x8000008000000001;", 0x5f000001},
         {"cvt.rz.f32.u32 %r, -1;", 0x4f7fffff},
         {"cvt.rni.s32.f32 %r, 0f40200000;", 2},
         {"cvt.rmi.s32.f32 %r, 0fBF000000;", 0xffffffff},
         {"cvt.rzi.s32.f32 %r, 0f7F800000;", 0x7fffffff},
         {"cvt.rzi.u32.f32 %r, 0fBF800000;", 0},
         {"cvt.rzi.s32.f32 %r, 0f7FC00000;", 0},
         {"cvt.rpi.f32.f32 %r, 0f3F800001;", 0x40000000},
         {"cvt.sat.f32.f32 %r, 0f7FC00000;", 0},
         {"cvt.f64.f32 %d, 0f3FC00000;", 0x3ff8000000000000},
         {"cvt.rn.f32.f64 %r, 0d3FD5555555555555;", 0x3eaaaaab},
         {"cvt.rn.bf16.f32 %h, 0f3F808000;", 0x3f80},
         {"cvt.rn.bf16.f32 %h, 0f3F818000;", 0x3f82},
         {"cvt.rn.bf16.f32 %h, 0f7F7FFFFF;", 0x7f80},
         {"cvt.rn.f16.f32 %h, 0f477FEF00;", 0x7bff},
         {"cvt.rn.f16.f32 %h, 0f477FF000;", 0x7c00},
         {"cvt.rz.f16.f32 %h, 0fC8000000;", 0xfbff},
         {"cvt.rn.f16.f32 %h, 0f33C00000;", 2},
         {"mov.b16 %h1, 0x8001; cvt.f32.f16 %r, %h1;", 0xb3800000},
         {"mov.b16 %h1, 0x3fc0; cvt.f32.bf16 %r, %h1;", 0x3fc00000},
         {"cvt.rn.bf16x2.f32 %r, 0f3F800000, 0f40000000;", 0x3f804000}});
}

TEST_CASE("moves and comparisons") {
  check({{"mov.b32 %r1, -1; mov.b32 %r2, 2; mov.b64 %d, {%r1, %r2};", 0x2ffffffff},
         {"mov.b64 %d1, 0x500000007; { .reg .b32 low; mov.b64 {low, %r}, %d1; }", 5},
         {"setp.lt.s32 %p, -1, 0;", 1},
         {"setp.lt.u32 %p, -1, 0;", 0},
         {"setp.hs.u64 %p, 2, 2;", 1},
         {"setp.eq.b16 %p, -1, 0xffff;", 1},
         {"setp.ne.f32 %p, 0f7FC00000, 0f00000000;", 0},
         {"setp.neu.f32 %p, 0f7FC00000, 0f00000000;", 1},
         {"setp.nan.f64 %p, 0d7FF8000000000000, 0d0000000000000000;", 1},
         {"setp.ge.f32 %p, 0f80000000, 0f00000000;", 1},
         {"mov.pred %p1, 0; setp.gt.and.s32 %p2|%p, 1, 2, !%p1;", 1},
         {"selp.b32 %r, 4, 6, %p;", 6}});
}

TEST_CASE("loads, stores and spaces") {
  check({{"ld.global.nc.v4.u32 {%r1, %r2, %r3, %r4}, [table]; mad.lo.s32 %r, %r2, %r3, %r4;", 6},
         {"st.global.u8 [%own+1], 0x80; ld.global.s8 %r, [%own+1];", 0xffffff80},
         {"st.shared.v2.u32 [tile+8], {%t, 9}; ld.shared.u64 %d, [tile+8];", 0x900000000},
         {"mov.u64 %d1, tile; cvta.shared.u64 %d1, %d1; st.u32 [%d1+4], 3;"
          "cvta.to.shared.u64 %d1, %d1; add.u64 %d1, %d1, 8; ld.shared.u32 %r, [%d1+-4];",
          3},
         {".local .align 4 .b8 depot[8]; st.local.u32 [depot+4], 5; ld.u32 %r, [depot+4];", 5},
         {"st.shared.u32 [tile], 4; atom.shared.cas.b32 %r1, [tile], 4, 9;"
          "red.shared.max.s32 [tile], -1; atom.shared.exch.b32 %r, [tile], 0;",
          9}});
}

TEST_CASE("lanes part and meet") {
  checkThreads(
      "loop: setp.ge.u32 %p1, %r, %t; @%p1 bra done; add.u32 %r, %r, 1; add.u64 %d, %d, 256;"
      "bra.uni loop; done: shfl.sync.bfly.b32 %r, %r, 1, 31, -1;",
      64, [](unsigned t) { return U{t} * 256 | (t ^ 1); });
  checkThreads("and.b32 %r1, %t, 1; cases: .branchtargets even, odd; brx.idx %r1, cases;"
               "even: add.u32 %r, %r, 2; odd: add.u32 %r, %r, 1;",
               5, [](unsigned t) { return U{t % 2 ? 1U : 3U}; });
}

TEST_CASE("what was never written is poison", "[simulated]") {
  check({{"ld.shared.u32 %r, [tile];", 0x7ffd7ffd}, {"mov.b32 %r, %r9;", 0x7ffd7ffd}});
  // A register that one path skips stays poisoned, though its neighbours share slots.
  checkThreads("add.u32 %r2, %t, 1; setp.eq.u32 %p1, %r2, 1; @%p1 bra skip; mov.b32 %r1, 4;"
               "skip: mov.b32 %r, %r1;",
               2, [](unsigned t) { return U{t ? 4U : 0x7ffd7ffdU}; });
}

TEST_CASE("shuffles and votes") {
  checkThreads("shfl.sync.down.b32 %r, %t, 3, 31, -1;", 32,
               [](unsigned t) { return U{t < 29 ? t + 3 : t}; });
  checkThreads("shfl.sync.up.b32 %r|%p1, %t, 2, 0x1800, -1; selp.b64 %d, 64, 0, %p1;", 32,
               [](unsigned t) { return U{t % 8 >= 2 ? 64 + t - 2 : t}; });
  checkThreads("shfl.sync.idx.b32 %r, %t, 1, 0x1c1f, -1;", 32,
               [](unsigned t) { return U{t / 4 * 4 + 1}; });
  checkThreads("setp.lt.u32 %p1, %t, 35; vote.sync.ballot.b32 %r, %p1, -1;", 64,
               [](unsigned t) { return U{t < 32 ? ~0U : 7U}; });
  checkThreads("setp.lt.u32 %p1, %t, 35; vote.sync.any.pred %p, !%p1, -1;", 64,
               [](unsigned t) { return U{t >= 32}; });
  checkThreads("shr.u32 %r1, %t, 2; match.any.sync.b32 %r, %r1, -1;", 32,
               [](unsigned t) { return U{15} << t / 4 * 4; });
  checkThreads("redux.sync.add.u32 %r, %t, -1;", 32, [](unsigned) { return U{496}; });
  checkThreads("mov.u32 %r, %lanemask_lt;", 32, [](unsigned t) { return (U{1} << t) - 1; });
}

TEST_CASE("barriers and atomics") {
  checkThreads("setp.lt.u32 %p1, %t, 40; bar.red.popc.u32 %r, 0, %p1;", 70,
               [](unsigned) { return U{40}; });
  checkThreads("setp.eq.u32 %p1, %t, 0; @%p1 st.shared.u32 [tile], 0; bar.sync 0;"
               "atom.shared.add.u32 %r1, [tile], %t; barrier.sync 0; ld.shared.u32 %r, [tile];",
               100, [](unsigned) { return U{4950}; });
}

TEST_CASE("cp.async lands group by group, and fills with zeros") {
  check({{"cp.async.cg.shared.global [tile], [table], 16; cp.async.commit_group;"
          "cp.async.ca.shared.global [tile+16], [table], 8, 4; cp.async.commit_group;"
          "cp.async.wait_group 1; ld.shared.u32 %r1, [tile+8];"
          "cp.async.wait_all; ld.shared.u64 %d, [tile+16]; shl.b32 %r, %r1, 4;",
          0x31}});
}

TEST_CASE("ldmatrix gives each lane its pair") {
  // Element e of the 32 rows of 8 holds e.
  const std::string fill = R"(
    mov.u32 %r1, tile; mad.lo.u32 %r2, %t, 4, %r1; mad.lo.u32 %r3, %t, 0x20002, 0x10000;
    st.shared.u32 [%r2], %r3; bar.sync 0;
    and.b32 %r2, %t, 31; mad.lo.u32 %r2, %r2, 16, %r1;)";
  checkThreads(fill + "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%r4, %r5, %r, %r6}, [%r2];", 128,
               [](unsigned t) { return U{128 + t % 32 * 2} * 0x10001 + 0x10000; });
  checkThreads(fill + "ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%r4, %r}, [%r2];", 128,
               [](unsigned t) { return U{64 + t % 4 * 16 + t % 32 / 4} * 0x10001 + 0x80000; });
}

TEST_CASE("mma multiplies fragments") {
  // A[i][k] = i + 2 k, B[k][j] = k - 3 j and C[i][j] = 8 i + j, with g in %r1 and c in %r2.
  const auto pair = [](int target, const std::string &type, int byG, int byC, int offset) {
    const auto text = [](int number) { return std::to_string(number); };
    return "mad.lo.s32 %r3, %r1, " + text(byG) + ", " + text(offset) + "; mad.lo.s32 %r3, %r2, " +
           text(byC) + ", %r3; cvt.rn.f32.s32 %r14, %r3; add.s32 %r3, %r3, " + text(byC) +
           "; cvt.rn.f32.s32 %r15, %r3;" +
           (type.empty()
                ? "mov.b32 %r" + text(target) + ", %r14; mov.b32 %r" + text(target + 1) + ", %r15;"
                : "cvt.rn." + type + "x2.f32 %r" + text(target) + ", %r15, %r14;");
  };
  const auto expected = [](unsigned t) {
    const auto element = [](int i, int j) {
      int sum = 8 * i + j;
      for (int k = 0; k < 16; ++k)
        sum += (i + 2 * k) * (k - 3 * j);
      return U{std::bit_cast<std::uint32_t>(static_cast<float>(sum))};
    };
    const auto lane = static_cast<int>(t);
    return element(lane / 4 + 8, lane % 4 * 2) << 32 | element(lane / 4, lane % 4 * 2 + 1);
  };
  for (const std::string type : {"f16", "bf16"}) {
    std::string code = "shr.u32 %r1, %t, 2; and.b32 %r2, %t, 3; shl.b32 %r2, %r2, 1;";
    for (int i = 0; i < 4; ++i)
      code += pair(4 + i, type, 1, 2, 8 * i);
    for (int i = 0; i < 2; ++i)
      code += pair(8 + i, type, -3, 1, 8 * i) + pair(10 + 2 * i, "", 8, 1, 64 * i);
    code.append("mma.sync.aligned.m16n8k16.row.col.f32.").append(type).append(".").append(type);
    checkThreads(code + ".f32 {%r10, %r11, %r12, %r13}, {%r4, %r5, %r6, %r7}, {%r8, %r9},"
                        "{%r10, %r11, %r12, %r13}; mov.b64 %d, {%r11, %r12};",
                 32, expected);
  }
}

} // namespace
} // namespace dtc::standin::test

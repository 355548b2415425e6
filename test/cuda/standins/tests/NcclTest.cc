#include "test/cuda/standins/tests/Rig.h"

#include <catch2/catch_test_macros.hpp>
#include <nccl.h>

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <bit>
#include <cstdio>

namespace dtc::standin::test {
namespace {

/// Stands for the launcher.
struct Bulletin {
  ncclUniqueId id;
  std::atomic<int> stage;

  void await(int wanted) const {
    while (stage < wanted)
      usleep(100);
  }
};

struct Rank {
  float *at(std::size_t index) const { return std::bit_cast<float *>(data + 4 * index); }
  Floats values(std::size_t count) const { return gpu.download(data, count); }

  void sum(CUstream stream, std::size_t count = 1) const {
    ok(ncclAllReduce(at(0), at(0), count, ncclFloat, ncclSum, world, stream));
  }

  /// Sends the first value to the other of two ranks, into its second.
  void swap(bool isGrouped) const {
    if (isGrouped)
      ok(ncclGroupStart());
    ok(ncclSend(at(0), 1, ncclFloat, 1 - gpu.rank, world, gpu.stream));
    ok(ncclRecv(at(1), 1, ncclFloat, 1 - gpu.rank, world, gpu.stream));
    if (isGrouped)
      ok(ncclGroupEnd());
  }

  ncclComm_t split(int color, int key) const {
    ncclComm_t part = nullptr;
    ok(ncclCommSplit(world, color, key, &part, nullptr));
    if (part)
      gpu.cleanUps.emplace_back([=] { ok(ncclCommDestroy(part)); });
    return part;
  }

  Gpu &gpu;
  Bulletin &bulletin;
  /// 10 rank + 1, 10 rank + 2, and so on.
  CUdeviceptr data = 0;
  ncclComm_t world = nullptr;
};

using Scenario = std::function<void(Rank &)>;

Outcome outcomeOn(const Setup &setup, const Scenario &scenario) {
  void *page =
      mmap(nullptr, sizeof(Bulletin), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  auto &bulletin = *new (page) Bulletin{};
  Outcome outcome = outcomeOf(
      [&](Gpu &gpu) {
        if (gpu.rank == 0) {
          ok(ncclGetUniqueId(&bulletin.id));
          ++bulletin.stage;
        }
        bulletin.await(1);
        const auto base = static_cast<float>(10 * gpu.rank);
        Rank rank{gpu, bulletin, gpu.upload({base + 1, base + 2, base + 3, base + 4})};
        ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
        if (ncclCommInitRankConfig(&rank.world, setup.ranks, bulletin.id, gpu.rank, &config)) {
          std::fputs(ncclGetLastError(nullptr), stderr);
          _exit(1);
        }
        gpu.cleanUps.emplace_back([world = rank.world] {
          ok(ncclCommFinalize(world));
          ok(ncclCommDestroy(world));
        });
        scenario(rank);
      },
      setup);
  munmap(page, sizeof(Bulletin));
  return outcome;
}

/// The verdict, if it is the same in every stream order.
std::string verdictOn(int ranks, const Scenario &scenario) {
  std::string lazy = outcomeOn({.ranks = ranks}, scenario).verdict;
  for (const char *order : {"DTC_SIM_ORDER=eager", "DTC_SIM_ORDER=random"})
    if (const std::string found = outcomeOn({{order}, ranks}, scenario).verdict; found != lazy)
      return order + (": " + found);
  return lazy;
}

bool mentions(const Outcome &outcome, const char *words) {
  return outcome.output.find(words) != std::string::npos;
}

TEST_CASE("collectives") {
  CHECK(verdictOn(3, [](Rank &r) {
          const int rank = r.gpu.rank;
          const CUstream stream = r.gpu.stream;
          ok(ncclReduceScatter(r.at(0), r.at(rank), 1, ncclFloat, ncclSum, r.world, stream));
          ok(ncclAllGather(r.at(rank), r.at(0), 1, ncclFloat, r.world, stream));
          ok(ncclBroadcast(r.at(3), r.at(3), 1, ncclFloat, 1, r.world, stream));
          expect(r.values(4) == Floats{33, 36, 39, 14});
          r.sum(stream, 2);
          ok(ncclReduce(r.at(3), r.at(2), 1, ncclFloat, ncclAvg, 2, r.world, stream));
          expect(r.values(3) == Floats{99, 108, rank == 2 ? 14.0F : 39.0F});
        }) == "ok");
  CHECK(verdictOn(1, [](Rank &r) {
          ok(ncclAllReduce(r.at(0), r.at(1), 1, ncclInt32, ncclMax, r.world, r.gpu.stream));
          expect(r.values(2) == Floats{1, 1});
        }) == "ok");
}

TEST_CASE("16-bit sums round at each hop") {
  // 256 + 1 + 1, where bf16 counts in twos. Only the element that starts at rank 1 keeps the ones.
  CHECK(verdictOn(3, [](Rank &r) {
          using Halves = std::vector<std::uint16_t>;
          r.data = r.gpu.upload(Halves(3, r.gpu.rank == 0 ? 0x4380 : 0x3f80));
          ok(ncclAllReduce(r.at(0), r.at(0), 3, ncclBfloat16, ncclSum, r.world, r.gpu.stream));
          expect(r.gpu.download<std::uint16_t>(r.data, 3) == Halves{0x4381, 0x4380, 0x4380});
        }) == "ok");
}

TEST_CASE("a split orders its ranks by key") {
  CHECK(verdictOn(3, [](Rank &r) {
          const ncclComm_t part = r.split(r.gpu.rank == 1 ? NCCL_SPLIT_NOCOLOR : 5, -r.gpu.rank);
          expect(!part == (r.gpu.rank == 1));
          if (!part)
            return;
          ok(ncclAllGather(r.at(3), r.at(0), 1, ncclFloat, part, r.gpu.stream));
          expect(r.values(2) == Floats{24, 4});
        }) == "ok");
}

TEST_CASE("an ungrouped send and receive deadlock, on first use and later") {
  CHECK(verdictOn(2, [](Rank &r) {
          r.swap(true);
          expect(r.values(2)[1] == (r.gpu.rank == 0 ? 11 : 1));
        }) == "ok");
  CHECK(verdictOn(2, [](Rank &r) { r.swap(false); }) == "nccl-deadlock");
  const Outcome later = outcomeOn({.ranks = 2}, [](Rank &r) {
    r.swap(true);
    r.swap(false);
  });
  CHECK(later.verdict == "nccl-deadlock");
  CHECK(mentions(later, "GPU 0: the device waits in a transfer of 1 float32 to rank 1"));
  CHECK(mentions(later, "GPU 1: the device waits in a transfer of 1 float32 to rank 0"));
}

TEST_CASE("communicators share one order") {
  for (const bool agree : {true, false}) {
    CHECK(verdictOn(2, [&](Rank &r) {
            Rank other = r;
            other.world = r.split(0, 0);
            r.sum(r.gpu.stream);
            other.sum(r.gpu.stream);
            const bool swaps = !agree && r.gpu.rank == 1;
            (swaps ? other : r).sum(r.gpu.stream);
            (swaps ? r : other).sum(r.gpu.stream);
          }) == (agree ? "ok" : "nccl-deadlock"));
    CHECK(verdictOn(1, [&](Rank &r) {
            r.sum(r.gpu.stream);
            if (agree)
              ok(cuStreamWaitEvent(r.gpu.side, r.gpu.record(r.gpu.stream), 0));
            r.sum(r.gpu.side);
          }) == (agree ? "ok" : "nccl-order"));
  }
}

TEST_CASE("NCCL calls are checked") {
  CHECK(verdictOn(2, [](Rank &r) { r.sum(r.gpu.stream, 1 + r.gpu.rank); }) == "nccl-mismatch");
  CHECK(verdictOn(2, [](Rank &r) {
          ncclAllGather(r.at(0), r.at(0), 1, ncclFloat, r.world, r.gpu.stream);
        }) == "overlap");
  CHECK(verdictOn(1, [](Rank &r) { r.sum(r.gpu.stream, 5); }) == "bounds");
  CHECK(verdictOn(1, [](Rank &r) { r.swap(true); }) == "nccl-rank");
  CHECK(verdictOn(1, [](Rank &r) {
          r.sum(r.gpu.stream);
          r.gpu.allocate(4);
        }) == "nccl-pending");
  CHECK(verdictOn(1, [](Rank &r) {
          ok(ncclGroupStart());
          r.sum(r.gpu.side);
          const CUevent tooSoon = r.gpu.record(r.gpu.side);
          ok(ncclGroupEnd());
          ok(cuStreamWaitEvent(r.gpu.stream, tooSoon, 0));
          ok(cuMemsetD32Async(r.data, 0, 1, r.gpu.stream));
        }) == "stream-race");
  CHECK(
      mentions(outcomeOn({.ranks = 2, .shareGpu = true}, [](Rank &) {}), "Duplicate GPU detected"));
}

TEST_CASE("communication goes on while the host is busy elsewhere") {
  CHECK(verdictOn(2, [](Rank &r) {
          r.sum(r.gpu.stream);
          if (r.gpu.rank == 0)
            r.bulletin.await(2);
          expect(r.values(1) == Floats{12});
          ++r.bulletin.stage;
        }) == "ok");
}

TEST_CASE("a long run on a mesh neither loses a message nor reports a deadlock") {
  CHECK(verdictOn(6, [](Rank &r) {
          const int rank = r.gpu.rank;
          const ncclComm_t row = r.split(rank / 3, rank);
          const ncclComm_t column = r.split(rank % 3, rank);
          for (int round = 0; round < 40; ++round) {
            ok(ncclGroupStart());
            ok(ncclSend(r.at(round % 2), 1, ncclFloat, (rank + 1) % 3, row, r.gpu.stream));
            ok(ncclRecv(r.at(1 - round % 2), 1, ncclFloat, (rank + 2) % 3, row, r.gpu.stream));
            ok(ncclGroupEnd());
            ok(ncclAllReduce(r.at(3), r.at(2), 1, ncclFloat, ncclMax, column, r.gpu.stream));
          }
          const Floats values = r.values(3);
          expect(static_cast<int>(values[0]) == 10 * (rank / 3 * 3 + (rank + 2) % 3) + 1);
          expect(static_cast<int>(values[2]) == 34 + 10 * (rank % 3));
        }) == "ok");
}

TEST_CASE("NCCL in graphs") {
  static constexpr auto kWarmAndCapture = [](Rank &r) {
    r.sum(r.gpu.stream);
    ok(cuStreamSynchronize(r.gpu.stream));
    return r.gpu.capture([&] { r.sum(r.gpu.stream); });
  };
  for (const bool agree : {true, false}) {
    CHECK(verdictOn(2, [&](Rank &r) {
            const CUgraphExec graph = kWarmAndCapture(r);
            ok(cuGraphLaunch(graph, r.gpu.stream));
            if (agree || r.gpu.rank == 0)
              ok(cuGraphLaunch(graph, r.gpu.stream));
            else
              r.sum(r.gpu.stream);
            expect(r.values(1) == Floats{48});
          }) == (agree ? "ok" : "nccl-mismatch"));
  }
  CHECK(verdictOn(1, [](Rank &r) { r.gpu.capture([&] { r.sum(r.gpu.stream); }); }) == "capture");
  CHECK(verdictOn(1, [](Rank &r) {
          kWarmAndCapture(r);
          ncclCommDestroy(r.world);
        }) == "nccl-graph");
}

TEST_CASE("NCCL's injected faults") {
  const auto with = [](const std::string &fault, const Scenario &scenario) {
    return outcomeOn({{"DTC_SIM_FAULT=" + fault, "DTC_SIM_FAULT_GPU=1", "DTC_SIM_PATIENCE=1"}, 2},
                     scenario);
  };
  const auto sum = [](Rank &r) { r.sum(r.gpu.stream); };
  CHECK(with("dead-rank", sum).verdict == "killed");
  const Outcome stuck = with("stuck-rank", sum);
  CHECK(stuck.verdict == "nccl-timeout");
  CHECK(mentions(stuck, "GPU 0: the device waits in an all-reduce"));

  CHECK(outcomeOn({{"DTC_SIM_FAULT=nccl-error"}, 2}, [](Rank &r) {
          r.sum(r.gpu.stream);
          ncclResult_t error = ncclSuccess;
          while (error == ncclSuccess) {
            expect(cuStreamQuery(r.gpu.stream) == CUDA_ERROR_NOT_READY);
            ok(ncclCommGetAsyncError(r.world, &error));
          }
          expect(error == ncclRemoteError);
          ok(ncclCommAbort(r.world));
          r.gpu.cleanUps.pop_back();
        }).verdict == "ok");
}

} // namespace
} // namespace dtc::standin::test

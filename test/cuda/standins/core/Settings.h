// The DTC_SIM_* variables. `test/cuda/simulate --help` describes them.
#pragma once

#include <cstdint>
#include <string>

namespace dtc::standin {

enum class StreamOrder : std::uint8_t { Lazy, Eager, Random };
enum class MatmulMode : std::uint8_t { All, NoEpilogues, None };
enum class Fault : std::uint8_t {
  None,
  OutOfMemory,
  KernelFault,
  NcclError,
  DeadRank,
  StuckRank,
  OldDriver,
};

struct Settings {
  static Settings fromEnvironment();

  StreamOrder order = StreamOrder::Lazy;
  std::int64_t seed = 0;
  std::int64_t gpus = 8;
  /// The compute capability: 80, 86 or 90.
  std::int64_t architecture = 90;
  std::int64_t memoryBytes = std::int64_t{80} << 30;
  MatmulMode matmul = MatmulMode::All;
  std::int64_t patienceSeconds = 120;
  std::string fencesFile;
  bool refusesRacyReads = false;

  Fault fault = Fault::None;
  /// The fault strikes at this chance, counting from 1.
  std::int64_t faultAt = 1;
  /// Or -1 for all.
  std::int64_t faultGpu = -1;
};

} // namespace dtc::standin

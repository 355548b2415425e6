#pragma once

#include "runtime/cuda/Streams.h"

#include <array>
#include <string>
#include <unordered_map>

namespace dtc::runtime::gpu {

/// Launches kernels. The driver is slow to compile PTX, so a hand-written module is loaded only
/// when one of its kernels is first needed.
class Launcher {
public:
  /// `code` may be null.
  Launcher(Context &context, Streams &streams, const format::CodeT *code);

  /// Both drain, if a kernel is new.
  void prepare(const Calls &calls);
  void launch(const Calls &calls, CUstream stream);

private:
  struct Loaded {
    CUmodule handle = nullptr;
    std::unordered_map<std::string, CUfunction> functions;
  };

  CUmodule load(const char *ptx);
  CUfunction functionOf(const Call &call);

  Context &context;
  Streams &streams;
  std::array<Loaded, static_cast<int>(Module::Generated) + 1> modules;
};

} // namespace dtc::runtime::gpu

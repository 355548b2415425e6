#include "test/cuda/standins/tests/Rig.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <optional>

namespace dtc::standin::test {

void expect(bool holds, std::source_location where) {
  if (holds)
    return;
  std::fprintf(stderr, "%s:%u failed\n", where.file_name(), where.line());
  _exit(1);
}

void ok(int status, std::source_location where) {
  if (status != 0)
    std::fprintf(stderr, "status %d\n", status);
  expect(status == 0, where);
}

Gpu::Gpu(int rank, int device) : rank(rank), device(device) {
  CUcontext context = nullptr;
  ok(cuInit(0));
  ok(cuDevicePrimaryCtxRetain(&context, device));
  ok(cuCtxSetCurrent(context));
  ok(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  ok(cuStreamCreate(&side, CU_STREAM_NON_BLOCKING));
}

Gpu::~Gpu() {
  cuCtxSynchronize();
  for (; !cleanUps.empty(); cleanUps.pop_back())
    cleanUps.back()();
  cuStreamDestroy(side);
  cuStreamDestroy(stream);
  ok(cuDevicePrimaryCtxRelease(device));
}

CUdeviceptr Gpu::allocate(std::size_t bytes) {
  CUdeviceptr address = 0;
  ok(cuMemAlloc(&address, bytes));
  cleanUps.emplace_back([=] { cuMemFree(address); });
  return address;
}

float *Gpu::pin(std::size_t count, unsigned flags) {
  void *pointer = nullptr;
  ok(cuMemHostAlloc(&pointer, count * sizeof(float), flags));
  cleanUps.emplace_back([=] { cuMemFreeHost(pointer); });
  return static_cast<float *>(pointer);
}

CUevent Gpu::record(CUstream on) {
  CUevent event = nullptr;
  ok(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
  ok(cuEventRecord(event, on));
  cleanUps.emplace_back([=] { cuEventDestroy(event); });
  return event;
}

CUdeviceptr Gpu::uploadBytes(const void *values, std::size_t bytes) {
  const CUdeviceptr address = allocate(bytes);
  ok(cuMemcpyHtoDAsync(address, std::memcpy(pin(bytes), values, bytes), bytes, stream));
  ok(cuStreamSynchronize(stream));
  return address;
}

const void *Gpu::downloadBytes(CUdeviceptr address, std::size_t bytes) {
  ok(cuStreamSynchronize(stream));
  void *values = pin(bytes);
  ok(cuMemcpyDtoHAsync(values, address, bytes, stream));
  ok(cuStreamSynchronize(stream));
  return values;
}

std::string kernelText(const std::string &body) {
  return R"(.version 8.0
    .target sm_80
    .address_size 64
    .global .align 4 .u32 table[4] = {1, 2, 3};
    .extern .shared .align 16 .b8 dynamic[];
    .visible .entry k(.param .u64 .ptr .align 1 pointer) {
      .reg .pred %p, %p<4>;
      .reg .b16 %h, %h<4>;
      .reg .b32 %t, %r, %r<16>;
      .reg .b64 %data, %own, %d, %d<4>;
      .shared .align 16 .b8 tile[1024];
      ld.param.u64 %data, [pointer];
      mov.u32 %t, %tid.x;
      mad.wide.u32 %own, %t, 8, %data;
      )" +
         body + "\n}";
}

CUfunction Gpu::load(const std::string &body) {
  CUmodule loaded = nullptr;
  CUfunction kernel = nullptr;
  ok(cuModuleLoadData(&loaded, kernelText(body).c_str()));
  ok(cuModuleGetFunction(&kernel, loaded, "k"));
  cleanUps.emplace_back([=] { cuModuleUnload(loaded); });
  return kernel;
}

void Gpu::launch(CUfunction kernel, CUstream on, CUdeviceptr data, unsigned threads,
                 unsigned blocks, unsigned dynamicBytes) {
  void *arguments[] = {&data};
  ok(cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, dynamicBytes, on, arguments, nullptr));
}

CUgraphExec Gpu::capture(const std::function<void()> &work) {
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  ok(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
  work();
  ok(cuStreamEndCapture(stream, &graph));
  ok(cuGraphInstantiate(&executable, graph, 0));
  ok(cuGraphDestroy(graph));
  cleanUps.emplace_back([=] { cuGraphExecDestroy(executable); });
  return executable;
}

namespace {

void enterChild(const Setup &setup, int log) {
  dup2(log, STDERR_FILENO);
  // Catch2's handlers belong to the parent.
  for (const int signal : {SIGABRT, SIGSEGV})
    std::signal(signal, SIG_DFL);
  const rlimit noCore{};
  setrlimit(RLIMIT_CORE, &noCore);
  alarm(60);
  // On a real host, this says which GPUs are ours to use.
  const char *gpus = std::getenv("CUDA_VISIBLE_DEVICES");
  const std::optional<std::string> visible = gpus ? std::optional<std::string>(gpus) : std::nullopt;
  clearenv();
  if (visible)
    setenv("CUDA_VISIBLE_DEVICES", visible->c_str(), 1);
  for (const std::string &variable : setup.variables)
    putenv(strdup(variable.c_str()));
}

/// The status of the first child to fail, or 0.
int awaitChildren(std::vector<pid_t> children) {
  int failure = 0;
  while (!children.empty()) {
    int status = 0;
    std::erase(children, wait(&status));
    if (status == 0 || failure != 0)
      continue;
    failure = status;
    for (const pid_t child : children)
      kill(child, SIGKILL);
  }
  return failure;
}

std::string judge(int status, const std::string &output) {
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  const std::string mark = "breaks rule '";
  if (const std::size_t at = output.find(mark); signal == SIGABRT && at != std::string::npos)
    return output.substr(at + mark.size(), output.find('\'', at + mark.size()) - at - mark.size());
  return status == 0 ? "ok" : signal == SIGKILL ? "killed" : signal ? strsignal(signal) : output;
}

} // namespace

Outcome runProcesses(const Setup &setup, const std::function<void(int)> &scenario) {
  int log[2] = {};
  expect(pipe(log) == 0);
  std::fflush(nullptr);
  std::vector<pid_t> children;
  for (int rank = 0; rank < setup.ranks; ++rank) {
    children.push_back(fork());
    expect(children.back() >= 0);
    if (children.back() == 0) {
      enterChild(setup, log[1]);
      scenario(rank);
      _exit(0);
    }
  }
  close(log[1]);
  const int status = awaitChildren(children);
  std::string output(1 << 16, '\0');
  output.resize(std::max<ssize_t>(read(log[0], output.data(), output.size()), 0));
  close(log[0]);
  return {judge(status, output), output};
}

Outcome outcomeOf(const std::function<void(Gpu &)> &scenario, const Setup &setup) {
  return runProcesses(setup, [&](int rank) {
    Gpu gpu(rank, setup.shareGpu ? 0 : rank);
    scenario(gpu);
  });
}

std::string verdict(const std::function<void(Gpu &)> &scenario, const Setup &setup) {
  return outcomeOf(scenario, setup).verdict;
}

std::string verdictInAllOrders(const std::function<void(Gpu &)> &scenario, const Setup &setup) {
  std::string lazy = verdict(scenario, setup);
  for (const auto &[order, seed] : {std::pair{"eager", "1"}, {"random", "2"}, {"random", "3"}}) {
    Setup other = setup;
    other.variables.push_back(std::string("DTC_SIM_ORDER=") + order);
    other.variables.push_back(std::string("DTC_SIM_SEED=") + seed);
    if (const std::string found = verdict(scenario, other); found != lazy)
      return lazy.append(" when lazy, but when ").append(order).append(": ").append(found);
  }
  return lazy;
}

} // namespace dtc::standin::test

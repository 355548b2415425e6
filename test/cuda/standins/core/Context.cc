#include "test/cuda/standins/core/Context.h"

#include <pthread.h>
#include <unistd.h>

#include <csignal>

namespace dtc::standin {
namespace {

pthread_mutex_t contextLock = PTHREAD_MUTEX_INITIALIZER;

} // namespace

Context::Context() : settings(Settings::fromEnvironment()), scheduler(settings, memory) {}

Context &Context::get() {
  static auto *context = new Context;
  return *context;
}

ThreadState &Context::thread() {
  thread_local ThreadState state;
  return state;
}

Stream &Context::stream(const void *handle) const {
  // 1 and 2 are CU_STREAM_LEGACY and CU_STREAM_PER_THREAD.
  require(addressOf(handle) > 2, "default-stream",
          {"stream 0 is not ordered against non-blocking streams"});
  return handles.get<Stream>(handle);
}

void Context::submit(const void *handle, Operation operation) {
  const Stream &target = stream(handle);
  if (operation.kind == Operation::Kind::Communication)
    serveCommunication();
  auto shared = std::make_shared<const Operation>(std::move(operation));
  if (target.capture)
    target.capture->graph.add(target.lane, std::move(shared));
  else
    scheduler.submit(target.index, shared);
}

/// A peer may need this process's queued communication while its host is busy outside CUDA, so a
/// thread runs it now and then.
void Context::serveCommunication() {
  if (std::exchange(isServing, true))
    return;
  const auto serve = [](void *) -> void * {
    sigset_t signals;
    sigfillset(&signals);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    while (true) {
      usleep(10'000);
      const Call call("the device", Call::Needs::Nothing);
      const Clock target = call->scheduler.communication();
      for (int attempt = 0; !call->scheduler.advance(target); ++attempt)
        call->pause(attempt);
    }
  };
  pthread_t server{};
  require(pthread_create(&server, nullptr, serve, nullptr) == 0, "host-memory",
          {"cannot start a thread"});
  pthread_detach(server);
}

void Context::pause(int attempt) {
  memory.pinned.conceal();
  pthread_mutex_unlock(&contextLock);
  usleep(std::min(20 * (attempt + 1), 2000));
  pthread_mutex_lock(&contextLock);
}

void Context::synchronize(const Clock &wanted) {
  // Other threads may queue more while this one pauses.
  Clock target;
  target.merge(wanted);
  requireNotCapturing();
  for (int attempt = 0; !scheduler.advance(target); ++attempt)
    pause(attempt);
  scheduler.observe(target);
}

bool Context::poll(const Clock &target, Clock &polled) {
  requireNotCapturing();
  if (scheduler.isObserved(target))
    return true;
  if (!polled.covers(target)) {
    polled = target;
    return false;
  }
  if (!scheduler.advance(target)) {
    pause(4);
    return false;
  }
  scheduler.observe(target);
  return true;
}

void Context::requireNotCapturing() const {
  require(thread().captures == 0, "capture", {"this is not allowed while the thread captures"});
}

void Context::requireMayBlock() const {
  requireNotCapturing();
  require(
      scheduler.halted() || scheduler.isObserved(scheduler.communication()), "nccl-pending",
      {"this may wait for the whole device, and the host has not waited for an NCCL operation"});
}

bool Context::strikes(Fault fault) {
  if (settings.fault != fault || (settings.faultGpu >= 0 && settings.faultGpu != device) ||
      ++chances != settings.faultAt)
    return false;
  say({"injecting a fault on GPU ", device});
  return true;
}

Call::Call(const char *name, Needs needs) : activity(name), context(Context::get()) {
  require(context.owner == 0 || context.owner == getpid(), "fork",
          {"a child that was forked after cuInit cannot use CUDA"});
  pthread_mutex_lock(&contextLock);
  if (needs == Needs::Context)
    require(Context::thread().hasContext && context.retains > 0, "context",
            {"this thread has no current context"});
}

Call::~Call() {
  context.memory.pinned.conceal();
  pthread_mutex_unlock(&contextLock);
}

} // namespace dtc::standin

#include "test/cuda/standins/driver/Driver.h"

using namespace dtc::standin;

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  return withContext(__func__, [&](Context &context) {
    Stream &stream = context.stream(handle);
    require(mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, "capture",
            {"the mode must be thread-local, or other threads' calls ruin the capture"});
    require(!stream.capture, "capture", {"the stream is already being captured"});
    stream.capture = std::make_shared<Capture>();
    stream.lane = 0;
    stream.capture->streams.push_back(context.handles.share<Stream>(handle));
    stream.capture->graph.lanes.emplace_back();
    ++Context::thread().captures;
  });
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus *status) {
  return withContext(__func__, [&](Context &context) {
    *status = context.stream(handle).capture ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                             : CU_STREAM_CAPTURE_STATUS_NONE;
  });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph *graph) {
  return withContext(__func__, [&](Context &context) {
    const Stream &origin = context.stream(handle);
    const std::shared_ptr<Capture> capture = origin.capture;
    require(capture && origin.lane == 0 && Context::thread().captures > 0, "capture",
            {"this thread began no capture on this stream"});
    require(capture->graph.isJoined(), "capture", {"a stream was not joined back"});
    for (const std::shared_ptr<Stream> &stream : capture->streams)
      stream->capture.reset();
    --Context::thread().captures;
    context.handles.add(graph, std::make_shared<Graph>(std::move(capture->graph)));
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return withContext(__func__, [&](Context &context) { context.handles.remove<Graph>(graph); });
}

CUresult cuGraphInstantiate(CUgraphExec *executable, CUgraph graph, unsigned long long flags) {
  return withContext(__func__, [&](Context &context) {
    context.requireMayBlock();
    context.handles.add(executable, std::make_shared<ExecutableGraph>(
                                        context.handles.get<Graph>(graph), context.scheduler));
  });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return withContext(
      __func__, [&](Context &context) { context.handles.remove<ExecutableGraph>(executable); });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream handle) {
  return withContext(__func__, [&](Context &context) {
    const Stream &stream = context.stream(handle);
    require(!stream.capture, "capture", {"a graph cannot be launched into a capture"});
    context.handles.get<ExecutableGraph>(executable).launch(stream.index, context.scheduler);
  });
}

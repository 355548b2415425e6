#include "runtime/executor/Validate.h"

#include "dtc/Error.h"
#include "runtime/format/GpuAbi.h"
#include "runtime/format/Sizes.h"
#include "runtime/format/Stages.h"
#include "runtime/format/Windows.h"

#include <algorithm>
#include <format>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace dtc::runtime {
namespace {

using namespace format;

constexpr int kMaxTickets = 1 << 20;

struct Dimension {
  std::int64_t size;
  std::int64_t stride = 1;
};

/// One list of commands.
struct Scope {
  std::string name;
  int depth = 0;
  /// Whether a rank with an empty slot skips it.
  bool isInSlot = false;
  std::set<int> openTickets;
};

std::int64_t floatWidth(ElementType type) { return widthOf(toPrecision(type)); }

class Validator {
public:
  Validator(const ProgramT &program, int stageIndex)
      : program(program), stage(*program.stages[stageIndex]), stageIndex(stageIndex) {}

  void run() {
    require(program.micro_batch_size > 0 && program.slots > 0 && program.batch_size > 0,
            "has no room for a batch");
    require((program.batch_size - 1) / program.micro_batch_size / program.mesh.data() <
                program.slots,
            "has too few slots for a batch");
    for (const auto &state : stage.states)
      check(*state);
    for (const auto &input : stage.inputs)
      check(*input);
    subject = "an origin";
    for (const auto &origin : stage.origins)
      require(origin->phase <= Phase::MAX, "has no known phase");
    subject = "the offloaded part";
    requireBytes(stage.host_offset, 0);
    subject = "a constant";
    for (const auto &constant : stage.constants)
      requireBytes(constant->offset, constant->bytes.size());
    check(stage.startup.get(), "startup");
    check(stage.step.get(), "step");
    check(stage.eval.get(), "eval");
    check(stage.refresh.get(), "refresh");
    check(stage.finish.get(), "finish");
  }

private:
  void require(bool holds, std::string_view otherwise) const {
    if (!holds)
      throw InputError(
          std::format("invalid program: {}{} {}",
                      program.stages.size() > 1 ? std::format("in stage {}, ", stageIndex) : "",
                      subject, otherwise));
  }

  void requireBytes(std::uint64_t offset, std::uint64_t bytes) const {
    require(offset <= stage.arena_bytes && bytes <= stage.arena_bytes - offset,
            "reaches outside the arena");
  }

  std::int64_t product(std::int64_t a, std::int64_t b) const {
    std::int64_t result = 0;
    require(a >= 0 && b >= 0 && !__builtin_mul_overflow(a, b, &result),
            "has a size that is negative or too large");
    return result;
  }

  /// As in elementCount, a zero does not excuse the other sizes.
  std::int64_t elementsOf(const Shape &shape) const {
    std::int64_t bound = 1;
    for (const std::int64_t size : shape)
      bound = product(bound, size == 0 ? 1 : size);
    return elementCount(shape);
  }

  std::int64_t largest(const Extent &extent) const {
    return product(extent.count(), extent.per_row() ? program.micro_batch_size : 1);
  }

  void requireArray(std::uint64_t offset, const std::vector<Dimension> &dimensions,
                    std::int64_t width = sizeof(float)) const {
    for (const Dimension &dimension : dimensions)
      if (dimension.size == 0)
        return;
    for (const Dimension &dimension : dimensions) {
      require(dimension.size > 0, "has a size that is negative or too large");
      const std::int64_t reach = product(product(dimension.size - 1, dimension.stride), width);
      requireBytes(offset, reach);
      offset += reach;
    }
    requireBytes(offset, width);
  }

  void requireAxis(Axis axis) const { require(axis <= Axis::MAX, "names no axis"); }

  void requireOrigin(int origin) const {
    require(origin >= -1 && origin < std::ssize(stage.origins), "names no origin");
  }

  int ranksAlong(Axis axis) const {
    requireAxis(axis);
    return sizeOf(program.mesh, axis);
  }

  void check(const StateT &state) {
    subject = "state " + state.name;
    require(state.role <= Role::MAX, "has no known role");
    const auto width = static_cast<std::int64_t>(byteWidth(state.type));
    requireBytes(state.offset, product(elementsOf(state.shape), width));
    product(elementsOf(state.whole_shape), width);
    if (state.coordinate) {
      requireAxis(*state.coordinate);
      require(state.role == Role::Derived && state.type == ElementType::I64 &&
                  elementCount(state.shape) == 1,
              "cannot hold a coordinate");
    }
    Shape piece = state.whole_shape;
    for (const Cut &cut : state.cuts) {
      require(cut.dimension() >= 0 && cut.dimension() < std::ssize(piece) &&
                  cut.size() == piece[cut.dimension()] && cut.size() >= 0 && cut.groups() > 0 &&
                  cut.size() % cut.groups() == 0,
              "has a cut that does not fit it");
      const std::int64_t length = cut.size() / cut.groups();
      const int ranks = ranksAlong(cut.axis());
      piece[cut.dimension()] = cut.groups() * ((length / ranks) + (length % ranks > 0 ? 1 : 0));
    }
    require(piece == state.shape, "is not the piece that its cuts leave");
  }

  void check(const InputT &input) {
    subject = "input " + input.name;
    require(std::cmp_equal(input.slot_offsets.size(), program.slots), "lacks a slot");
    const std::int64_t elements = elementsOf(input.row_shape);
    for (std::uint64_t offset : input.slot_offsets)
      requireArray(offset, {{product(program.micro_batch_size, elements)}},
                   static_cast<std::int64_t>(byteWidth(input.type)));
    for (const IndexBound &bound : input.bounds)
      require(input.type == ElementType::I64 && bound.begin() >= 0 && bound.end() <= elements,
              "has a bound on indices that it does not hold");
  }

  void check(const EntryPointT *entry, const std::string &name) {
    if (entry == nullptr)
      return;
    usedTickets.clear();
    check(entry->commands, {.name = name});
    for (const auto &output : entry->outputs)
      requireBytes(output->offset, sizeof(float));
  }

  void check(const std::vector<std::unique_ptr<CommandT>> &commands, Scope scope) {
    if (scope.depth > kMaxNesting)
      throw InputError("the program's loops and branches are nested more than " +
                       std::to_string(kMaxNesting) + " deep");
    for (std::size_t index = 0; index < commands.size(); ++index) {
      subject = "command " + std::to_string(index) + " of " + scope.name;
      check(*commands[index], scope);
    }
    subject = scope.name;
    require(scope.openTickets.empty(), "never waits for a ticket");
  }

  void check(const CommandT &command, Scope &scope) {
    require(command.slot >= -1 && command.slot < program.slots, "names no slot");
    requireOrigin(command.origin);
    const OperationUnion &operation = command.operation;
    require(operation.value != nullptr, "is empty");
    const auto inside = [&] {
      return Scope{subject, scope.depth + 1, scope.isInSlot || command.slot >= 0, {}};
    };
    switch (operation.type) {
    case Operation::Sweep:
      return check(*operation.AsSweep());
    case Operation::Matmul:
      return check(*operation.AsMatmul());
    case Operation::Attention:
      return check(*operation.AsAttention());
    case Operation::AttentionGradient:
      return check(*operation.AsAttentionGradient());
    case Operation::Convolution:
      return check(*operation.AsConvolution());
    case Operation::Pool:
      return check(*operation.AsPool());
    case Operation::ScatterAdd:
      return check(*operation.AsScatterAdd());
    case Operation::TopK:
      return check(*operation.AsTopK());
    case Operation::TapeCopy:
      return check(*operation.AsTapeCopy());
    case Operation::Loop:
      return check(*operation.AsLoop(), inside());
    case Operation::Branch:
      return check(*operation.AsBranch(), inside());
    case Operation::ZeroIfEmpty:
      return requireBytes(operation.AsZeroIfEmpty()->offset, operation.AsZeroIfEmpty()->bytes);
    case Operation::AllReduce:
      return check(*operation.AsAllReduce(), command, scope);
    case Operation::Collective:
      return check(*operation.AsCollective(), command, scope);
    case Operation::Exchange:
      return check(*operation.AsExchange(), scope);
    case Operation::Wait:
      return require(scope.openTickets.erase(operation.AsWait()->ticket) == 1, "waits for nothing");
    case Operation::NONE:
      return;
    }
  }

  void check(const SweepT &sweep) const {
    const bool isCpu = program.target == Target::Cpu;
    const auto isInCode = [&](std::int64_t function) {
      return function >= 0 && stage.code &&
             std::cmp_less(function, isCpu ? stage.code->image.size() : stage.code->kernels.size());
    };
    for (const auto &launch : sweep.launches) {
      require(isInCode(launch->function) && (launch->finish == -1 || isInCode(launch->finish)),
              "calls outside the code");
      requireOrigin(launch->origin);
      require(isCpu ? launch->grain > 0 : launch->threads > 0, "has empty tasks");
      require(std::min(launch->blocks, launch->finish_blocks) >= 0 &&
                  std::max(launch->blocks, launch->finish_blocks) <= kGpuMaxBlocks &&
                  launch->threads <= kGpuMaxThreads,
              "has a grid that no GPU takes");
      product(largest(launch->units), launch->unit_cost);
      for (std::uint64_t argument : launch->arguments)
        requireBytes(argument, 0);
    }
  }

  void check(const MatmulT &matmul) const {
    const auto requireMatrix = [&](const Matrix &matrix, const Extent &rows, const Extent &columns,
                                   std::int64_t (BatchLoop::*batchStride)() const) {
      require(matrix.row_stride() == 1 || matrix.column_stride() == 1,
              "has a matrix with no unit stride");
      std::vector<Dimension> dimensions = {{largest(rows), matrix.row_stride()},
                                           {largest(columns), matrix.column_stride()}};
      for (const BatchLoop &loop : matmul.batch)
        dimensions.push_back({largest(loop.extent()), (loop.*batchStride)()});
      requireArray(matrix.offset(), dimensions, floatWidth(matmul.type));
    };
    requireMatrix(matmul.a, matmul.m, matmul.k, &BatchLoop::a_stride);
    requireMatrix(matmul.b, matmul.k, matmul.n, &BatchLoop::b_stride);
    requireMatrix(matmul.c, matmul.m, matmul.n, &BatchLoop::c_stride);
    require(matmul.c.column_stride() == 1, "writes a transposed product");
    if (matmul.bias >= 0) {
      require(!matmul.accumulate, "both accumulates and adds a bias");
      requireArray(matmul.bias, {{largest(matmul.n)}}, floatWidth(matmul.type));
    }
  }

  void requireHeads(const AttentionT &attention, const Heads &values, std::int64_t positions,
                    std::int64_t heads) const {
    requireArray(values.offset(),
                 {{largest(attention.batch), values.batch_stride()},
                  {positions, values.position_stride()},
                  {heads, values.head_stride()},
                  {attention.head_size}},
                 floatWidth(attention.type));
  }

  void requireLikeQuery(const AttentionT &attention, const Heads &values) const {
    requireHeads(attention, values, attention.query_length, attention.heads);
  }

  void requireLikeKey(const AttentionT &attention, const Heads &values) const {
    requireHeads(attention, values, attention.key_length, attention.key_value_heads);
  }

  void check(const AttentionT &attention) const {
    require(attention.key_value_heads > 0 && attention.heads % attention.key_value_heads == 0,
            "has heads that do not form groups");
    require(attention.key_length > 0 &&
                (!attention.causal || attention.query_length == attention.key_length),
            "has the wrong number of keys");
    require(attention.all_heads == 0 || attention.all_heads >= attention.heads,
            "has more heads than the whole model");
    requireLikeQuery(attention, attention.query);
    requireLikeQuery(attention, attention.output);
    requireLikeKey(attention, attention.key);
    requireLikeKey(attention, attention.value);
    const std::int64_t linesPerRow = product(attention.heads, attention.query_length);
    requireArray(attention.log_sum_exp, {{product(largest(attention.batch), linesPerRow)}});
    if (const Heads &mask = attention.mask; attention.masked)
      requireArray(mask.offset(), {{largest(attention.batch), mask.batch_stride()},
                                   {attention.query_length, mask.position_stride()},
                                   {attention.heads, mask.head_stride()},
                                   {attention.key_length}});
    if (attention.dropout > 0)
      requireBytes(attention.random_key, sizeof(std::int64_t));
  }

  void check(const AttentionGradientT &gradient) const {
    require(gradient.forward != nullptr, "is the gradient of nothing");
    const AttentionT &forward = *gradient.forward;
    check(forward);
    requireLikeQuery(forward, gradient.output_gradient);
    requireLikeQuery(forward, gradient.query_gradient);
    requireLikeKey(forward, gradient.key_gradient);
    requireLikeKey(forward, gradient.value_gradient);
  }

  /// Bounds the numbers so that no position, even in the padding, overflows in a device.
  WindowCounts requireWindows(const std::vector<WindowAxis> &axes, std::int64_t rows,
                              std::int64_t channels) const {
    require(axes.size() == kWindowAxes && channels > 0, "has no window");
    std::int64_t padded = product(std::max<std::int64_t>(rows, 1), channels);
    std::int64_t meetings = product(channels, sizeof(float));
    for (const WindowAxis &axis : axes) {
      require(std::min({axis.inputs(), axis.outputs(), axis.taps(), axis.stride(),
                        axis.dilation()}) > 0 &&
                  std::min(axis.padding(), axis.end_padding()) >= 0,
              "has a window that is empty or stands still");
      const std::int64_t longest =
          std::max({product(axis.outputs(), axis.stride()), product(axis.taps(), axis.dilation()),
                    axis.inputs(), axis.padding(), axis.end_padding()});
      padded = product(padded, product(longest, 4));
      meetings = product(meetings, product(axis.outputs(), axis.taps()));
    }
    return WindowCounts(axes);
  }

  void check(const ConvolutionT &convolution) const {
    const std::int64_t rows = largest(convolution.batch);
    const std::int64_t in = convolution.in_channels;
    const std::int64_t out = convolution.out_channels;
    require(convolution.result <= ConvolutionResult::MAX, "is of no known kind");
    require(convolution.groups > 0 && std::min(in, out) > 0 && in % convolution.groups == 0 &&
                out % convolution.groups == 0,
            "has channels that do not form groups");
    const WindowCounts counts = requireWindows(convolution.axes, rows, std::max(in, out));
    const std::int64_t width = floatWidth(convolution.type);
    requireArray(convolution.input, {{rows * counts.inputs * in}}, width);
    requireArray(convolution.output, {{rows * counts.outputs * out}}, width);
    requireArray(convolution.weight, {{product(out * counts.taps, in / convolution.groups)}},
                 width);
    if (convolution.bias >= 0) {
      require(convolution.result == ConvolutionResult::Output, "adds a bias to a gradient");
      requireArray(convolution.bias, {{out}}, width);
    }
    if (program.target == Target::Cuda && !isPointwise(convolution)) {
      const WindowScratch needs(convolution);
      requireBytes(convolution.scratch, convolution.scratch_bytes);
      require(convolution.scratch_bytes >= needs.weightBytes &&
                  convolution.scratch_bytes - needs.weightBytes >= needs.rowBytes,
              "has too little scratch memory");
    }
  }

  void check(const PoolT &pool) const {
    require(pool.kind <= PoolKind::MAX, "is of no known kind");
    const std::int64_t rows = largest(pool.batch);
    const WindowCounts counts = requireWindows(pool.axes, rows, pool.channels);
    const std::int64_t width = floatWidth(pool.type);
    const Dimension inputs = {rows * counts.inputs * pool.channels};
    requireArray(pool.output, {{rows * counts.outputs * pool.channels}}, width);
    if (pool.input_gradient < 0 || pool.kind == PoolKind::Max)
      requireArray(pool.input, {inputs}, width);
    if (pool.input_gradient >= 0)
      requireArray(pool.input_gradient, {inputs}, width);
  }

  void check(const ScatterAddT &scatter) const {
    const std::int64_t count = largest(scatter.count);
    requireArray(scatter.indices, {{count}}, sizeof(std::int64_t));
    requireArray(scatter.updates, {{product(count, scatter.width)}});
    requireArray(scatter.destination, {{product(scatter.destination_rows, scatter.width)}});
  }

  void check(const TopKT &topK) const {
    requireArray(topK.values, {{topK.count}});
    requireArray(topK.mask, {{topK.count}}, 1);
    requireBytes(topK.k, sizeof(std::int64_t));
  }

  void check(const TapeCopyT &copy) const {
    const std::int64_t valueBytes = product(largest(copy.rows), copy.entry_bytes);
    requireBytes(copy.value, valueBytes);
    requireBytes(copy.tape, product(valueBytes, copy.entries));
    requireBytes(copy.index, sizeof(std::int64_t));
  }

  void check(const LoopT &loop, const Scope &inside) {
    requireBytes(loop.flag, 1);
    require(loop.max_trips >= 0, "has a negative limit on its trips");
    check(loop.body, inside);
  }

  void check(const BranchT &branch, const Scope &inside) {
    requireBytes(branch.flag, 1);
    check(branch.if_set, inside);
    check(branch.otherwise, inside);
  }

  void takeTicket(int ticket, Scope &scope) {
    require(ticket >= 0 && ticket < kMaxTickets && usedTickets.insert(ticket).second,
            "takes a ticket that is not free");
    scope.openTickets.insert(ticket);
  }

  /// Replicas differ in their rows, so one would skip what another waits for.
  void requireSameRows(Axis axis, const CommandT &command, const Scope &scope) const {
    require(ranksAlong(axis) == 1 || axis == Axis::Tensor || axis == Axis::Pipeline ||
                (command.slot < 0 && !scope.isInSlot),
            "is a collective that a replica with an empty slot would skip");
  }

  std::int64_t largestIn(int slot, const Extent &extent) const {
    require(slot >= 0 || !extent.per_row(), "counts the rows of no slot");
    return largest(extent);
  }

  void requireSummable(ElementType type) const {
    require(isFloat(toDType(type)), std::format("is a sum in {}", toString(toDType(type))));
  }

  void check(const AllReduceT &allReduce, const CommandT &command, Scope &scope) {
    requireSummable(allReduce.type);
    requireArray(allReduce.offset, {{largestIn(command.slot, allReduce.count)}},
                 static_cast<std::int64_t>(byteWidth(allReduce.type)));
    if (allReduce.nonzeros >= 0) {
      require(!allReduce.max, "is a sparse maximum");
      requireBytes(allReduce.nonzeros, sizeof(std::int64_t));
    }
    for (int previous = -1; const int coordinate : allReduce.among)
      require(std::exchange(previous, coordinate) < coordinate &&
                  coordinate < ranksAlong(allReduce.axis),
              "is among coordinates that do not rise along its axis");
    requireSameRows(allReduce.axis, command, scope);
    takeTicket(allReduce.ticket, scope);
  }

  void check(const CollectiveT &collective, const CommandT &command, Scope &scope) {
    require(collective.kind <= CollectiveKind::MAX, "is of no known kind");
    if (collective.kind == CollectiveKind::ReduceScatter)
      requireSummable(collective.type);
    requireAxis(collective.axis);
    const auto width = static_cast<std::int64_t>(byteWidth(collective.type));
    for (const Segment &segment : collective.segments) {
      const std::int64_t pieceBytes =
          product(product(largestIn(command.slot, segment.runs()), segment.run_length()), width);
      const std::int64_t wholeBytes = product(pieceBytes, ranksAlong(collective.axis));
      requireBytes(segment.piece(), pieceBytes);
      requireBytes(segment.whole(), wholeBytes);
      require(segment.piece() + pieceBytes <= segment.whole() ||
                  segment.whole() + wholeBytes <= segment.piece(),
              "has a piece that overlaps its whole");
    }
    if (collective.kind != CollectiveKind::Take)
      requireSameRows(collective.axis, command, scope);
    takeTicket(collective.ticket, scope);
  }

  void check(const ExchangeT &exchange, Scope &scope) {
    for (const Transfer &transfer : exchange.transfers) {
      require(transfer.peer() >= 0 && transfer.peer() < program.mesh.pipeline() &&
                  transfer.peer() != stageIndex,
              "has a peer that is no other stage");
      require(transfer.slot() >= -1 && transfer.slot() < program.slots, "names no slot");
      requireBytes(transfer.offset(), largestIn(transfer.slot(), transfer.bytes()));
    }
    takeTicket(exchange.ticket, scope);
  }

  const ProgramT &program;
  const StageT &stage;
  int stageIndex;
  std::string subject = "it";
  /// In this entry point.
  std::set<int> usedTickets;
};

} // namespace

void validate(const format::ProgramT &program) {
  if (!hasSoundMesh(program))
    throw InputError("invalid program: its mesh is impossible, or has other stages than it");
  for (int stage = 0; stage < program.mesh.pipeline(); ++stage)
    Validator(program, stage).run();
}

} // namespace dtc::runtime

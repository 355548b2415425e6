// Convolutions and poolings. Each thread makes one result from all that it depends on, so no sum is
// shared. A pixel is a row of the batch and a position in it.
#include "runtime/cuda/kernels/Basics.cuh"

namespace dtc::runtime::gpu {
namespace {

using Parameter = WindowParameter;

/// On a multiprocessor. Left to choose, ptxas spills registers to fit one more.
constexpr int kBlocks = 3;

DTC_DEVICE int64_t item() { return int64_t{blockIdx.x} * kThreads + thread(); }

/// Removes a number's lowest digit in this base.
DTC_DEVICE int64_t take(int64_t &number, int64_t base) {
  const auto rest = static_cast<int64_t>(static_cast<uint64_t>(number) / base);
  const int64_t digit = number - rest * base;
  number = rest;
  return digit;
}

/// The input position of a tap, or -1 in the padding.
DTC_DEVICE int64_t inputAt(const WindowAxisParameter &axis, int64_t output, int64_t tap) {
  const int64_t input = output * axis.stride + tap * axis.dilation - axis.padding;
  return input >= 0 && input < axis.inputs ? input : -1;
}

/// The output position whose tap meets this input position, or -1.
DTC_DEVICE int64_t outputAt(const WindowAxisParameter &axis, int64_t input, int64_t tap) {
  int64_t output = input + axis.padding - tap * axis.dilation;
  return output >= 0 && take(output, axis.stride) == 0 && output < axis.outputs ? output : -1;
}

/// A pixel of the output, or else of the input, and the other's pixels that its taps meet.
template <bool IsOutput>
class Pixel {
public:
  DTC_DEVICE Pixel(const Parameter &p, int64_t number) : p(p), row(number) {
    x = take(row, length(p.x));
    y = take(row, length(p.y));
    z = take(row, length(p.z));
  }

  /// Calls `visit(other pixel, tap)`, in the order of the taps, for as long as it returns true.
  template <typename Visit>
  DTC_DEVICE bool allOf(Visit visit) const {
#pragma unroll 1
    for (int64_t i = 0; i < p.z.taps; ++i) {
      const int64_t plane = follow(row, p.z, z, i);
#pragma unroll 1
      for (int64_t j = 0; plane >= 0 && j < p.y.taps; ++j) {
        const int64_t line = follow(plane, p.y, y, j);
#pragma unroll 1
        for (int64_t k = 0; line >= 0 && k < p.x.taps; ++k)
          if (const int64_t other = follow(line, p.x, x, k);
              other >= 0 && !visit(other, (i * p.y.taps + j) * p.x.taps + k))
            return false;
      }
    }
    return true;
  }

  template <typename Visit>
  DTC_DEVICE void forEach(Visit visit) const {
    allOf([&](int64_t other, int64_t tap) {
      visit(other, tap);
      return true;
    });
  }

  /// The other pixel at one tap, or -1.
  DTC_DEVICE int64_t at(int64_t tap) const {
    const int64_t k = take(tap, p.x.taps);
    const int64_t j = take(tap, p.y.taps);
    return follow(follow(follow(row, p.z, z, tap), p.y, y, j), p.x, x, k);
  }

  /// What an output's sum is divided by.
  DTC_DEVICE float divisor() const {
    const auto count = [&](const WindowAxisParameter &axis, int64_t output) {
      const int64_t start = output * axis.stride - axis.padding;
      const auto tapsBefore = [&](int64_t end) {
        int64_t taps = max(end - start, int64_t{0}) + axis.dilation - 1;
        take(taps, axis.dilation);
        return min(taps, axis.taps);
      };
      return p.countsPadding ? tapsBefore(axis.inputs + axis.endPadding)
                             : tapsBefore(axis.inputs) - tapsBefore(0);
    };
    return static_cast<float>(max(count(p.z, z) * count(p.y, y) * count(p.x, x), int64_t{1}));
  }

private:
  static DTC_DEVICE int64_t length(const WindowAxisParameter &axis) {
    return IsOutput ? axis.outputs : axis.inputs;
  }

  /// Appends the other's position along an axis to its number so far.
  static DTC_DEVICE int64_t follow(int64_t outer, const WindowAxisParameter &axis, int64_t own,
                                   int64_t tap) {
    const int64_t other = IsOutput ? inputAt(axis, own, tap) : outputAt(axis, own, tap);
    return outer < 0 || other < 0 ? -1 : outer * (IsOutput ? axis.inputs : axis.outputs) + other;
  }

  const Parameter &p;
  int64_t row, z, y, x;
};

using OutputPixel = Pixel<true>;
using InputPixel = Pixel<false>;

DTC_DEVICE float inputOf(const Parameter &p, int64_t pixel, int64_t channel) {
  return load(p.precision, p.input, pixel * p.groups * p.in + channel);
}

DTC_DEVICE float outputOf(const Parameter &p, int64_t pixel, int64_t channel) {
  return load(p.precision, p.output, pixel * p.groups * p.out + channel);
}

DTC_DEVICE float weightOf(const Parameter &p, int64_t out, int64_t tap, int64_t in) {
  return load(p.precision, p.weight, (out * p.taps + tap) * p.in + in);
}

/// An element of [pixels, groups, channels of a group].
struct Element {
  DTC_DEVICE Element(const Parameter &p, int64_t index, int64_t channels) : pixel(index) {
    within = take(pixel, channels);
    group = take(pixel, p.groups);
    channel = group * channels + within;
  }

  int64_t pixel, group, within, channel;
};

DTC_DEVICE bool exceeds(float value, float other) {
  return value > other || (isnan(value) && !isnan(other));
}

} // namespace

/// Copies the input into the matrix of its windows. `in` counts items of `itemBytes`.
extern "C" __global__ void __launch_bounds__(kThreads, kBlocks) unfold(const Parameter p) {
  if (item() >= p.items)
    return;
  int64_t pixel = item();
  const int64_t within = take(pixel, p.in);
  const int64_t tap = take(pixel, p.taps);
  const int64_t group = take(pixel, p.groups);
  const int64_t from = OutputPixel(p, pixel).at(tap);
  const auto copyAs = [&]<typename T>(T zero) {
    if (p.itemBytes == sizeof(T))
      at<T>(p.result)[item()] =
          from < 0 ? zero : at<T>(p.input)[(from * p.groups + group) * p.in + within];
  };
  copyAs(uint4());
  copyAs(uint32_t());
  copyAs(uint16_t());
}

/// Sums the gradients of the windows, which are fp32 values at `input`, into that of the input.
extern "C" __global__ void __launch_bounds__(kThreads, kBlocks) fold(const Parameter p) {
  if (item() >= p.items)
    return;
  const Element own(p, item(), p.in);
  float sum = 0;
  InputPixel(p, own.pixel).forEach([&](int64_t pixel, int64_t tap) {
    sum += at<float>(p.input)[((pixel * p.groups + own.group) * p.taps + tap) * p.in + own.within];
  });
  store(p.precision, p.result, item(), sum);
}

extern "C" __global__ void __launch_bounds__(kThreads, kBlocks) convolve(const Parameter p) {
  if (item() >= p.items)
    return;
  const Element own(p, item(), p.out);
  float sum = p.bias != 0 ? load(p.precision, p.bias, own.channel) : 0;
  OutputPixel(p, own.pixel).forEach([&](int64_t pixel, int64_t tap) {
#pragma unroll 1
    for (int64_t in = 0; in < p.in; ++in)
      sum += inputOf(p, pixel, own.group * p.in + in) * weightOf(p, own.channel, tap, in);
  });
  store(p.precision, p.result, item(), sum);
}

extern "C" __global__ void __launch_bounds__(kThreads, kBlocks)
    convolveInputGradient(const Parameter p) {
  if (item() >= p.items)
    return;
  const Element own(p, item(), p.in);
  float sum = 0;
  InputPixel(p, own.pixel).forEach([&](int64_t pixel, int64_t tap) {
#pragma unroll 1
    for (int64_t out = own.group * p.out; out < (own.group + 1) * p.out; ++out)
      sum += outputOf(p, pixel, out) * weightOf(p, out, tap, own.within);
  });
  store(p.precision, p.result, item(), sum);
}

/// Writes an fp32 weight for each part of the output's pixels: that part's share of the gradient.
extern "C" __global__ void __launch_bounds__(kThreads, kBlocks)
    convolveWeightGradient(const Parameter p) {
  if (item() >= p.items)
    return;
  // Neighbouring threads read neighbouring channels.
  const Element own(p, item(), p.out);
  int64_t part = own.pixel;
  const int64_t in = take(part, p.in);
  const int64_t tap = take(part, p.taps);
  float sum = 0;
#pragma unroll 1
  for (int64_t pixel = part; pixel < p.outputPixels; pixel += p.parts)
    if (const int64_t from = OutputPixel(p, pixel).at(tap); from >= 0)
      sum += outputOf(p, pixel, own.channel) * inputOf(p, from, own.group * p.in + in);
  at<float>(p.result)[((part * p.groups * p.out + own.channel) * p.taps + tap) * p.in + in] = sum;
}

extern "C" __global__ void __launch_bounds__(kThreads, kBlocks) pool(const Parameter p) {
  if (item() >= p.items)
    return;
  const Element own(p, item(), 1);
  const OutputPixel window(p, own.pixel);
  float result = p.isMax ? -INFINITY : 0;
  window.forEach([&](int64_t pixel, int64_t) {
    const float value = inputOf(p, pixel, own.channel);
    if (!p.isMax)
      result += value;
    else if (exceeds(value, result))
      result = value;
  });
  store(p.precision, p.result, item(), p.isMax ? result : result / window.divisor());
}

extern "C" __global__ void __launch_bounds__(kThreads, kBlocks) poolGradient(const Parameter p) {
  if (item() >= p.items)
    return;
  const Element own(p, item(), 1);
  const float value = p.isMax ? inputOf(p, own.pixel, own.channel) : 0;
  float sum = 0;
  InputPixel(p, own.pixel).forEach([&](int64_t pixel, int64_t ownTap) {
    const OutputPixel window(p, pixel);
    const auto beats = [&](int64_t rival, int64_t tap) {
      const float other = inputOf(p, rival, own.channel);
      return tap < ownTap ? exceeds(value, other) : !exceeds(other, value);
    };
    if (!p.isMax)
      sum += outputOf(p, pixel, own.channel) / window.divisor();
    else if (window.allOf(beats))
      sum += outputOf(p, pixel, own.channel);
  });
  store(p.precision, p.result, item(), sum);
}

} // namespace dtc::runtime::gpu

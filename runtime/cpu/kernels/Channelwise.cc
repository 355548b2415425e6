// Windows that keep the channels apart: depthwise convolutions and poolings. A lane is a channel.
#include "runtime/cpu/kernels/Blocks.h"
#include "runtime/cpu/kernels/Cursor.h"
#include "runtime/cpu/kernels/Entries.h"

#include <limits>
#include <span>

namespace dtc::runtime::DTC_ISA {
namespace {

using Taps = std::span<const Tap>;

constexpr float kLowest = -std::numeric_limits<float>::infinity();

[[gnu::always_inline]] inline auto isNan(Vector lanes) {
  return lanes != lanes; // NOLINT(misc-redundant-expression)
}

/// Room for two lists of taps: all of them, and those of a window that meets the padding.
std::size_t tapFloats(const Walk &walk) {
  return roundUp(2 * walk.taps() * std::int64_t{sizeof(Tap) / sizeof(float)}, kCacheLineFloats);
}

/// Calls `visit(cursor, the taps within the source)` at each place. It takes tapFloats of scratch.
template <typename Visit>
[[gnu::always_inline]] inline void forEachWindow(const Walk &walk, Span places, void *scratch,
                                                 Visit visit) {
  const std::span all(static_cast<Tap *>(scratch), walk.taps());
  for (std::int64_t index = 0; index < walk.taps(); ++index)
    all[index] = tapAt(walk, index);
  Tap *some = all.data() + all.size();
  Cursor cursor(walk, places.first);
  for (std::int64_t left = places.count; left > 0; --left, cursor.advance()) {
    const auto isReached = [&](const Tap &tap) { return cursor.reaches(tap); };
    visit(cursor, cursor.isInside()
                      ? Taps(all)
                      : Taps(some, std::copy_if(all.begin(), all.end(), some, isReached)));
  }
}

/// `Count` whole vectors of channels, or for 0 the last few channels.
template <int Count>
struct Channels {
  using Vectors = std::array<Vector, std::max(Count, 1)>;

  std::int64_t first;
  std::int64_t few = 0;

  template <typename T>
  [[gnu::always_inline]] Vectors read(const T *pixel) const {
    if constexpr (Count == 0)
      return {loadFew(pixel + first, few)};
    return map([&](int i) { return load(pixel + first + (i * kLanes)); });
  }

  template <typename T>
  [[gnu::always_inline]] void write(T *pixel, const Vectors &values) const {
    if constexpr (Count == 0) {
      std::array<T, kLanes> all;
      store(all.data(), values.front());
      std::copy_n(all.begin(), few, pixel + first);
    }
#pragma unroll
    for (int i = 0; i < Count; ++i)
      store(pixel + first + (i * kLanes), values[i]);
  }

  template <typename Element>
  [[gnu::always_inline]] static Vectors map(Element element) {
    Vectors values;
#pragma unroll
    for (int i = 0; i < std::max(Count, 1); ++i)
      values[i] = element(i);
    return values;
  }
};

template <typename Visit>
[[gnu::always_inline]] inline void forEachChannels(std::int64_t count, Visit visit) {
  constexpr int kVectors = 4;
  std::int64_t first = 0;
  for (; first + (kVectors * kLanes) <= count; first += kVectors * kLanes)
    visit(Channels<kVectors>{first});
  for (; first + kLanes <= count; first += kLanes)
    visit(Channels<1>{first});
  if (first < count)
    visit(Channels<0>{first, count - first});
}

template <typename T>
void correlateChannelsAs(const Correlation &job, Span places, float *scratch) {
  const Rows weights = {scratch + tapFloats(job.walk), roundUp(job.columns, kLanes)};
  for (std::int64_t index = 0; index < job.walk.taps(); ++index)
    copyBlock(job.weight.shifted(tapAt(job.walk, index).weightTap * job.tapStride), 1, job.columns,
              weights.from(index, 0));
  const Strided source = job.source;
  const Strided target = job.target;
  const T *bias = job.bias.at<T>(0);
  forEachWindow(job.walk, places, scratch, [&](const Cursor &cursor, Taps taps) {
    forEachChannels(job.columns, [&](auto channels) {
      auto sums = bias != nullptr ? channels.read(bias) : decltype(channels.read(bias)){};
      for (const Tap &tap : taps) {
        const auto values = channels.read(source.at<T>(cursor.source + tap.pixels));
        const auto factors = channels.read(weights[tap.index]);
        sums = channels.map([&](int i) { return sums[i] + (values[i] * factors[i]); });
      }
      channels.write(target.at<T>(cursor.target), sums);
    });
  });
}

template <typename T>
void correlateChannelsBackwardAs(const Correlation &job, float *scratch) {
  // Runs of places are summed apart, since one long sum would lose digits.
  constexpr std::int64_t kRunPlaces = 512;
  const Rows sums = {scratch + tapFloats(job.walk), roundUp(job.columns, kLanes)};
  const Rows totals = sums.from(job.walk.taps(), 0);
  const std::int64_t floats = job.walk.taps() * sums.stride;
  const Strided source = job.source;
  std::fill_n(sums.data, 2 * floats, 0.0F);
  for (std::int64_t place = 0; place < job.walk.places(); place += kRunPlaces) {
    const Span run = {place, std::min(kRunPlaces, job.walk.places() - place)};
    forEachWindow(job.walk, run, scratch, [&](const Cursor &cursor, Taps taps) {
      const std::int64_t window = cursor.source;
      forEachChannels(job.columns, [&](auto channels) {
        const auto gradient = channels.read(job.target.at<T>(cursor.target));
        for (const Tap &tap : taps) {
          const auto values = channels.read(source.at<T>(window + tap.pixels));
          const auto before = channels.read(sums[tap.index]);
          channels.write(sums[tap.index], channels.map([&](int i) {
            return before[i] + (values[i] * gradient[i]);
          }));
        }
      });
    });
    for (std::int64_t i = 0; i < floats; ++i)
      totals.data[i] += std::exchange(sums.data[i], 0.0F);
  }
  for (std::int64_t index = 0; index < job.walk.taps(); ++index)
    copyBlock(totals.from(index, 0).transposed(), job.columns, 1,
              job.weight.shifted(tapAt(job.walk, index).weightTap * job.tapStride).transposed());
}

template <typename T, typename Some>
[[gnu::always_inline]] inline auto largestOf(const Strided &source, std::int64_t window, Taps taps,
                                             Some channels) {
  auto best = channels.map([](int) { return splat(kLowest); });
  for (const Tap &tap : taps) {
    const auto values = channels.read(source.at<T>(window + tap.pixels));
    best =
        channels.map([&](int i) { return isNan(values[i]) ? values[i] : max(values[i], best[i]); });
  }
  return best;
}

float divisorOf(const Pooling &job, const Cursor &cursor, Taps taps) {
  const std::int64_t count =
      job.padded != nullptr ? cursor.countTapsOf(*job.padded) : std::ssize(taps);
  return static_cast<float>(std::max<std::int64_t>(count, 1));
}

template <typename T>
void poolAs(const Pooling &job, Span places, float *scratch) {
  forEachWindow(job.walk, places, scratch, [&](const Cursor &cursor, Taps taps) {
    T *target = job.target.at<T>(cursor.target);
    if (job.isMax)
      return forEachChannels(job.columns, [&](auto channels) {
        channels.write(target, largestOf<T>(job.source, cursor.source, taps, channels));
      });
    const float divisor = divisorOf(job, cursor, taps);
    forEachChannels(job.columns, [&](auto channels) {
      decltype(channels.read(target)) sums = {};
      for (const Tap &tap : taps) {
        const auto values = channels.read(job.source.at<T>(cursor.source + tap.pixels));
        sums = channels.map([&](int i) { return sums[i] + values[i]; });
      }
      channels.write(target, channels.map([&](int i) { return sums[i] / divisor; }));
    });
  });
}

/// Adds each window's gradient to `sums`, which start at that pixel.
template <typename T>
void spreadGradients(const Pooling &job, Span places, std::int64_t firstPixel, Rows sums,
                     float *scratch) {
  const Strided source = job.source;
  forEachWindow(job.walk, places, scratch, [&](const Cursor &cursor, Taps taps) {
    const std::int64_t window = cursor.source;
    const float divisor = job.isMax ? 1 : divisorOf(job, cursor, taps);
    forEachChannels(job.columns, [&](auto channels) {
      const auto addTo = [&](const Tap &tap, auto share) {
        float *sum = sums[window + tap.pixels - firstPixel];
        const auto before = channels.read(sum);
        channels.write(sum, channels.map([&](int i) { return before[i] + share(i); }));
      };
      auto gradient = channels.read(job.target.at<T>(cursor.target));
      if (!job.isMax) {
        gradient = channels.map([&](int i) { return gradient[i] / divisor; });
        for (const Tap &tap : taps)
          addTo(tap, [&](int i) { return gradient[i]; });
        return;
      }
      // The first of the largest takes the gradient, and leaves the others none.
      const auto best = largestOf<T>(source, window, taps, channels);
      for (const Tap &tap : taps) {
        const auto values = channels.read(source.at<T>(window + tap.pixels));
        addTo(tap, [&](int i) {
          const auto wins = (values[i] == best[i]) | isNan(values[i]);
          const Vector share = wins ? gradient[i] : Vector{};
          gradient[i] = wins ? Vector{} : gradient[i];
          return share;
        });
      }
    });
  });
}

} // namespace

std::size_t correlateChannelsScratch(const Correlation &job) {
  return tapFloats(job.walk) + (2 * job.walk.taps() * roundUp(kCorrelationColumns, kLanes));
}

void correlateChannels(const Correlation &job, Span places, float *scratch) {
  format::withType(job.source.precision,
                   [&]<typename T>() { correlateChannelsAs<T>(job, places, scratch); });
}

void correlateChannelsBackward(const Correlation &job, Span, float *scratch) {
  format::withType(job.source.precision,
                   [&]<typename T>() { correlateChannelsBackwardAs<T>(job, scratch); });
}

std::size_t poolScratch(const Pooling &job) {
  return tapFloats(job.walk) +
         (job.sourceGradient.isNarrow() ? job.walk.sourcesPerRow() * job.columns : 0);
}

void pool(const Pooling &job, Span places, float *scratch) {
  format::withType(job.target.precision, [&]<typename T>() { poolAs<T>(job, places, scratch); });
}

void poolBackward(const Pooling &job, Span places, float *scratch) {
  const std::int64_t pixels = job.walk.sourcesPerRow();
  const std::int64_t firstPixel = places.first / places.count * pixels;
  const Strided result = job.sourceGradient.from(firstPixel, 0);
  const Rows sums = result.isNarrow() ? Rows{scratch + tapFloats(job.walk), job.columns}
                                      : Rows{result.at<float>(0), result.rowStride};
  for (std::int64_t pixel = 0; pixel < pixels; ++pixel)
    std::fill_n(sums[pixel], job.columns, 0.0F);
  format::withType(job.target.precision, [&]<typename T>() {
    spreadGradients<T>(job, places, firstPixel, sums, scratch);
  });
  if (result.isNarrow())
    copyBlock(sums, pixels, job.columns, result);
}

} // namespace dtc::runtime::DTC_ISA

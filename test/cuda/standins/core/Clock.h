#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace dtc::standin {

/// An operation's place: it is the `tick`th of its stream, counting from 1.
struct Moment {
  std::size_t stream = 0;
  std::uint64_t tick = 0;
};

/// A vector clock: how many operations of each stream are known to come before.
class Clock {
public:
  std::uint64_t operator[](std::size_t stream) const {
    return stream < ticks.size() ? ticks[stream] : 0;
  }

  bool covers(Moment moment) const { return (*this)[moment.stream] >= moment.tick; }

  bool covers(const Clock &other) const {
    for (std::size_t stream = 0; stream < other.ticks.size(); ++stream)
      if (!covers(Moment{stream, other.ticks[stream]}))
        return false;
    return true;
  }

  void merge(Moment moment) {
    ticks.resize(std::max(ticks.size(), moment.stream + 1));
    ticks[moment.stream] = std::max(ticks[moment.stream], moment.tick);
  }

  void merge(const Clock &other) {
    for (std::size_t stream = 0; stream < other.ticks.size(); ++stream)
      merge(Moment{stream, other.ticks[stream]});
  }

  Moment advance(std::size_t stream) {
    const Moment next{stream, (*this)[stream] + 1};
    merge(next);
    return next;
  }

private:
  std::vector<std::uint64_t> ticks;
};

} // namespace dtc::standin

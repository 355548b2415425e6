#include "test/cuda/standins/nccl/Exchange.h"

#include <cstdio>

namespace dtc::standin::nccl {
namespace {

constexpr unsigned kGenerationBits = 26;
constexpr std::uint64_t kGenerationMask = (std::uint64_t{1} << kGenerationBits) - 1;

template <std::size_t Size>
void copyText(std::array<char, Size> &target, const std::string &text) {
  std::snprintf(target.data(), Size, "%s", text.c_str());
}

std::string pendingOperations() {
  std::multimap<int, std::string> lines;
  for (const Board *board : Board::opened()) {
    std::string line;
    for (const Side side : {Host, Device})
      if (const Desk &desk = board->desks[side]; desk.generation % 2)
        line += join({side == Host ? " the host" : " the device", " waits in ",
                      desk.description.data(), "."});
    lines.emplace(board->gpu, line.empty() ? " nothing is pending." : line);
  }
  std::string result;
  for (const auto &[gpu, line] : lines)
    result += join({"\n  GPU ", gpu, ":", line});
  return result;
}

} // namespace

void Patience::check() const {
  const std::int64_t seconds = Context::get().settings.patienceSeconds;
  if (std::time(nullptr) - start > seconds)
    violate("nccl-timeout", {"it has waited for ", seconds, " s", pendingOperations()});
}

Exchange::Exchange(Side side, const std::string &description)
    : side(side), desk(Board::own().desks[side]) {
  require(desk.generation % 2 == 0, "nccl-order", {"another thread is in a blocking NCCL call"});
  copyText(desk.description, description);
}

Exchange::~Exchange() {
  desk.blockedOn = 0;
  desk.generation += desk.generation % 2;
  for (std::uint32_t i = desk.count.exchange(0); i > 0; --i)
    desk.posts[i - 1].key = 0;
}

void Exchange::post(std::uint64_t key, const std::string &signature,
                    std::span<const std::byte> bytes, int readers) {
  require(desk.count < desk.posts.size() && bytes.size() <= desk.payload.size() - payloadUsed,
          "not-simulated", {"a group of more than 1 GiB or 65536 parts"});
  Post &post = desk.posts[desk.count];
  post.unread = readers;
  post.offset = payloadUsed;
  post.bytes = bytes.size();
  copyText(post.signature, signature);
  std::copy(bytes.begin(), bytes.end(), desk.payload.begin() + payloadUsed);
  payloadUsed += bytes.size();
  post.key = key;
  ++desk.count;
}

std::size_t Exchange::want(Board &peer, std::uint64_t key, const std::string &signature) {
  wants.push_back({&peer, key, signature});
  return wants.size() - 1;
}

/// A post stays as it is until all its readers have counted down, so this needs no lock.
bool Exchange::tryToMeet(Want &want) const {
  Desk &theirs = want.peer->desks[side];
  for (Post &post : std::span(theirs.posts).first(theirs.count)) {
    if (post.key != want.key)
      continue;
    require(want.signature == post.signature.data(), "nccl-mismatch",
            {"GPU ", Board::own().gpu, " is in ", want.signature, ", and GPU ", want.peer->gpu,
             " in ", post.signature.data()});
    const auto bytes = std::span(theirs.payload).subspan(post.offset, post.bytes);
    want.bytes.assign(bytes.begin(), bytes.end());
    --post.unread;
    return true;
  }
  return false;
}

bool Exchange::poll() {
  // All is posted by now.
  desk.generation |= 1;
  bool hasAll = true;
  std::uint64_t blockedOn = 0;
  for (Want &want : wants) {
    if (want.isMet)
      continue;
    const std::atomic<std::uint64_t> &generation = want.peer->desks[side].generation;
    const std::uint64_t before = generation;
    want.isMet = tryToMeet(want);
    hasAll &= want.isMet;
    if (!want.isMet && !blockedOn && before % 2 && generation == before)
      blockedOn = want.peer->id << kGenerationBits | (before & kGenerationMask);
  }
  desk.blockedOn = blockedOn;
  const auto posts = std::span(desk.posts).first(desk.count);
  if (hasAll &&
      std::all_of(posts.begin(), posts.end(), [](const Post &post) { return post.unread == 0; }))
    return true;
  checkForDeadlock();
  patience.check();
  return false;
}

/// Each link says that one exchange cannot end before another does. That stays true, so a ring of
/// links is a deadlock however stale they are.
void Exchange::checkForDeadlock() const {
  std::uint64_t link = desk.blockedOn;
  for (std::size_t hops = 0; link && hops < std::tuple_size_v<Board::Roster>; ++hops) {
    const Board *board = Board::open(link >> kGenerationBits);
    if (!board)
      return;
    const Desk &next = board->desks[side];
    const std::uint64_t onward = next.blockedOn;
    if ((next.generation ^ link) & kGenerationMask)
      return;
    if (&next == &desk)
      violate("nccl-deadlock", {"ranks wait for each other", pendingOperations()});
    link = onward;
  }
}

void Exchange::finish(Context &context) {
  for (int attempt = 0; !poll(); ++attempt)
    context.pause(attempt);
}

} // namespace dtc::standin::nccl

#include "compiler/interpreter/Rendezvous.h"

namespace dtc::interpreter {

size_t Rendezvous::post(int64_t rank, mlir::Operation *collective, std::vector<Tensor> terms) {
  std::scoped_lock lock(mutex);
  std::vector<Post> &posts = members[rank].posts;
  posts.push_back({collective, std::move(terms)});
  changed.notify_all();
  return posts.size() - 1;
}

std::vector<std::vector<Tensor>> Rendezvous::collect(size_t number) {
  std::unique_lock lock(mutex);
  std::vector<std::vector<Tensor>> terms;
  for (auto [rank, member] : llvm::enumerate(members)) {
    changed.wait(lock, [&] { return member.posts.size() > number || member.left; });
    if (member.posts.size() <= number)
      throw Abandoned("rank {0} never joins this collective", rank);
    if (member.posts[number].collective != members.front().posts[number].collective)
      throw Fault("rank {0} and rank 0 meet in different collectives", rank);
    terms.push_back(member.posts[number].terms);
  }
  return terms;
}

void Rendezvous::leave(int64_t rank) {
  std::scoped_lock lock(mutex);
  members[rank].left = true;
  changed.notify_all();
}

} // namespace dtc::interpreter

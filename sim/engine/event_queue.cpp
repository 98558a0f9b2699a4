#include "sim/engine/event_queue.h"

#include <algorithm>
#include <span>
#include <utility>

namespace stepcast {

EventQueue::EventQueue(int timers) : timers_(timers) {
  for (int timer = 0; timer < timers; ++timer) nodes_.push_back({timer, timer});
  grow();
}

[[gnu::noinline]] EventQueue::Entry EventQueue::add_bucket(Duration time) {
  Entry entry{time, std::exchange(emptied_, no_bucket)};
  if (entry.bucket == no_bucket) {
    if (free_buckets_.empty()) grow();
    entry.bucket = free_buckets_.back();
    free_buckets_.pop_back();
  }
  update_tree(entry);
  return entry;
}

[[gnu::noinline]] void EventQueue::free_emptied() {
  free_buckets_.push_back(emptied_);
  update_tree({never, std::exchange(emptied_, no_bucket)});
}

void EventQueue::update_tree(Entry entry) {
  const std::span tree(tree_);
  std::size_t index = entry.bucket - timers_ + buckets_;
  for (tree[index] = entry; index > 1; tree[index /= 2] = entry) {
    const Entry sibling = tree[index ^ 1];
    const int if_later = -static_cast<int>(sibling.time.count() < entry.time.count());
    entry = {Duration(std::min(entry.time.count(), sibling.time.count())),
             entry.bucket ^ ((entry.bucket ^ sibling.bucket) & if_later)};
  }
}

[[gnu::noinline]] void EventQueue::grow() {
  const int before = std::exchange(buckets_, std::max(2 * buckets_, 1));
  const std::vector<Entry> old = std::exchange(tree_, std::vector<Entry>(2UL * buckets_));
  for (int leaf = before; leaf < 2 * before; ++leaf) update_tree(old[leaf]);
  for (int bucket = timers_ + before; bucket < timers_ + buckets_; ++bucket) {
    nodes_.push_back({bucket, bucket});
    free_buckets_.push_back(bucket);
  }
}

}  // namespace stepcast

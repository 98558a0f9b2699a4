#include "workload/program/buckets.h"

#include <algorithm>

#include "workload/models/totals.h"

namespace stepcast {
namespace {

bool is_same_collective(const Task& a, const Task& b) {
  const auto* one = std::get_if<Communication>(&a.work);
  const auto* other = std::get_if<Communication>(&b.work);
  return one != nullptr && other != nullptr && one->kind == other->kind && one->slot == other->slot;
}

}  // namespace

std::vector<Bucket> fill_buckets(const TrainingStep& step, Bucket all, std::int64_t size) {
  std::vector<Bucket> buckets;
  std::int64_t filled = 0;
  for (int position = all.last, last = all.last; position >= all.first; --position) {
    filled += stored_parameters(step.graph_at(position), step.stores_tied_weight(position));
    if (filled < size && position > all.first) continue;
    buckets.push_back({position, last});
    last = position - 1;
    filled = 0;
  }
  std::ranges::reverse(buckets);
  return buckets;
}

Block merge_into_bucket(const std::vector<Block>& blocks,
                        const std::vector<std::optional<int>>& members, const std::string& what) {
  Block bucket;
  std::vector<Task>& merged = bucket.tasks;
  for (int offset = 0; offset < length(members); ++offset) {
    if (!members[offset]) continue;
    const std::vector<Task>& own = blocks[*members[offset]].tasks;
    auto next = merged.begin();
    for (int index = 0; index < length(own); ++index, ++next) {
      const Task& task = own[index];
      const auto* call = std::get_if<Communication>(&task.work);
      const auto same = std::find_if(
          next, merged.end(), [&](const Task& each) { return is_same_collective(each, task); });
      if (same == merged.end()) {
        const std::string name =
            call != nullptr ? std::string(name_of(call->kind)) + " bucket of " + what : task.name;
        next = merged.insert(next, {name, task.work, task.stream});
      } else {
        next = same;
        std::get<Communication>(next->work).bytes += std::get<Communication>(task.work).bytes;
      }
      next->parts.push_back({*members[offset], index, offset});
    }
  }
  return bucket;
}

}  // namespace stepcast

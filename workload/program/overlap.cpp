#include "workload/program/overlap.h"

#include <algorithm>
#include <array>
#include <utility>

namespace stepcast {
namespace {

template <class Shape>
bool has_shape(const Task& task) {
  const auto* kernel = std::get_if<Kernel>(&task.work);
  return kernel != nullptr && std::holds_alternative<Shape>(*kernel);
}

bool is_call(const Task& task) { return std::holds_alternative<Communication>(task.work); }
bool exchanges_tokens(const Task& task) { return task.of_experts && is_call(task); }

/// A pair with experts hides their exchanges, and any other pair the collectives that it would wait
/// for.
bool is_hidden_by_pair(const Task& task, bool has_experts) {
  return has_experts ? exchanges_tokens(task) : is_call(task) && task.stream == main_stream;
}

bool reads(const Dependent& reader, int task) { return std::ranges::count(reader.reads, task) > 0; }

/// For a task that is about to join the block. A communicator runs its calls in order, whichever
/// streams they are on.
void follow_calls_on_its_communicator(const Block& block, Task& task) {
  const auto* call = std::get_if<Communication>(&task.work);
  for (int earlier = length(block.tasks) - 1; call != nullptr && earlier >= 0; --earlier) {
    const auto* other = std::get_if<Communication>(&block.tasks[earlier].work);
    if (other == nullptr || other->slot != call->slot) continue;
    if (block.tasks[earlier].stream != task.stream) task.after.push_back(earlier);
    return;
  }
}

/// Cuts a matmul into `pieces`, leaves the `first` of them in `task`, and returns the rest. Only
/// one of the two parts lists the operators, so that `verify` evaluates them once.
Task cut_matmul(Task& task, int first, int pieces, bool rest_has_ops) {
  std::get<MatmulShape>(std::get<Kernel>(task.work)).pieces = pieces;
  const double share = 1.0 * first / pieces;
  Task rest = task;
  const auto scale = [](Task& part, double factor) {
    auto& shape = std::get<MatmulShape>(std::get<Kernel>(part.work));
    shape.share *= factor;
    shape.traffic = shape.traffic.scaled(factor);
  };
  scale(task, share);
  scale(rest, 1 - share);
  task.releases = rest.acquires = {};
  std::erase_if(task.tensors, [](const NamedBytes& each) { return each.bytes < Bytes(); });
  std::erase_if(rest.tensors, [](const NamedBytes& each) { return each.bytes > Bytes(); });
  (rest_has_ops ? task : rest).ops.clear();
  rest.after.clear();
  rest.launches = {0, std::min(task.launches.single, pieces - 1)};
  return rest;
}

class Overlapper {
 public:
  Overlapper(std::vector<Dependent> tasks, int stream)
      : tasks_(std::move(tasks)), stream_(stream), placed_(tasks_.size()) {
    const auto cuts = std::ranges::count_if(tasks_, &Dependent::splits_matmul);
    block_.tasks.reserve(tasks_.size() + cuts);
  }

  Block run() && {
    for (int index = 0; index < length(tasks_); ++index) {
      // A collective without a reader here stays on the main stream, or the block could end before
      // it.
      const auto is_reader = [&](const Dependent& other) { return reads(other, index); };
      const bool gains = tasks_[index].overlappable_ranks > 0 &&
                         (tasks_[index].splits_matmul || has_compute_to_overlap(index));
      if (gains && std::ranges::any_of(tasks_, is_reader)) {
        place_overlapped(index);
      } else {
        place_on_main(index);
      }
    }
    return std::move(block_);
  }

 private:
  int append(Task task) {
    if (task.stream != stream_) last_on_main_ = length(block_.tasks);
    block_.tasks.push_back(std::move(task));
    return length(block_.tasks) - 1;
  }

  /// Whether a matmul or attention runs between this collective and its first reader.
  [[nodiscard]] bool has_compute_to_overlap(int index) const {
    for (int later = index + 1; later < length(tasks_) && !reads(tasks_[later], index); ++later) {
      if (is_matmul_or_attention(tasks_[later].task)) return true;
    }
    return false;
  }

  void place_overlapped(int index) {
    Dependent& collective = tasks_[index];
    Task task = std::move(collective.task);
    task.stream = stream_;
    if (last_on_main_ >= 0) task.after = {last_on_main_};
    const bool splits = collective.splits_matmul && !has_compute_to_overlap(index);
    const bool gathers = std::get<Communication>(task.work).kind == CollectiveKind::all_gather;
    const bool cuts_producer = splits && !gathers && index > 0 && reads(collective, index - 1) &&
                               has_shape<MatmulShape>(block_.tasks[placed_[index - 1]]);
    const int producer = last_on_main_;
    placed_[index] = append(std::move(task));
    if (cuts_producer)
      append(cut_matmul(block_.tasks[producer], 1, collective.overlappable_ranks, false));
    if (splits && gathers) gather_to_cut_for_ = index;
  }

  void place_on_main(int index) {
    Task task = std::move(tasks_[index].task);
    const bool awaited = gather_to_cut_for_ >= 0 && reads(tasks_[index], gather_to_cut_for_);
    const int gather = awaited ? std::exchange(gather_to_cut_for_, -1) : -1;
    const auto follow_side_tasks = [&](Task& reader, int except) {
      for (const int source : tasks_[index].reads) {
        if (source != except && block_.tasks[placed_[source]].stream == stream_)
          reader.after.push_back(placed_[source]);
      }
    };
    follow_calls_on_its_communicator(block_, task);
    if (awaited && has_shape<MatmulShape>(task)) {
      const int pieces = tasks_[gather].overlappable_ranks;
      Task last_part = cut_matmul(task, pieces - 1, pieces, true);
      follow_side_tasks(task, gather);
      append(std::exchange(task, std::move(last_part)));
    }
    follow_side_tasks(task, -1);
    placed_[index] = append(std::move(task));
  }

  std::vector<Dependent> tasks_;
  int stream_;
  Block block_;
  /// By task: its place in the block.
  std::vector<int> placed_;
  int last_on_main_ = -1;
  int gather_to_cut_for_ = -1;
};

}  // namespace

std::vector<int> early_order(const std::vector<Dependent>& tasks) {
  std::vector<int> order;
  for (int index = 0; index < length(tasks); ++index) {
    auto place = order.end();
    for (auto earlier = order.rbegin(); tasks[index].overlappable_ranks > 0 &&
                                        earlier != order.rend() && !reads(tasks[index], *earlier);
         ++earlier) {
      if (!is_matmul_or_attention(tasks[*earlier].task)) continue;
      place = std::next(earlier).base();
      break;
    }
    order.insert(place, index);
  }
  return order;
}

Block overlap_collectives(std::vector<Dependent> tasks, int stream) {
  return Overlapper(std::move(tasks), stream).run();
}

bool is_matmul_or_attention(const Task& task) {
  return has_shape<MatmulShape>(task) || has_shape<AttentionShape>(task);
}

Block interleave_passes(const std::vector<Task>& forward, const std::vector<Task>& backward,
                        int stream) {
  const bool has_experts = std::ranges::any_of(forward, exchanges_tokens) ||
                           std::ranges::any_of(backward, exchanges_tokens);
  struct Pass {
    const std::vector<Task>* tasks;
    /// The places in the block of those taken so far, and of the last one from the main stream.
    std::vector<int> placed;
    int last_on_main = -1;
    /// Its collectives from this place on have not yet had the other pass beside them.
    int unhidden = 0;
    [[nodiscard]] bool is_done() const { return placed.size() == tasks->size(); }
  };
  std::array<Pass, 2> passes{{{&forward}, {&backward}}};
  Block block;
  std::vector<bool> hides;
  for (int turn = 1; !passes[0].is_done() || !passes[1].is_done(); turn = 1 - turn) {
    Pass& pass = passes.at(turn);
    for (pass.unhidden = length(block.tasks); !pass.is_done();) {
      Task task = (*pass.tasks)[pass.placed.size()];
      task.of_partner = turn == 1;
      for (int& earlier : task.after) earlier = pass.placed[earlier];
      const bool is_on_main = task.stream == main_stream;
      if (is_on_main && pass.last_on_main >= 0) task.after.push_back(pass.last_on_main);
      const auto is_in_flight = [&](int earlier) {
        return earlier >= pass.unhidden && hides[earlier];
      };
      if (!exchanges_tokens(task) && std::ranges::any_of(task.after, is_in_flight)) break;

      hides.push_back(is_hidden_by_pair(task, has_experts));
      if (is_on_main) pass.last_on_main = length(block.tasks);
      if (hides.back()) task.stream = stream;
      follow_calls_on_its_communicator(block, task);
      pass.placed.push_back(length(block.tasks));
      block.tasks.push_back(std::move(task));
    }
  }
  return block;
}

}  // namespace stepcast

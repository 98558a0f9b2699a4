#pragma once

// How the members of a process group find the calls that belong together.

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "sim/engine/task_queues.h"

namespace stepcast {

inline constexpr int no_stream = -1;

/// A call that waits without occupying its stream.
struct PostedCall {
  int rank = 0;
  TaskQueues::QueueEntry ticket;
};

/// Where the n-th calls of all the members of a group wait for each other.
struct Rendezvous {
  Rendezvous(const Task& first_task, int rank) : task(&first_task), first_rank(rank) {}

  /// The first call to arrive. The others must match it.
  const Task* task;
  int first_rank;
  int arrived = 0;
  /// The streams that wait here, as a list linked by `StreamState::next_waiter`.
  int first_waiter = no_stream;
  bool started = false;
  bool delivered = false;
  std::optional<PostedCall> passive_receive;

  [[nodiscard]] bool matches(const Task& other) const {
    if (task == &other) return true;
    const auto& expected = std::get<Communication>(task->work);
    const auto& call = std::get<Communication>(other.work);
    return call.kind == expected.kind && call.bytes == expected.bytes;
  }
};

/// A group's rendezvous, by sequence number. Eager sends let several be open at once.
class RendezvousQueue {
 public:
  explicit RendezvousQueue(int members) : members_(members) {}

  [[nodiscard]] int members() const { return members_; }
  /// Includes some that are complete.
  [[nodiscard]] const std::vector<Rendezvous>& stored() const { return stored_; }
  Rendezvous& operator[](std::int64_t number) { return stored_[number - first_number_]; }
  const Rendezvous& operator[](std::int64_t number) const {
    return stored_[number - first_number_];
  }
  [[nodiscard]] bool is_complete(const Rendezvous& rendezvous) const {
    return rendezvous.delivered && rendezvous.arrived == members_ &&
           rendezvous.first_waiter == no_stream;
  }

  /// Counts the arrival of a member that has made `number` calls on the group before.
  Rendezvous& join(std::int64_t number, const Task& task, int rank) {
    if (number == next_number()) stored_.emplace_back(task, rank);
    Rendezvous& rendezvous = (*this)[number];
    ++rendezvous.arrived;
    return rendezvous;
  }

  /// Frees the storage if all are complete, which invalidates references to them.
  void drop_completed() {
    while (completed_ < length(stored_) && is_complete(stored_[completed_])) ++completed_;
    if (completed_ < length(stored_)) return;
    first_number_ += std::exchange(completed_, 0);
    stored_.clear();
  }

  /// The number that the next new rendezvous gets.
  [[nodiscard]] std::int64_t next_number() const { return first_number_ + length(stored_); }

  /// Which members have arrived follows from their counts of calls.
  void add_to(Snapshot& snapshot) const {
    snapshot.add(length(stored_) - completed_);
    for (const Rendezvous& each : std::span(stored_).subspan(completed_))
      snapshot.add(each.task, each.arrived, each.first_waiter, each.started, each.delivered,
                   each.passive_receive.has_value());
  }

 private:
  int members_;
  /// This many at the front of `stored_` are known to be complete.
  int completed_ = 0;
  std::int64_t first_number_ = 0;
  std::vector<Rendezvous> stored_;
};

/// One class of process groups.
struct alignas(64) GroupState {
  RendezvousQueue rendezvous;
  /// On streams without order, members may reach their calls in different orders. By
  /// `Communication::turn`, these are the members that are ready for a call which hasn't started.
  std::map<int, std::vector<PostedCall>> ready;
};

}  // namespace stepcast

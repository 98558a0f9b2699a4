#pragma once

// Turns the profiles of a job's ranks into one program, in which each rank has its own streams.

#include "tools/traces/kineto/dependencies.h"
#include "tools/traces/kineto/rendezvous.h"
#include "workload/program/program.h"

namespace stepcast::kineto {

class ProfileProgram {
 public:
  /// `all` and `table` must outlive it.
  ProfileProgram(std::span<const RankProfile> all, const RendezvousTable& table);

  /// Adds the next rank. `times` has each event's time, with its recorded wait for other ranks.
  void add_rank(const Dependencies& found, const std::vector<double>& times);
  Program take_program();

  /// The rank's profile with its events as they ran, given each task's end. Its host's times stay
  /// as they were, since they only say which step an event belongs to.
  [[nodiscard]] RankProfile replayed(int rank, const std::vector<double>& ends) const;

 private:
  /// An event is one task, which includes its lag. At a rendezvous its lag is a task of its own.
  struct EventTasks {
    int first = 0;
    int last = 0;
    double seconds = 0;
  };

  int add_stream(const std::string& name, Stream::Role role);

  std::span<const RankProfile> all_;
  const RendezvousTable& table_;
  std::vector<Stream> streams_;
  /// The rendezvous come first.
  std::vector<Task> tasks_;
  /// By rank and event.
  std::vector<std::vector<EventTasks>> placed_;
};

}  // namespace stepcast::kineto

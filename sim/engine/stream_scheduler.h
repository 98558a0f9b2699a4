#pragma once

#include "sim/engine/collective_scheduler.h"

namespace stepcast {

/// Starts and finishes the tasks of all ranks' streams. A stream runs one task at a time.
class StreamScheduler {
 public:
  explicit StreamScheduler(EngineState& state) : state_(state) {}

  /// Starts every task of a woken rank that can start now.
  void dispatch(RankState& rank);
  /// The stream's timer has fired.
  void fire(StreamState& stream);
  /// Finishes the receives whose messages have arrived in this instant.
  void finish_receives();
  /// At the end of an instant: reschedules the kernels that began or ceased to overlap a transfer.
  void update_kernel_speeds();

 private:
  /// `index` is the stream's index in the program.
  void dispatch(RankState& rank, StreamState& stream, int index);
  void start_together(const PostedCall& posted);
  void start_task(RankState& rank, StreamState& stream, int index);
  void finish_task(StreamState& stream);
  void record_task(const StreamState& stream);

  [[nodiscard]] CollectiveScheduler collectives() const { return CollectiveScheduler(state_); }

  EngineState& state_;
};

}  // namespace stepcast

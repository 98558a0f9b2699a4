#pragma once

#include "sim/engine/collective_scheduler.h"

namespace stepcast {

/// Starts and finishes the tasks of all ranks' streams. A stream runs one task at a time.
class StreamScheduler {
 public:
  StreamScheduler(EngineState& state, CollectiveScheduler& collectives)
      : state_(state), collectives_(collectives) {}

  /// Starts every task of a woken rank that can start now.
  void dispatch(RankState& rank);
  /// The stream's timer has fired.
  void fire(StreamState& stream);
  /// Finishes the receives whose messages have arrived in this instant.
  void finish_receives();
  /// At the end of an instant: reschedules the kernels that began or ceased to overlap a transfer.
  void update_kernel_speeds();

  /// The shortest time by which a task was launched before it was ready, or `limit` if that is
  /// less. Measuring starts with `reset_min_slack(limit)`.
  [[nodiscard]] Duration min_slack() const { return min_slack_; }
  void reset_min_slack(Duration limit) { min_slack_ = limit; }

 private:
  /// `index` is the stream's index in the program.
  void dispatch(RankState& rank, StreamState& stream, int index);
  void start_together(const PostedCall& posted);
  void start_task(RankState& rank, StreamState& stream, int index);
  void finish_task(StreamState& stream);
  void record_task(const StreamState& stream);

  EngineState& state_;
  CollectiveScheduler& collectives_;
  Duration min_slack_;
};

}  // namespace stepcast

#pragma once

#include "sim/engine/state.h"

namespace stepcast {

/// Takes collectives, sends and receives through their rendezvous and over the network.
class CollectiveScheduler {
 public:
  explicit CollectiveScheduler(EngineState& state) : state_(state) {}

  /// For a call with a turn. Once all members are ready, it enters each one's stream.
  void mark_ready(const PostedCall& posted);
  /// For such a call: if it is next on an idle stream of every member, returns all their calls,
  /// which the caller must start. Otherwise returns none.
  std::vector<PostedCall> pop_if_all_ready(const PostedCall& posted);

  /// Starts a block that is a lone transfer, if it can start now, without queueing it. Returns
  /// whether it did.
  bool start_at_once(RankState& rank, const CompiledTask& task);
  void post_passive_receive(const PostedCall& receive);
  /// The stream has started a communication task, and the rank is charged up to now. The transfer
  /// begins when the last member arrives, or at once for an eager send.
  void arrive(RankState& rank, StreamState& stream);
  /// The timer of the stream that began a transfer has fired. If the transfer is over, returns the
  /// first of the streams that it completes, which `next_waiter` links. Otherwise `no_stream`.
  int advance(const StreamState& stream);

 private:
  /// Runs a receive if its message has arrived. Returns whether it has.
  bool take_delivered(RankState& rank, const CompiledTask& task);
  Rendezvous& join(RankState& rank, const CompiledTask& task);
  void begin_transfer(RankState& rank, StreamState& stream);

  EngineState& state_;
};

}  // namespace stepcast

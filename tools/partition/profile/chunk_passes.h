#pragma once

#include <map>

#include "tools/partition/profile/staged_program.h"

namespace stepcast {

/// What each chunk of a cut graph computes, holds and exchanges for one micro-batch.
class ChunkPasses {
 public:
  /// By the chunk at the other end.
  using Messages = std::map<int, Bytes>;
  struct Chunk {
    /// In running order.
    std::vector<int> ops;
    /// Each for the forward pass, and then for the backward.
    std::array<Messages, 2> incoming;
    std::array<Messages, 2> outgoing;
  };

  ChunkPasses(const OperatorGraph& graph, const Staging& staging, int chunks);

  [[nodiscard]] const Chunk& operator[](int chunk) const { return chunks_[chunk]; }
  /// It takes the memory of the pass's messages too.
  [[nodiscard]] Block block(int chunk, Action::Kind kind) const;

 private:
  void add_messages(const ProfiledTensor& tensor);
  void add_message(int from, int to, Bytes bytes);
  [[nodiscard]] Bytes received(int chunk, bool gradients) const;
  void add_forward(int chunk, bool again, std::vector<Task>& tasks) const;
  void add_backward(int chunk, Action::Kind kind, std::vector<Task>& tasks) const;

  const OperatorGraph& graph_;
  const Staging& staging_;
  std::vector<Chunk> chunks_;
  /// By operator: a weight gradient reads what it saved.
  std::vector<bool> feeds_weights_;
};

}  // namespace stepcast

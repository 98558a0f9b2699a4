#pragma once

// Small Chakra traces, made by hand.

#include "tools/traces/chakra/trace.h"

namespace stepcast::test {

using Nodes = std::vector<chakra::Node>;
using Ids = std::vector<std::uint64_t>;

inline constexpr std::int64_t gib = std::int64_t{1} << 30;

/// Each is named "n" and its id.
chakra::Node compute(std::uint64_t id, double seconds, Ids parents = {});
chakra::Node collective(std::uint64_t id, chakra::CommType type, std::int64_t bytes, int group = 0,
                        Ids parents = {});
chakra::Node send(std::uint64_t id, Rank to, std::int64_t bytes, Ids parents = {});
chakra::Node receive(std::uint64_t id, Rank from, std::int64_t bytes, Ids parents = {});

/// A metadata node, from the insides of the JSON list that PyTorch defines its groups in.
chakra::Node definitions(std::uint64_t id, const std::string& groups);

/// w.0.et and so on, in v0.0.4.
void write_traces(const std::vector<Nodes>& by_rank, bool is_recorded = false);

/// Writes ASTRA-sim's files, and returns the command that replays w on them. The arguments are the
/// insides of the network's lists, and of the system's object.
std::string replay_on(const std::string& topology, const std::string& npus,
                      const std::string& bandwidth = "1", const std::string& latency = "0",
                      const std::string& system = R"("endpoint-delay": 0)");

/// In seconds, by rank, from the command's `--sys-lines`.
std::vector<double> finish_times(const std::string& command);

}  // namespace stepcast::test

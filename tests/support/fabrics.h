#pragma once

// Fabrics whose times can be derived by hand. A collective is of 1 GB, and a NIC carries 50 GB/s.

#include <fmt/format.h>

#include "support/json_results.h"

namespace stepcast::test {

using Sets = std::vector<std::string>;

inline constexpr double through_a_nic = 1 / 50.0;

inline Sets flags_of(const Sets& sets) {
  Sets flags;
  for (const std::string& set : sets) flags.insert(flags.end(), {"--set", set});
  return flags;
}

class Fabrics : public testing::Test {
 protected:
  Fabrics() {
    write("c.yaml", R"(cluster:
  scale_up: {size: 8, bandwidth: 600 GB/s, latency: 0 us}
  scale_out: {bandwidth: 50 GB/s, latency: 0 us}
software: {base: ideal, algorithms: {all_reduce: ring, all_to_all: direct}})");
    write("job.yaml", R"(model: {base: llama3-8b, layers: 4, experts: 8, top_k: 2}
cluster: {base: dgx-h100, devices: 128}
training: {seq_len: 2048, global_batch: 128}
parallel: {tp: 2, pp: 2, ep: 8})");
  }

  static std::string command(const std::string& kind, int ranks) {
    return fmt::format("collective c.yaml --kind {} --ranks {} --bytes 1GB", kind, ranks);
  }
  static double seconds(const std::string& kind, int ranks, const Sets& sets) {
    return answer_of(command(kind, ranks), flags_of(sets))["time_s"];
  }
  static std::string refusal(int ranks, const Sets& sets) {
    return refusal_of(command("all_reduce", ranks), flags_of(sets));
  }
  static nlohmann::json run(const Sets& sets, const std::string& more = "") {
    return answer_of("run job.yaml " + more, flags_of(sets));
  }

  /// Naming a cable makes the model follow each one, where it would otherwise pool them.
  const std::string each_cable = "cluster.degraded=[{between: [leaf0, spine0], bandwidth: 1}]";
  Scratch scratch;
};

}  // namespace stepcast::test

#include "support/traces.h"

#include <fmt/format.h>

#include <cmath>

#include "support/scratch.h"
#include "tools/traces/chakra/trace_file.h"

namespace stepcast::test {
namespace {

using chakra::Node;
using chakra::NodeKind;

Node node_of(NodeKind kind, std::uint64_t id, Ids parents) {
  Node node;
  node.id = id;
  node.name = fmt::format("n{}", id);
  node.work.kind = kind;
  node.data_deps = std::move(parents);
  return node;
}

}  // namespace

Node compute(std::uint64_t id, double seconds, Ids parents) {
  Node node = node_of(NodeKind::compute, id, std::move(parents));
  node.work.duration_micros = std::llround(seconds * 1e6);
  return node;
}

Node collective(std::uint64_t id, chakra::CommType type, std::int64_t bytes, int group,
                Ids parents) {
  Node node = node_of(NodeKind::collective, id, std::move(parents));
  node.work.comm_type = type;
  node.work.comm_size = bytes;
  node.group = group;
  return node;
}

Node send(std::uint64_t id, Rank to, std::int64_t bytes, Ids parents) {
  Node node = node_of(NodeKind::send, id, std::move(parents));
  node.work.comm_size = bytes;
  node.peer = to;
  return node;
}

Node receive(std::uint64_t id, Rank from, std::int64_t bytes, Ids parents) {
  Node node = send(id, from, bytes, std::move(parents));
  node.work.kind = NodeKind::receive;
  return node;
}

Node definitions(std::uint64_t id, const std::string& groups) {
  Node node = node_of(NodeKind::marker, id, {});
  node.definitions = fmt::format("['[{}]']", groups);
  return node;
}

void write_traces(const std::vector<Nodes>& by_rank, bool is_recorded) {
  for (Rank rank = 0; rank < length(by_rank); ++rank) {
    const chakra::Trace trace{by_rank[rank]};
    std::string bytes = chakra::TraceWriter(trace, chakra::Schema::v4).file(rank, false);
    // The converter's metadata has the attribute pid. This one's value is 7.
    if (is_recorded) bytes.replace(0, 1 + bytes[0], "\x09\x12\x07\x0a\x03pid\x68\x07");
    write(fmt::format("w.{}.et", rank), bytes);
  }
}

std::string replay_on(const std::string& topology, const std::string& npus,
                      const std::string& bandwidth, const std::string& latency,
                      const std::string& system) {
  write("network.yml",
        fmt::format("topology: [{}]\nnpus_count: [{}]\nbandwidth: [{}]\nlatency: [{}]\n", topology,
                    npus, bandwidth, latency));
  write("system.json", "{" + system + "}");
  return "replay --workload-configuration=w --network-configuration=network.yml "
         "--system-configuration=system.json";
}

std::vector<double> finish_times(const std::string& command) {
  const Exit exit = stepcast(command + " --sys-lines");
  if (exit.status != 0) throw std::runtime_error(exit.err);
  std::vector<double> seconds;
  for (const std::string& line : split(exit.out, "\n"))
    seconds.push_back(std::stod(line.substr(line.find(", ") + 2)) / 1e9);
  return seconds;
}

}  // namespace stepcast::test

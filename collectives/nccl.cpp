#include "collectives/nccl.h"

#include <array>
#include "collectives/traffic.h"

namespace stepcast {
namespace {

/// NCCL's latencies in microseconds, under LL, LL128 and Simple.
using Latencies = std::array<double, 3>;
enum ProtocolIndex : std::uint8_t { ll, ll128, simple };

struct AlgorithmConstants {
  Latencies base;
  Latencies nvlink;
  Latencies pcie;
  Latencies network;
  std::array<double, 3> speed;
};
constexpr AlgorithmConstants ring_constants{
    {6.6, 14, 8.4}, {0.6, 1.9, 3.4}, {1, 2.5, 5.7}, {2.7, 4, 14}, {0.5, 0.92, 1}};
constexpr AlgorithmConstants tree_constants{
    {6.8, 14, 8.4}, {0.6, 1.25, 4}, {1, 1.9, 4}, {5, 8.5, 14}, {1 / 3.8, 120.0 / 128, 1}};

/// NCCL's caps on LL across two nodes and more, with Intel's processors. Its caps within a node are
/// left out: published timings beat them.
constexpr Bandwidth ll_on_two_nodes{39e9};
constexpr Bandwidth ll_on_more_nodes{20.4e9};
/// With more ranks than this, NVLS does only all-reduces.
constexpr int max_nvls_gather_ranks = 32;
/// The most ranks of a domain that reduce under NVLS, and so take part in the tree between domains.
constexpr int max_nvls_heads = 32;
/// Each head takes a chunk for each channel: 16 on Hopper's NVLink, and 32 on Blackwell's.
constexpr Bytes nvls_chunk = Bytes(128 << 10);
constexpr Bandwidth fastest_with_16_channels{450e9};

// A cluster's own latencies are those of a ring under LL, so only what exceeds those is added.
Duration added_latency(double micros, const Latencies& of_ring) {
  return from_seconds((micros - of_ring[ll]) * 1e-6);
}

bool gathers_or_scatters(CollectiveKind kind) {
  return kind == CollectiveKind::all_gather || kind == CollectiveKind::reduce_scatter;
}

bool has_pat(CollectiveKind kind, const GroupShape& group) {
  return gathers_or_scatters(kind) && group.domains == group.ranks;
}

std::vector<Protocol> protocols_from(const AlgorithmConstants& own, const GroupShape& group,
                                     const Fabric& fabric) {
  const bool is_pcie = fabric.nic_behind_port;
  const bool has_neighbours = group.ranks > group.domains;
  // A rank that is alone in its node has no intra-node hop to hide the network's latency behind.
  const Latencies& network = has_neighbours ? own.network : tree_constants.network;
  std::vector<Protocol> protocols;
  for (const ProtocolIndex index : {ll, ll128, simple}) {
    // LL128 relies on NVLink's atomic stores of 128 bytes.
    if (index == ll128 && is_pcie && has_neighbours) continue;
    protocols.push_back(
        {.name = std::array{"LL", "LL128", "Simple"}.at(index),
         .speed = own.speed.at(index),
         .start = added_latency(own.base.at(index), ring_constants.base),
         .scale_up_hop = is_pcie ? added_latency(own.pcie.at(index), ring_constants.pcie)
                                 : added_latency(own.nvlink.at(index), ring_constants.nvlink),
         .scale_out_hop = added_latency(network.at(index), ring_constants.network)});
  }
  if (group.domains > 1)
    protocols.front().max_bus_bandwidth = group.domains == 2 ? ll_on_two_nodes : ll_on_more_nodes;
  return protocols;
}

/// Sends have no LL128. Those to other nodes are in flight together, and pay Simple's latency once.
std::vector<Protocol> protocols_of_sends(const GroupShape& group, const Fabric& fabric) {
  Protocol bulk = protocols_from(ring_constants, group, fabric).back();
  if (group.domains > 1) bulk = {bulk.name, bulk.speed, bulk.start + bulk.scale_out_hop};
  return {{"LL", ring_constants.speed[ll]}, bulk};
}

}  // namespace

bool prefers_nvls(CollectiveKind kind, const GroupShape& group, const Fabric& fabric,
                  bool switch_reduces) {
  const double pooled = fabric.scale_out.bandwidth.per_second * group.ranks / group.domains;
  return switch_reduces && kind == CollectiveKind::all_reduce && group.domains > 1 &&
         group.ranks / group.domains > 8 && pooled >= fabric.scale_up.bandwidth.per_second;
}

std::vector<Algorithm> nccl_algorithms(CollectiveKind kind, const GroupShape& group,
                                       const Fabric& fabric, bool switch_reduces) {
  if (prefers_nvls(kind, group, fabric, switch_reduces)) return {Algorithm::tree, Algorithm::nvls};
  const bool reduces_all = kind == CollectiveKind::all_reduce;
  const bool spans_domains = group.domains > 1;
  std::vector algorithms{algorithms_for(kind).front()};
  if (reduces_all && spans_domains) algorithms.push_back(Algorithm::tree);
  // PAT has the same steps and bytes as halving-doubling.
  if (has_pat(kind, group)) algorithms.push_back(Algorithm::halving_doubling);
  // Across nodes, NVLS gathers only with switches that reduce there too.
  const bool gathers_in_switch =
      gathers_or_scatters(kind) && !spans_domains && group.ranks <= max_nvls_gather_ranks;
  if (switch_reduces && group.ranks > group.domains && (reduces_all || gathers_in_switch))
    algorithms.push_back(Algorithm::nvls);
  return algorithms;
}

std::vector<Protocol> nccl_protocols(Algorithm algorithm, CollectiveKind kind,
                                     const GroupShape& group, const Fabric& fabric,
                                     bool switch_reduces) {
  if (algorithm == Algorithm::tree && prefers_nvls(kind, group, fabric, switch_reduces))
    return {protocols_from(tree_constants, group, fabric).front()};
  if (algorithm == Algorithm::nvls) {
    return {{.name = "Simple",
             .start = added_latency(25, ring_constants.base),
             .scale_out_hop = added_latency(20.9, ring_constants.network)}};
  }
  if (algorithm == Algorithm::halving_doubling && has_pat(kind, group)) {
    return {{.name = "Simple",
             .speed = 0.75,
             .start = added_latency(8, ring_constants.base) + from_seconds(2.8e-6) * group.ranks,
             .scale_out_hop = added_latency(14 / 3.5, ring_constants.network)}};
  }
  const bool is_sends = kind == CollectiveKind::all_to_all || kind == CollectiveKind::send ||
                        kind == CollectiveKind::send_recv;
  if (is_sends) return protocols_of_sends(group, fabric);
  return protocols_from(algorithm == Algorithm::tree ? tree_constants : ring_constants, group,
                        fabric);
}

void add_nvls_pipeline(PlanPhase& phase, const GroupShape& group, const Fabric& fabric,
                       double tree_speed) {
  const int heads = std::min(group.ranks / group.domains, max_nvls_heads);
  const int channels =
      fabric.scale_up.bandwidth.per_second > fastest_with_16_channels.per_second ? 32 : 16;
  // A chunk goes into the switch, up and down the tree, and out of the switch.
  phase.fill_seconds = 0;
  phase.fill_stages = 2 + 2 * log2_up(group.domains);
  phase.stage_bytes = static_cast<double>((nvls_chunk * heads * channels).count());
  if (group.domains <= 2) return;
  // An inner node of the tree serves two children.
  phase.seconds_per_byte = std::max(
      phase.seconds_per_byte, 2.0 / heads / (fabric.scale_out.bandwidth.per_second * tree_speed));
}

}  // namespace stepcast

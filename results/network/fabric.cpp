#include "results/network/fabric.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ostream>
#include <set>

#include "core/quantity.h"
#include "results/dot/dot_text.h"
#include "topology/topology.h"

namespace stepcast {
namespace {

/// Each cable once, but not the ports that lead nowhere.
template <class Visit>
void for_each_cable(const Fabric& fabric, int devices, Visit visit) {
  const Topology topology(fabric);
  const int reached = fabric.placement.empty() ? devices : std::ranges::max(fabric.placement) + 1;
  const bool has_nics = reached > fabric.domain_size || fabric.switches;
  // A matrix can give a link in one direction only.
  std::set<std::pair<int, int>> directions;
  for (int number = 0; number < topology.switch_links(); ++number)
    directions.emplace(fabric.switches->edges[number].from, fabric.switches->edges[number].to);
  const auto is_one_way = [&](int number) {
    return number < topology.switch_links() &&
           !directions.contains(
               {fabric.switches->edges[number].to, fabric.switches->edges[number].from});
  };
  const int links = topology.link_count(devices);
  for (int number = 0; number < links; ++number) {
    const int local = (number - topology.switch_links()) % length(topology.links());
    const int domain = (number - topology.switch_links()) / length(topology.links());
    const bool is_spare = number >= topology.switch_links() &&
                          domain * fabric.domain_size + topology.links()[local].npu >= reached;
    if (is_spare) continue;
    const NamedLink link = topology.describe(number);
    const bool exists = link.tier == LinkTier::nic
                            ? has_nics
                            : link.tier != LinkTier::scale_up || fabric.domain_size > 1;
    if (exists && (link.from < link.to || is_one_way(number))) visit(link);
  }
}

int domains_of(const Fabric& fabric, int ranks) {
  std::set<int> domains;
  for (int rank = 0; rank < ranks; ++rank)
    domains.insert(fabric.device_of(rank) / fabric.domain_size);
  return length(domains);
}

}  // namespace

Record fabric_record(const Fabric& fabric, int devices) {
  Record record{{"devices", devices}, {"domains", domains_of(fabric, devices)}};
  if (const std::optional<Inventory> parts = count_parts(fabric))
    append(record, {{"switches", parts->switches}, {"cables", parts->cables}});
  return record;
}

void write_fabric_summary(std::ostream& out, const Fabric& fabric, int devices) {
  out << fmt::format("{} in {}\n", counted(devices, "device", "devices"),
                     counted(domains_of(fabric, devices), "scale-up domain", "scale-up domains"));
  if (const std::optional<Inventory> parts = count_parts(fabric)) {
    out << fmt::format("The scale-out fabric has {} and {}.\n",
                       counted(parts->switches, "switch", "switches"),
                       counted(parts->cables, "cable", "cables"));
  }
  std::map<LinkTier, std::pair<std::int64_t, double>> tiers;
  for_each_cable(fabric, devices, [&](const NamedLink& link) {
    if (link.cables == 0) return;
    tiers[link.tier].first += link.cables;
    tiers[link.tier].second += link.bandwidth.per_second;
  });
  out << fmt::format("\n{:<12}{:>10}{:>30}\n", "Tier", "Links", "GB/s each, as collectives get");
  for (const auto& [tier, sum] : tiers)
    out << fmt::format("{:<12}{:>10}{:>30.1f}\n", name_of(tier), with_commas(sum.first),
                       sum.second / 1e9 / static_cast<double>(sum.first));
}

void write_fabric_dot(std::ostream& out, const Fabric& fabric, int devices) {
  out << "graph fabric {\nnode [fontname=Helvetica, fontsize=10];\n";
  for_each_cable(fabric, devices, [&](const NamedLink& link) {
    const std::string rate =
        link.cables == 0 ? "" : fmt::format(", {:.4g} GB/s", link.bandwidth.per_second / 1e9);
    out << fmt::format("\"{}\" -- \"{}\" [tooltip=\"{}{}\"{}];\n", dot_text(link.from),
                       dot_text(link.to), name_of(link.tier), rate,
                       link.bandwidth.per_second == 0 ? ", style=dashed" : "");
  });
  out << "}\n";
}

}  // namespace stepcast

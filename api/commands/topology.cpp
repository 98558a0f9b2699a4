#include "topology/topology.h"

#include <fmt/format.h>

#include <algorithm>
#include <ostream>
#include <set>

#include "core/seal.h"
#include "results/command.h"
#include "results/dot/dot_text.h"
#include "scenario/scenario.h"

namespace stepcast {
namespace {

struct TopologyRequest : Request {
  using Request::Request;
  ConfigInput config = config_options();
  Format format = format_option();
  std::optional<Path> output = dot_option("output", "Write every link to this .dot file.");
};

/// Visits each cable once, and skips the ports that lead nowhere.
void for_each_cable(const Fabric& fabric, int devices,
                    const std::function<void(const NamedLink&)>& visit) {
  const Topology topology(fabric);
  const int used = fabric.placement.empty() ? devices : std::ranges::max(fabric.placement) + 1;
  const bool has_nics = used > fabric.domain_size || fabric.switches;
  // A bandwidth matrix can give a link in one direction only.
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
    const bool is_unused = number >= topology.switch_links() &&
                           domain * fabric.domain_size + topology.links()[local].npu >= used;
    if (is_unused) continue;
    const NamedLink link = topology.describe(number);
    const bool exists = link.tier == LinkTier::nic
                            ? has_nics
                            : link.tier != LinkTier::scale_up || fabric.domain_size > 1;
    if (exists && (link.from < link.to || is_one_way(number))) visit(link);
  }
}

std::string tiers_text(const Fabric& fabric, int devices) {
  std::map<LinkTier, std::pair<std::int64_t, double>> tiers;
  for_each_cable(fabric, devices, [&](const NamedLink& link) {
    if (link.cables == 0) return;
    tiers[link.tier].first += link.cables;
    tiers[link.tier].second += link.bandwidth.per_second;
  });
  std::string text =
      fmt::format("\n{:<12}{:>10}{:>30}\n", "Tier", "Links", "GB/s each, as collectives get");
  for (const auto& [tier, sum] : tiers)
    text += fmt::format("{:<12}{:>10}{:>30.1f}\n", name_of(tier), with_commas(sum.first),
                        sum.second / 1e9 / static_cast<double>(sum.first));
  return text;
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

Report describe_topology(const TopologyRequest& request) {
  Settings settings = request.config.settings();
  const Mesh mesh = settings.has("model.layers") || settings.has("model.layer_pattern")
                        ? read_scenario(settings).job.layout.mesh()
                        : Mesh({{"ranks", settings.count("cluster.devices")}});
  const int devices = mesh.ranks();
  Report report;
  std::vector<Fault> faults;
  const Fabric fabric = read_fabric(settings, mesh, faults, report.warnings, true);
  if (request.output) {
    OutputFiles files;
    add_sealed(files, *request.output, ChecksummedFormat::dot,
               [&](std::ostream& out) { write_fabric_dot(out, fabric, devices); });
    report.files = files.commit();
  }
  std::set<int> domains;
  for (int rank = 0; rank < devices; ++rank)
    domains.insert(fabric.device_of(rank) / fabric.domain_size);
  report.fields = {{"devices", devices}, {"domains", length(domains)}};
  report.text = {fmt::format("{} in {}\n", counted(devices, "device", "devices"),
                             counted(length(domains), "scale-up domain", "scale-up domains"))};
  if (const auto parts = fabric_inventory(fabric)) {
    report.fields.insert(report.fields.end(),
                         {{"switches", parts->switches}, {"cables", parts->cables}});
    report.text.emplace_back(fmt::format("The scale-out fabric has {} and {}.\n",
                                         counted(parts->switches, "switch", "switches"),
                                         counted(parts->cables, "cable", "cables")));
  }
  report.text.emplace_back([fabric, devices] { return tiers_text(fabric, devices); });
  return report;
}

}  // namespace

Command topology_command() {
  return make_command(
      describe_topology,
      {"topology", 150, "Count the switches and cables of a config's cluster, and write it as DOT.",
       "stepcast topology llama3-70b --set cluster.scale_out.topology=rail --output fabric.dot"});
}

}  // namespace stepcast

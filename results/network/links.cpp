#include "results/network/links.h"

#include <fmt/format.h>

#include <algorithm>
#include <ostream>
#include <set>

#include "core/plain_text.h"
#include "core/quantity.h"

namespace stepcast {
namespace {

double utilisation(const NamedLink& link, const LinkUse& use, const Prediction& prediction) {
  return use.bytes / link.bandwidth.per_second / prediction.step_seconds;
}

Record link_record(const NamedLink& link, const LinkUse& use, const Prediction& prediction) {
  return {{"from", link.from},
          {"to", link.to},
          {"tier", std::string(name_of(link.tier))},
          {"cables", link.cables},
          {"bytes_per_s", link.bandwidth.per_second},
          {"bytes", checked_round(use.bytes)},
          {"utilisation", utilisation(link, use, prediction)},
          {"congested_s", in_seconds(use.congested)}};
}

/// Calls `visit(link, use)`. The idle places of a last domain have no class of their own.
template <class Visit>
void for_each_used_link(const Scenario& scenario, const Prediction& prediction, Visit visit) {
  const Topology topology(scenario.interconnect.fabric);
  const Fabric& fabric = topology.fabric();
  const Outcome& outcome = prediction.outcome;
  const int ranks = prediction.step.program.mesh.ranks();
  const bool is_cut_short =
      ranks < fabric.domain_size && fabric.wiring == Wiring::switched && fabric.placement.empty();
  const int links = is_cut_short ? topology.link_number(0, ranks * topology.ports_per_npu())
                                 : topology.link_count(ranks);
  for (int number = 0; number < links; ++number) {
    const LinkUse& use = outcome.links[outcome.folding.class_of_link(topology, number)];
    if (use.bytes == 0) continue;
    // In a custom graph a device is a node itself, and its port leads no further.
    if (const NamedLink link = topology.describe(number); link.from != link.to) visit(link, use);
  }
}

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

std::string dot_text(const std::string& text) {
  std::string quoted = "\"";
  for (const char letter : excerpt(text, 200)) {
    if (letter == '"' || letter == '\\') quoted += '\\';
    quoted += letter;
  }
  return quoted + '"';
}

}  // namespace

void write_links_csv(std::ostream& out, const Scenario& scenario, const Prediction& prediction) {
  out << csv_header(link_record({.bandwidth = {1}}, {}, prediction)) << '\n';
  for_each_used_link(scenario, prediction, [&](const NamedLink& link, const LinkUse& use) {
    out << csv_row(link_record(link, use, prediction)) << '\n';
  });
}

Table hottest_links(const Scenario& scenario, const Prediction& prediction) {
  constexpr int most_listed = 8;
  // Links that differ by less than a millionth of the step are alike.
  const auto rounded = [](double share) { return checked_round(share * 1e6); };
  std::map<std::tuple<std::int64_t, std::int64_t, LinkTier>, std::pair<Record, int>, std::greater<>>
      kinds;
  for_each_used_link(scenario, prediction, [&](const NamedLink& link, const LinkUse& use) {
    auto& [record, count] = kinds[{rounded(in_seconds(use.congested) / prediction.step_seconds),
                                   rounded(utilisation(link, use, prediction)), link.tier}];
    if (count++ == 0) record = link_record(link, use, prediction);
  });
  Table table{"hottest_links"};
  for (auto kind = kinds.begin(); kind != kinds.end() && length(table.rows) < most_listed; ++kind)
    table.rows.emplace_back(kind->second.first).push_back({"count", kind->second.second});
  return table;
}

void write_hottest_links(std::ostream& out, const Table& hottest) {
  if (hottest.rows.empty()) return;
  const auto row = [&](const auto&... cells) {
    out << fmt::format("{:<36}{:<12}{:>7}{:>12}{:>8}\n", cells...);
  };
  out << '\n';
  row("Hottest links", "Tier", "Busy", "Congested", "Alike");
  for (const Record& link : hottest.rows) {
    const auto field = [&](const char* name) {
      return std::ranges::find(link, name, &Field::name)->value;
    };
    row(excerpt(fmt::format("  {} to {}", std::get<std::string>(field("from")),
                            std::get<std::string>(field("to"))),
                32),
        std::get<std::string>(field("tier")),
        fmt::format("{:.1f}%", 100 * std::get<double>(field("utilisation"))),
        pretty(from_seconds(std::get<double>(field("congested_s")))),
        with_commas(std::get<std::int64_t>(field("count"))));
  }
}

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
    out << fmt::format("{} -- {} [tooltip=\"{}{}\"{}];\n", dot_text(link.from), dot_text(link.to),
                       name_of(link.tier), rate,
                       link.bandwidth.per_second == 0 ? ", style=dashed" : "");
  });
  out << "}\n";
}

}  // namespace stepcast

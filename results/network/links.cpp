#include "results/network/links.h"

#include <fmt/format.h>

#include <algorithm>
#include <ostream>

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

}  // namespace stepcast

#include "results/links.h"

#include <fmt/format.h>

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
          enum_field("tier", link.tier),
          {"cables", link.cables},
          {"bytes_per_s", link.bandwidth.per_second},
          {"bytes", checked_round(use.bytes)},
          {"utilisation", utilisation(link, use, prediction)},
          {"congested_s", in_seconds(use.congested)}};
}

/// Calls `visit(link, use)`. The unused ports of a partly filled domain have no link class.
template <class Visit>
void for_each_used_link(const Scenario& scenario, const Prediction& prediction, Visit visit) {
  const Topology topology(scenario.interconnect.fabric);
  const Fabric& fabric = topology.fabric();
  const Outcome& outcome = prediction.outcome;
  const int ranks = prediction.step.program.mesh.ranks();
  const bool is_partly_filled =
      ranks < fabric.domain_size && fabric.wiring == Wiring::switched && fabric.placement.empty();
  const int links = is_partly_filled ? topology.link_number(0, ranks * topology.ports_per_npu())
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

void add_hottest_links(Report& report, const Scenario& scenario, const Prediction& prediction) {
  constexpr int max_listed = 8;
  // Loads that differ by less than a millionth of the step count as equal.
  const auto ppm = [](double share) { return checked_round(share * 1e6); };
  std::map<std::tuple<std::int64_t, std::int64_t, LinkTier>, std::tuple<NamedLink, LinkUse, int>,
           std::greater<>>
      by_load;
  for_each_used_link(scenario, prediction, [&](const NamedLink& link, const LinkUse& use) {
    const std::tuple load{ppm(in_seconds(use.congested) / prediction.step_seconds),
                          ppm(utilisation(link, use, prediction)), link.tier};
    ++std::get<int>(by_load.try_emplace(load, link, use, 0).first->second);
  });
  const auto row = [](const auto&... cells) {
    return fmt::format("{:<36}{:<12}{:>7}{:>12}{:>8}\n", cells...);
  };
  Table& table = report.tables.emplace_back(Table{"hottest_links"});
  std::string text = '\n' + row("Hottest links", "Tier", "Busy", "Congested", "Alike");
  for (const auto& [load, first] : by_load) {
    if (length(table.rows) == max_listed) break;
    const auto& [link, use, count] = first;
    table.rows.push_back(join_records({link_record(link, use, prediction), {{"count", count}}}));
    text += row(excerpt(fmt::format("  {} to {}", link.from, link.to), 32), name_of(link.tier),
                fmt::format("{:.1f}%", 100 * utilisation(link, use, prediction)),
                pretty(use.congested), with_commas(count));
  }
  if (!by_load.empty()) report.text.emplace_back(text);
}

}  // namespace stepcast

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "results/display.h"
#include "results/html/html.h"

namespace stepcast {
namespace {

/// A key's value between two pieces of text. It is left out if the key is not set.
struct ShownKey {
  std::string_view key;
  std::string_view after;
  std::string_view before;
};

std::string assumption(std::string_view topic, const std::string& text) {
  return text.empty() ? ""
                      : fmt::format("<tr><th>{}</th><td>{}</td></tr>\n", topic, markup_text(text));
}

std::string key_values(const Settings& settings, std::initializer_list<ShownKey> all) {
  std::vector<std::string> parts;
  for (const auto& [key, after, before] : all) {
    if (settings.has(key))
      parts.push_back(fmt::format("{}{}{}", before, settings.text(key), after));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string error_range(const ErrorEstimate& error_estimate) {
  if (error_estimate.evidence == Evidence::ideal)
    return "these are peak rates, which no real run reaches";
  constexpr std::array reasons{"by measured runs of this software on this device",
                               "as the device has been measured, but not in runs of this software",
                               "or more, as there are NO MEASUREMENTS of this device"};
  return fmt::format("about {:.0f}% on memory, and {:.0f}% on times and costs, {}",
                     100 * error_estimate.memory_error, 100 * error_estimate.time_error,
                     reasons.at(static_cast<std::size_t>(error_estimate.evidence)));
}

std::string config_rows(const ResultTable& table, const StoredRun& best) {
  const Settings& settings = best.scenario.settings;
  std::string html = assumption("Model", key_values(settings, {{"model.name"},
                                                               {"model.layers", " layers"},
                                                               {"model.hidden", " wide"},
                                                               {"model.experts", " experts"}}));
  html += assumption("Training",
                     key_values(settings, {{"training.global_batch", " sequences a step"},
                                           {"training.seq_len", " tokens a sequence"},
                                           {"training.precision"},
                                           {"training.precision_recipe.name", "", "recipe "},
                                           {"training.optimizer"},
                                           {"training.tokens", " tokens"},
                                           {"software.name", "", "software "}}));
  html += assumption("Device", key_values(settings, {{"cluster.stage_devices", " by stage"},
                                                     {"cluster.device.name"},
                                                     {"cluster.device.memory"},
                                                     {"cluster.device.memory_bandwidth"},
                                                     {"cluster.device.flops.bf16", " in bf16"},
                                                     {"cluster.device.power"}}));
  html += assumption(
      "Network",
      key_values(settings, {{"cluster.scale_up.size", " devices in a domain"},
                            {"cluster.scale_up.bandwidth", " within it"},
                            {"cluster.scale_out.bandwidth", " between domains"},
                            {"cluster.scale_out.topology", "", "through a "},
                            {"cluster.scale_out.oversubscription", "", "oversubscription "},
                            {"cluster.degraded", "", "degraded "}}));
  if (table.csv().has("days")) {
    html += assumption(
        "Failures",
        key_values(settings, {{"cluster.device.mtbf", " between failures of a device"},
                              {"training.checkpoint_time", " to save a checkpoint"},
                              {"training.restart_time", " to restart"},
                              {"training.checkpoint_interval", " between checkpoints"}}));
  }
  if (table.csv().has("energy_mwh")) {
    const std::string currency = table.rows().front().text("currency") + " ";
    html += assumption(
        "Energy", key_values(settings, {{"cluster.power_overhead", " x the devices' rated power"},
                                        {"cluster.price_per_kwh", " a kWh", currency}}));
  }
  if (table.kind() != ResultTable::Kind::runs) {
    html += assumption("Memory", fmt::format("a layout must leave {:g}% of the device free",
                                             100 * best.scenario.memory_margin));
  }
  html += assumption("Error", error_range(best.scenario.error_estimate));
  for (const std::string& warning : best.prediction.warnings) html += assumption("Caveat", warning);
  for (const std::string& caveat : caveats_of(best.scenario, best.prediction))
    html += assumption("Caveat", caveat);
  return html;
}

/// Lists the price of every cluster, not only the best row's.
std::string price_row(const ResultTable& table) {
  if (table.csv().has("probability_best")) return "";  // Its table of options has the prices.
  constexpr std::size_t max_listed = 20;
  std::set<std::string> prices;
  for (const ResultRow& each : table.fitting()) {
    if (!each.has("cost") || !each.has("device_hours") || prices.size() == max_listed) continue;
    const double idle_share = table.csv().has("caveats") && each.has("idle_devices")
                                  ? each.number("idle_devices") / each.positive("devices")
                                  : 0;
    const double hours = each.positive("device_hours") * (1 + idle_share);
    prices.insert(
        fmt::format("{}: {}", each.text("cluster"), rounded(each.number("cost") / hours)));
  }
  return assumption("Cost of a device-hour", fmt::format("{}", fmt::join(prices, "; ")));
}

}  // namespace

std::string assumptions_section(const ResultTable& table, const std::optional<StoredRun>& best) {
  std::string html = "<h2>Assumptions</h2>\n<p class=\"note\">All figures come from simulation.";
  if (!best) {
    return html + " The config behind them is not in this folder.</p>\n<table>\n" +
           price_row(table) + "</table>\n";
  }
  if (length(table.rows()) > 1) html += " These settings are the best row's.";
  if (table.csv().has("jobs"))
    html += " The days and costs add up all the jobs, and the longest is described here.";
  return html + "</p>\n<table>\n" + config_rows(table, *best) + price_row(table) +
         "</table>\n<details>\n<summary>The whole config</summary>\n<pre>" +
         markup_text(best->scenario.settings.to_yaml()) + "</pre>\n</details>\n";
}

}  // namespace stepcast

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/quantity.h"
#include "results/display.h"
#include "results/studies/presentation.h"

namespace stepcast {
namespace {

void add_ties(const ResultTable& table, std::vector<std::string>& sentences) {
  std::vector<std::string> tied;
  const bool by_name = table.kind() == ResultTable::Kind::comparison;
  for (const ResultRow& row : table.fitting()) {
    if (row.index != table.fitting().front().index && row.is_true("ties_with_best"))
      tied.push_back(table.label(row));
  }
  if (tied.empty()) return;
  if (by_name) {
    sentences.push_back(
        fmt::format("Within the model's error, it ties with {}.", fmt::join(tied, "; ")));
  } else if (tied.size() + 1 < table.fitting().size()) {
    sentences.push_back(
        fmt::format("Within the model's error, the first {} tie.", tied.size() + 1));
  } else {
    sentences.push_back(
        fmt::format("Within the model's error, all {} tie, and so may more that are not listed.",
                    tied.size() + 1));
  }
}

void add_idle_devices(const ResultTable& table, std::vector<std::string>& sentences) {
  const bool is_comparison = table.kind() == ResultTable::Kind::comparison;
  std::vector<std::string> unused;
  std::vector<std::string> idle;
  for (const ResultRow& row : table.fitting()) {
    const std::string whose = is_comparison ? " for " + table.label(row) : "";
    if (row.has("devices_used"))
      unused.push_back(with_commas(row.count("devices") - row.count("devices_used")) + whose);
    if (row.has("idle_devices")) idle.push_back(with_commas(row.count("idle_devices")) + whose);
    if (!is_comparison) break;
  }
  const bool has_costs = table.csv().has("cost");
  if (!unused.empty()) {
    sentences.push_back(fmt::format(
        "Some devices are left unused{}{}: {}.",
        table.kind() == ResultTable::Kind::runs ? "" : ", as no layout on all is better",
        has_costs ? ", and are paid for" : "", fmt::join(unused, "; ")));
  }
  if (idle.empty()) return;
  // Tables without the column `caveats` are older, and their costs leave out idle devices.
  const char* payment =
      table.csv().has("caveats") ? ", which are paid for," : ", which the costs leave out,";
  sentences.push_back(fmt::format("Further devices{} idle in racks to keep groups whole: {}.",
                                  has_costs ? payment : "", fmt::join(idle, "; ")));
}

/// Names the options that have no step time, and so no rank.
void add_unranked(const ResultTable& table, std::vector<std::string>& sentences) {
  std::vector<std::string> labels;
  for (const ResultRow& row : table.rows()) {
    if (!row.is_simulated()) labels.push_back(table.label(row));
  }
  if (labels.empty() || table.kind() != ResultTable::Kind::comparison) return;
  sentences.push_back(
      fmt::format("There is no layout for {}. The table says why.", fmt::join(labels, "; ")));
}

void add_error_range(const ResultTable& table, std::vector<std::string>& sentences) {
  const ResultRow& best = table.fitting().front();
  if (best.has("step_time_low_s") && best.has("step_time_high_s") &&
      best.text("evidence") != "ideal") {
    sentences.push_back(fmt::format("Expect a step of {} to {} s.",
                                    rounded(best.number("step_time_low_s")),
                                    rounded(best.number("step_time_high_s"))));
  }
  if (best.has("peak_memory_high_gib") && best.has("device_memory_gib") &&
      best.number("peak_memory_high_gib") > best.number("device_memory_gib"))
    sentences.emplace_back("Whether it fits is a close call.");
  const auto is_unmeasured = [](const ResultRow& row) { return row.text("evidence") == "none"; };
  if (const auto count = std::ranges::count_if(table.rows(), is_unmeasured); count > 0) {
    sentences.push_back(fmt::format("No measurements of the device stand behind {} of the rows{}.",
                                    with_commas(count),
                                    is_unmeasured(best) ? ", the best among them" : ""));
  }
}

void add_fixed_keys(const ResultTable& table, std::vector<std::string>& sentences) {
  if (table.csv().has("fixed_keys"))
    sentences.push_back(fixed_keys_sentence(table.rows().front().list("fixed_keys")));
}

}  // namespace

std::vector<std::string> details(const ResultTable& table) {
  const ResultRow& best = table.fitting().front();
  const std::string step =
      fmt::format("A step takes {} s{}.", rounded(best.number("step_time_s")),
                  best.has("mfu") && best.has("peak_memory_gib")
                      ? fmt::format(", at {:.1f}% of the 16-bit peak and {:.1f} GiB a device",
                                    100 * best.number("mfu"), best.number("peak_memory_gib"))
                      : "");
  std::vector<std::string> sentences{step};
  if (table.kind() == ResultTable::Kind::comparison) {
    sentences = {fmt::format("The layout of {}{} is {}. {}", table.label(best),
                             best.has("jobs") ? " in its longest job" : "", table.layout(best),
                             step)};
  } else if (best.has("days")) {
    sentences.push_back(run_sentence(best));
  }
  add_error_range(table, sentences);
  add_ties(table, sentences);
  if (table.kind() != ResultTable::Kind::comparison) add_cheapest(table, sentences);
  add_idle_devices(table, sentences);
  add_unranked(table, sentences);
  add_fixed_keys(table, sentences);
  return sentences;
}

std::string fixed_keys_sentence(const std::vector<std::string>& keys) {
  if (keys.empty()) return "No layout key was held fixed.";
  return fmt::format(
      "Held fixed, as the config sets {0}: {1}. Without {0}, a better layout may be found.",
      keys.size() == 1 ? "it" : "them", fmt::join(keys, ", "));
}

std::vector<std::string> recommendation(const ResultTable& table) {
  if (table.rows().empty()) return {"Nothing fits."};
  const ResultRow& first = table.rows().front();
  if (table.fitting().empty()) {
    const bool any_ran = table.kind() != ResultTable::Kind::runs ||
                         std::ranges::any_of(table.rows(), &ResultRow::is_simulated);
    std::vector<std::string> sentences{
        any_ran ? "Nothing fits." : "No row is valid.",
        fmt::format("For {}: {}", table.label(first), first.text("reason"))};
    add_fixed_keys(table, sentences);
    return sentences;
  }
  std::vector<std::string> sentences;
  const ResultRow& best = table.fitting().front();
  if (table.kind() == ResultTable::Kind::comparison) {
    sentences = decision(table);
    std::ranges::copy(best.list("changes_of_winner"), std::back_inserter(sentences));
  } else {
    sentences = {table.is_one_run()
                     ? fmt::format("The layout {} fits.", table.label(best))
                     : fmt::format("The fastest that fits is {}.", table.label(best))};
  }
  std::ranges::copy(details(table), std::back_inserter(sentences));
  return sentences;
}

}  // namespace stepcast

// A comparison's answer for someone who signs: no layouts, and no terms of the trade.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/quantity.h"
#include "results/display.h"
#include "results/studies/presentation.h"

namespace stepcast {
namespace {

/// "is done within 30 days and costs at most USD 5 million". Empty if there is no goal.
std::string goal_of(const ResultRow& row) {
  std::vector<std::string> parts;
  if (row.has("deadline_days"))
    parts.push_back(fmt::format("is done within {:g} day{}", row.number("deadline_days"),
                                row.number("deadline_days") == 1 ? "" : "s"));
  if (row.has("budget")) parts.push_back("costs at most " + money_of(row, "budget"));
  if (row.has("capital_limit"))
    parts.push_back((row.has("capital") ? "can be bought for " : "can be had for ") +
                    money_of(row, "capital_limit"));
  if (row.has("power_limit_mw"))
    parts.push_back(fmt::format("draws at most {:g} MW", row.number("power_limit_mw")));
  if (parts.size() < 2) return parts.empty() ? "" : parts.front();
  return fmt::format("{} and {}", fmt::join(parts.begin(), parts.end() - 1, ", "), parts.back());
}

std::string choice_sentence(const ResultTable& table, const ResultRow& best) {
  const std::string goal = goal_of(best);
  if (goal.empty()) return fmt::format("The fastest option is {}.", table.label(best));
  if (!best.is_true("meets_goal"))
    return fmt::format("No option {}. The nearest is {}.", goal, table.label(best));
  return fmt::format("The {} option that {} is {}.",
                     best.has("deadline_days") && best.has("cost") ? "cheapest" : "fastest", goal,
                     table.label(best));
}

void add_confidence(const ResultTable& table, std::vector<std::string>& sentences) {
  const std::vector<ResultRow>& rows = table.fitting();
  const auto has_chance = [](const ResultRow& row) { return row.has("probability_best"); };
  if (rows.size() < 2 || !rows.front().is_true("meets_goal") ||
      !std::ranges::all_of(rows, has_chance))
    return;
  const auto chance = [](const ResultRow& row) { return row.number("probability_best"); };
  const double own = chance(rows.front());
  const ResultRow& rival = *std::ranges::max_element(rows.begin() + 1, rows.end(), {}, chance);
  const char* verdict = "too close to call";
  if (own >= 0.75) verdict = own >= 0.9 ? "a clear choice" : "the likely choice";
  const bool is_measured = rows.front().text("evidence") != "none";
  std::string sentence = fmt::format(
      "{} is {}: given the error of the prediction, its chance of being the best is {}",
      is_measured ? "This" : "On its data sheet alone, this", verdict, chance_text(own));
  if (chance(rival) >= 0.005)
    sentence += fmt::format(", against {} for {}", chance_text(chance(rival)), table.label(rival));
  sentences.push_back(sentence + ".");
  double at_any_size = 0;
  for (const ResultRow& row : rows)
    at_any_size += row.text("name") == rows.front().text("name") ? chance(row) : 0;
  if (at_any_size < own + 0.05) return;
  sentences.push_back(fmt::format("The chance that {} is the best at one of its sizes is {}.",
                                  rows.front().text("name"), chance_text(at_any_size)));
}

void add_hardware(const ResultRow& best, std::vector<std::string>& sentences) {
  if (!best.has("capital") && !best.has("lease")) return;
  const std::string power = best.has("power_mw")
                                ? fmt::format(", and draws {} MW", rounded(best.number("power_mw")))
                                : "";
  const std::string years = fmt::format("{:.3g}", best.number("lifetime_days") / 365.25);
  const std::string lifetime = years + (years == "1" ? " year" : " years");
  if (best.has("lease")) {
    sentences.push_back(fmt::format(
        "The hardware costs {} to rent for {}{}. The cost of training counts only its own days of "
        "that.",
        money_of(best, "lease"), lifetime, power));
    return;
  }
  sentences.push_back(fmt::format(
      "The hardware costs {} to buy{}. The cost of training counts only its share of that, written "
      "off over {}.",
      money_of(best, "capital"), power, lifetime));
}

/// A goal that is met by less than the model's error may well be missed.
void add_risk(const ResultRow& best, std::vector<std::string>& sentences) {
  if (!best.is_true("meets_goal") || !best.has("step_time_high_s")) return;
  const double slower = best.number("step_time_high_s") / best.positive("step_time_s");
  for (const auto& [metric, limit] : {std::pair{"days", "deadline_days"}, {"cost", "budget"}}) {
    if (!best.has(limit) || best.number(metric) * slower <= best.number(limit)) continue;
    sentences.push_back(fmt::format("At the slow end of the model's error, it misses the {}.",
                                    metric == std::string_view("days") ? "deadline" : "budget"));
  }
}

void add_benchmarks(const ResultTable& table, std::vector<std::string>& sentences) {
  for (const ResultRow& row : table.fitting()) {
    if (!row.has("benchmark_runs")) continue;
    sentences.push_back(fmt::format(
        "{} has not been measured{}. Before you sign, ask for {} on up to {} of its devices. "
        "The folder of results lists them in {}.",
        row.text("name"), row.text("evidence") == "none" ? "" : " with this software",
        counted(row.count("benchmark_runs"), "short benchmark run", "short benchmark runs"),
        with_commas(row.count("benchmark_devices")), row.text("benchmark_table")));
  }
}

}  // namespace

void add_cheapest(const ResultTable& table, std::vector<std::string>& sentences) {
  const std::vector<ResultRow>& rows = table.fitting();
  if (!std::ranges::all_of(rows, [](const ResultRow& row) { return row.has("cost"); })) return;
  const ResultRow& cheapest =
      *std::ranges::min_element(rows, {}, [](const ResultRow& row) { return row.number("cost"); });
  if (cheapest.index == rows.front().index) return;
  std::string sentence =
      fmt::format("The cheapest of all is {}: {}", table.label(cheapest), days_and_cost(cheapest));
  if (cheapest.has("meets_goal") && !cheapest.is_true("meets_goal")) {
    sentence += ", but it is " + remark_on(table, cheapest);
  } else if (cheapest.has("capital")) {
    sentence += fmt::format(", on hardware for {}", money_of(cheapest, "capital"));
  }
  sentences.push_back(sentence + ".");
}

std::string money_of(const ResultRow& row, std::string_view column) {
  return money(row.number(column), row.text("currency"));
}

std::string chance_text(double probability) {
  if (probability < 0.005) return "under 1%";
  return probability >= 0.995 ? "over 99%" : fmt::format("{:.0f}%", 100 * probability);
}

std::string days_and_cost(const ResultRow& row) {
  return fmt::format("{} days{}", rounded(row.number("days")),
                     row.has("cost") ? " at a cost of " + money_of(row, "cost") : "");
}

std::string run_sentence(const ResultRow& row) {
  std::string text = fmt::format("Training takes {}, failures included.", days_and_cost(row));
  if (!row.has("days_low") || !row.has("days_high") || row.text("evidence") == "ideal") return text;
  text += fmt::format(" Expect {} to {} days", rounded(row.number("days_low")),
                      rounded(row.number("days_high")));
  if (row.has("cost_low") && row.has("cost_high"))
    text += fmt::format(", and {} to {}", money_of(row, "cost_low"), money_of(row, "cost_high"));
  return text + ".";
}

std::vector<std::string> decision(const ResultTable& table) {
  const ResultRow& best = table.fitting().front();
  std::vector<std::string> sentences{choice_sentence(table, best)};
  add_confidence(table, sentences);
  if (best.has("days")) sentences.push_back(run_sentence(best));
  add_risk(best, sentences);
  add_hardware(best, sentences);
  add_cheapest(table, sentences);
  add_benchmarks(table, sentences);
  return sentences;
}

}  // namespace stepcast

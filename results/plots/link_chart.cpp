// How busy each tier of the network is.

#include <fmt/format.h>

#include <algorithm>

#include "core/quantity.h"
#include "core/statistics.h"
#include "results/plots/charts.h"

namespace stepcast {

Figure link_chart(const CsvTable& links) {
  links.require({"tier", "utilisation"});
  std::map<LinkTier, std::vector<double>> by_tier;
  for (const CsvTable::Row& row : links.rows()) {
    const std::optional<LinkTier> tier = from_name<LinkTier>(row.text("tier"));
    if (!tier)
      throw row.error("tier", "which is unknown. Use " + one_of(all_names<LinkTier>()) + ".");
    by_tier[*tier].push_back(100 * row.number("utilisation"));
  }
  if (by_tier.empty())
    throw InputError({links.source()}, "no link carried anything, so there is nothing to draw.");

  Ticks labels;
  Figure::Rows means;
  Figure::Rows busiest;
  double max_value = 0;
  for (const auto& [tier, shares] : by_tier) {
    const double place = -length(labels);
    labels.emplace_back(place, fmt::format("{} ({})", name_of(tier), with_commas(length(shares))));
    means.push_back({0, mean(shares), place - 0.3, place + 0.3});
    busiest.push_back({std::ranges::max(shares), place});
    max_value = std::max(max_value, busiest.back().front());
  }
  Figure::Frame frame{.left = 200};
  frame.bottom = frame.top + 60 * std::max(2, length(by_tier));
  Figure figure("Utilisation by tier",
                "Of the links that carried anything, counted in each direction.", frame);
  figure.axis("x", "Share of the step that a link is busy (%)",
              {0, std::max(1.0, 1.1 * max_value)});
  figure.axis("y", "", {0.4 - length(by_tier), 0.6}, labels);
  figure.draw(means, {Style::Mark::box, colour::sky}, "mean");
  figure.draw(busiest, {.colour = colour::vermilion, .shape = Style::Shape::diamond, .size = 1.4},
              "busiest link");
  return figure;
}

}  // namespace stepcast

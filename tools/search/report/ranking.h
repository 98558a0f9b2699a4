#pragma once

// What `search` and `compare` share: both rank layouts, and can save the ranking to a folder.

#include "results/command.h"
#include "tools/search/search.h"

namespace stepcast {

struct RankingRequest : Request {
  using Request::Request;
  ConfigInput config = config_options();
  Format format = format_option();
  bool exhaustive =
      switch_option("exhaustive", "Simulate every candidate. It is slower, with the same result.");
  int jobs = jobs_option();
  std::optional<Path> out =
      option<Path>("out", "DIR", "Write results.csv and the best row's config.yaml.");
  std::optional<Path> plot = plot_option();
};

/// Throws an InputError unless the folder of `--out` can be written. Returns whether it holds
/// earlier results.
bool check_ranking_folder(const RankingRequest& request, std::string_view command);
/// Reports the rows after `warnings`, and saves them under `--out` with the config `best`.
Report ranking_report(const RankingRequest& request, std::string_view command,
                      std::vector<Record> rows, const RankedLayout* best,
                      const std::vector<std::string>& warnings);

/// Has every key that a search may have chosen, so that the row is enough to run the layout again.
Record layout_fields(const Study& study, const RankedLayout& found);
/// The keys that make the config run this layout.
Settings::Map layout_keys(const RankedLayout& found);
/// The message for a search on `devices` in which no layout fits.
std::string nothing_fits(int devices, std::optional<int> devices_that_fit);

}  // namespace stepcast

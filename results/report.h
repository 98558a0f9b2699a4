#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>

#include "results/plots/figure.h"
#include "results/record.h"

namespace stepcast {

enum class Format : std::uint8_t { text, json, csv };
template <>
inline constexpr auto enum_names<Format> = std::array{"text", "json", "csv"};

struct PlotOptions;

/// All that a command returns. Text and figures that take work, such as further simulations, are
/// functions, so that a caller who wants only the fields doesn't pay for them.
struct Report {
  using Text = std::variant<std::string, std::function<std::string()>>;
  struct Plot {
    std::function<Figure()> figure;
    /// The file that the request asked for, if any, which `write_plots` writes.
    std::optional<std::filesystem::path> file;
  };
  /// `failed` is for a check such as `verify`. An `mpi_worker` shows nothing, as rank 0 reports.
  enum class Status : std::uint8_t { ok, failed, mpi_worker };

  Record fields;
  std::vector<Table> tables;
  /// The answer for a person, in parts that can be shown as each is ready.
  std::vector<Text> text;
  std::vector<std::string> warnings;
  /// Warnings that the text already states. A caller who doesn't show the text should show these.
  std::vector<std::string> warnings_in_text;
  std::vector<Plot> plots;
  /// The files that the command has written.
  std::vector<std::filesystem::path> files;
  Status status = Status::ok;

  // The rest is for adapters, and is empty where a command has no such thing.

  /// Any plot of the results.
  std::function<Figure(const PlotOptions&)> draw;
  /// The page that `report` would make of them.
  std::function<std::string()> page;
  /// Further tables that take work, by name. `keys` has a config's dotted keys and their values.
  std::map<std::string, std::function<Table()>> extras;
  /// For a command that goes on serving while the report lives. It returns when that has ended.
  std::function<void()> wait;

  void warn(const std::vector<std::string>& more) {
    warnings.insert(warnings.end(), more.begin(), more.end());
  }
};

/// Passes the report to `write`, in one or more parts. Its CSV is the first table that is marked
/// for that format, or else one row of its fields.
void write_report(const Report& report, Format format,
                  const std::function<void(const std::string&)>& write);

/// Draws the plots that have a file, and returns warnings. Call it after the results have been
/// shown or saved, since it throws if gnuplot is needed and missing.
std::vector<std::string> write_plots(const Report& report);

}  // namespace stepcast

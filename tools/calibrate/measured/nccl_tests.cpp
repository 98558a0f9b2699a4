#include "tools/calibrate/measured/nccl_tests.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <regex>
#include <set>

#include "core/plain_text.h"
#include "core/quantity.h"
#include "core/text.h"
#include "formats/json_text.h"
#include "tools/calibrate/measured/nccl_tests_lines.h"

namespace stepcast {
namespace {

/// A collective's name in some text, or that of a variant, such as alltoallv, whose ranks send
/// unequal amounts.
struct SpelledCollective {
  CollectiveKind kind;
  bool is_uneven = false;
};

std::optional<SpelledCollective> collective_spelled_in(std::string_view text) {
  const std::string lower = lowercase(text);
  std::string letters;
  std::vector<std::size_t> places;
  for (std::size_t place = 0; place < lower.size(); ++place) {
    if (lower[place] < 'a' || lower[place] > 'z') continue;
    letters += lower[place];
    places.push_back(place);
  }
  using Kind = CollectiveKind;
  for (const auto& [name, kind] : std::initializer_list<std::pair<std::string_view, Kind>>{
           {"allreduce", Kind::all_reduce},
           {"allgather", Kind::all_gather},
           {"reducescatter", Kind::reduce_scatter},
           {"alltoall", Kind::all_to_all},
           {"broadcast", Kind::broadcast},
           {"sendrecv", Kind::send_recv}}) {
    const std::size_t start = letters.find(name);
    if (start == std::string::npos) continue;
    // As in alltoallv8gpu and all_to_all_v, but not in alltoall_v100.
    static const std::regex uneven("v([^a-z]|$)|[ _.=-]+v([^a-z0-9]|$)");
    const std::string rest = lower.substr(places[start + name.size() - 1] + 1, 100);
    return SpelledCollective{
        kind, std::regex_search(rest, uneven, std::regex_constants::match_continuous)};
  }
  return std::nullopt;
}

/// Includes unmodelled collectives, whose figures would otherwise be taken for the previous test's.
bool names_a_collective(std::string_view text) {
  const std::vector<std::string> words = split(lowercase(text), " \t_-.=,:#*[]()");
  return collective_spelled_in(text) || std::ranges::any_of(words, [](const std::string& word) {
           return word == "scatter" || word == "gather" || word == "reduce" || word == "hypercube";
         });
}

/// The timings of one run of one program, and what is known of it.
class NcclTest {
 public:
  /// The program's name, or any text that names the collective.
  std::string name;
  bool times_the_host = false;
  bool counts_errors = false;

  void add_rank(const std::string& rank, const std::string& group, const std::string& host) {
    if (!group.empty() && group != "0")
      flaw_ = "its ranks are split into groups. Run it without NCCL_TESTS_SPLIT.";
    if (!ranks_.insert(rank).second) {
      flaw_ = fmt::format(
          "rank {} is listed twice, so each process ran alone. Build nccl-tests with MPI=1.",
          excerpt(rank));
    }
    hosts_.insert(host);
  }

  /// Why none of its rows can be used. Empty if they can.
  [[nodiscard]] std::string reason_to_skip() const {
    const std::optional<SpelledCollective> spelled = collective_spelled_in(name);
    if (name.empty())
      return "nothing says which collective this is. Put its name in the file's, as in "
             "all_reduce.log.";
    if (!spelled) return fmt::format("{} is not modelled.", excerpt(name));
    if (spelled->is_uneven)
      return fmt::format("{} sends uneven amounts, which is not modelled.", excerpt(name));
    if (!flaw_.empty()) return flaw_;
    if (ranks_.empty())
      return "no line above lists the ranks. Give the whole output, from the line '# nThread'.";
    if (!ranks_.contains(std::to_string(ranks_.size() - 1)) ||
        ranks_.contains(std::to_string(ranks_.size())))
      return "its list of ranks has gaps. List every rank.";
    return ranks_.size() == 1 ? "it ran on one rank, which sends nothing." : "";
  }

  /// Whether these can be the figures of so many bytes.
  [[nodiscard]] bool agree(double bytes, const NcclTestsFigures& figures) const {
    if (times_the_host) return true;
    const double expected = bytes / figures.micros / 1e3;
    return figures.micros > 0 &&
           std::abs(figures.algorithm_bandwidth - expected) <= 0.01 + 0.06 * expected;
  }

  /// Throws an InputError with the reason if the row can't be used.
  [[nodiscard]] CollectiveMeasurement timing(double bytes, const NcclTestsFigures& figures) const {
    if (const std::string reason = reason_to_skip(); !reason.empty()) throw InputError(reason);
    if (counts_errors && figures.has_errors) throw InputError("the results were wrong.");
    CollectiveMeasurement found{
        collective_named_in(name).value_or(CollectiveKind::all_reduce), length(ranks_),
        length(hosts_), Bytes(checked_round(std::min(bytes, 0x1p60))), figures.micros * 1e-6};
    // The bandwidths' ratio follows from the kind and the ranks, and so shows a wrong name or an
    // abridged list of ranks.
    const double expected = bus_factor(found.kind, found.ranks);
    const auto [micros, plain, bus, has_errors] = figures;
    if (std::abs(bus - expected * plain) > 0.02 + 0.002 * bus) {
      throw InputError(fmt::format(
          "busbw is {:.3f} times algbw, but for {} on the {} listed ranks it would be {:.3f}. "
          "Check the name, and list every rank.",
          bus / plain, name_of(found.kind), found.ranks, expected));
    }
    if (!times_the_host) return found;
    // The time is then that of the launch, but the bandwidths are still the device's.
    constexpr double min_precise = 0.1;
    if (plain < min_precise)
      throw InputError("under -C only algbw gives the time, and here it has too few digits.");
    found.seconds = bytes / plain / 1e9;
    return found;
  }

 private:
  std::set<std::string> ranks_;
  std::set<std::string> hosts_;
  std::string flaw_;
};

/// Gathers timings, and the rows that are skipped by their reason.
class NcclTestsRows {
 public:
  void add(const NcclTest& test, double bytes, const NcclTestsFigures& figures,
           const Location& where) {
    try {
      output_.timings.push_back(test.timing(bytes, figures));
      output_.timings.back().where = where;
    } catch (const InputError& reason) {
      skip(where, reason.what());
    }
  }

  void skip(const Location& where, const std::string& reason) {
    // Reasons that differ only in their figures count as one.
    const std::string kind = reason.starts_with("busbw") ? "busbw" : reason;
    if (const auto [entry, is_new] = places_.try_emplace(kind, length(skips_)); is_new) {
      skips_.push_back({where, reason});
    } else {
      ++skips_[entry->second].rows;
    }
  }

  void note(const Location& where, const std::string& text) {
    if (places_.try_emplace(text, length(skips_)).second) skips_.push_back({where, text, 0});
  }

  NcclTestsOutput finish(const std::string& source) && {
    if (output_.timings.empty() && skips_.empty())
      note({source}, "it has no line of timings under a header of nccl-tests. Did the test fail?");
    for (const auto& [where, reason, rows] : skips_) {
      const std::string what =
          rows == 0 ? "" : fmt::format("skipped {}: ", counted(rows, "row", "rows"));
      output_.skipped.push_back(fmt::format("{}: {}{}", where.text(), what, reason));
    }
    return std::move(output_);
  }

 private:
  struct Skip {
    Location first;
    std::string reason;
    int rows = 1;
  };

  NcclTestsOutput output_;
  std::vector<Skip> skips_;
  std::map<std::string, int> places_;
};

/// The file's name, if it spells a collective or is a program's.
std::string name_in_file(const std::string& source) {
  const std::string name = std::filesystem::path(source).filename().string();
  return NcclTestsLine(name).program().value_or(collective_spelled_in(name) ? name : "");
}

class NcclTestsReader {
 public:
  explicit NcclTestsReader(const std::string& source) : next_name_(name_in_file(source)) {}

  void read(const NcclTestsLine& line, const Location& where) {
    if (line.size()) {
      start_row(*line.size(), where);
    } else {
      read_other(line);
    }
    // NCCL's messages break a row, whose figures then follow on a later line.
    for (const NcclTestsFigures& figures : line.figures()) {
      if (!open_ || !test_.agree(open_->first, figures)) continue;
      rows_.add(test_, open_->first, figures, open_->second);
      open_.reset();
    }
    if (line.reports_failure()) rows_.note(where, "a test failed here, and has no further rows.");
  }

  NcclTestsOutput finish(const std::string& source) && {
    close_row();
    return std::move(rows_).finish(source);
  }

 private:
  void read_other(const NcclTestsLine& line) {
    const bool lists_rank = line.has("Rank") && line.has("on") && line.has("Pid");
    if (line.has("nThread") || (lists_rank && has_table_)) {
      close_row();
      test_ = {};
      has_table_ = false;
    }
    if (lists_rank) {
      test_.add_rank(line.word_after("Rank"), line.word_after("Group"), line.word_after("on"));
    } else if (line.is_header()) {
      start_table();
      test_.times_the_host = line.has("cputime");
      test_.counts_errors = line.text().find("#wrong") != std::string::npos;
    } else if (const std::optional<std::string> program = line.program()) {
      next_name_ = *program + "_perf";
      is_announced_ = true;
    } else if (!is_announced_ && (has_table_ || next_name_.empty()) && !line.has("concluded") &&
               names_a_collective(line.text())) {
      // A script's title for its next test.
      next_name_ = line.text();
    }
  }

  void start_table() {
    close_row();
    test_.name = next_name_;
    has_table_ = true;
    is_announced_ = false;
  }

  void start_row(double bytes, const Location& where) {
    if (!has_table_) start_table();
    close_row();
    // Sizes too small to share out are printed as 0.
    if (bytes > 0) open_.emplace(bytes, where);
  }

  void close_row() {
    if (!open_) return;
    const std::string reason_to_skip = test_.reason_to_skip();
    rows_.skip(open_->second, reason_to_skip.empty()
                                  ? "cut short, or the time doesn't match the size and algbw."
                                  : reason_to_skip);
    open_.reset();
  }

  NcclTest test_;
  NcclTestsRows rows_;
  /// The name of the next table. A program's own name takes precedence over a title.
  std::string next_name_;
  bool is_announced_ = false;
  bool has_table_ = false;
  /// The size and the place of a row that waits for its figures.
  std::optional<std::pair<double, Location>> open_;
};

bool is_nccl_tests_json(std::string_view text) {
  return trimmed(text.substr(0, 100)).starts_with('{') &&
         text.find("\"out_of_place\"") != std::string_view::npos;
}

/// What -J writes.
NcclTestsOutput read_nccl_tests_json(const std::string& text, const std::string& source) try {
  const nlohmann::json whole = parse_json(text, source);
  NcclTest test;
  test.counts_errors = true;
  const std::optional<std::string> program =
      NcclTestsLine(whole.at("args").at(0).get<std::string>()).program();
  test.name = program ? *program + "_perf" : name_in_file(source);
  for (const nlohmann::json& device : whole.at("config").at("devices"))
    test.add_rank(device.at("rank").dump(), device.at("group").dump(),
                  device.at("hostname").dump());
  NcclTestsRows rows;
  for (const nlohmann::json& row : whole.at("results")) {
    const nlohmann::json& own =
        row.at(row.at("out_of_place").is_null() ? "in_place" : "out_of_place");
    const double bytes = row.at("size");
    if (bytes <= 0) continue;
    test.times_the_host = own.contains("cpu_time");
    const NcclTestsFigures figures{own.value("time", 0.0), own.at("alg_bw"), own.at("bus_bw"),
                                   own.at("nwrong").is_number() && own.at("nwrong") > 0};
    if (test.agree(bytes, figures)) {
      rows.add(test, bytes, figures, {source});
    } else {
      rows.skip({source}, "the time doesn't match the size and alg_bw.");
    }
  }
  return std::move(rows).finish(source);
} catch (const nlohmann::json::exception& error) {
  throw InputError({source}, fmt::format("it is not as nccl-tests' -J writes it: {}",
                                         excerpt(error.what(), 120)));
}

}  // namespace

std::optional<CollectiveKind> collective_named_in(std::string_view text) {
  const std::optional<SpelledCollective> spelled = collective_spelled_in(text);
  return spelled && !spelled->is_uneven ? std::optional(spelled->kind) : std::nullopt;
}

bool is_unmodelled_collective(std::string_view name) {
  const std::optional<SpelledCollective> spelled = collective_spelled_in(name);
  if (spelled) return spelled->is_uneven;
  return NcclTestsLine(lowercase(name) + "_perf").program().has_value();
}

bool is_nccl_tests(std::string_view text) {
  const auto has = [&](std::string_view part) { return text.find(part) != std::string_view::npos; };
  // A table of timings may have kept nccl-tests' columns.
  return has("nThread ") || has("Collective test starting") || is_nccl_tests_json(text) ||
         (has("busbw") && has("(B)") && !has("time_us"));
}

NcclTestsOutput read_nccl_tests(const std::string& text, const std::string& source) {
  if (is_nccl_tests_json(text)) return read_nccl_tests_json(text, source);
  NcclTestsReader reader(source);
  read_lines(text, source, [&](const std::string& line, const Location& where) {
    reader.read(NcclTestsLine(line), where);
  });
  return std::move(reader).finish(source);
}

}  // namespace stepcast

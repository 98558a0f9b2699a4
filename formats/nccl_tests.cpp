#include "formats/nccl_tests.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <set>

#include "core/lines.h"
#include "core/lists.h"
#include "core/numerals.h"
#include "core/plain_text.h"
#include "core/quantity.h"
#include "core/text.h"

namespace stepcast {
namespace {

using Words = std::vector<std::string>;

/// Without the tag that a launcher puts before each line, such as "0:" or "[1,0]<stdout>:".
Words words_of(std::string line) {
  if (const std::size_t tag = line.find("<stdout>:"); tag != std::string::npos)
    line.erase(0, tag + 9);
  Words words = split(line, " \t");
  if (!words.empty() && words.front().ends_with(':')) words.erase(words.begin());
  return words;
}

class NcclTestsReader {
 public:
  explicit NcclTestsReader(const std::string& source)
      : where_{source},
        named_(collective_named_in(std::filesystem::path(source).filename().string())) {}

  void read(const std::string& line, int number) {
    where_.line = number;
    const Words words = words_of(line);
    if (words.empty()) return;
    if (line.find("_perf") != std::string::npos && line.find("concluded") == std::string::npos) {
      named_ = collective_named_in(line);
      program_ = excerpt(line);
    } else if (words.front().starts_with('#')) {
      read_comment(words);
    } else if (time_column_ > 0 && length(words) > time_column_ + 2 && is_digits(words[0]) &&
               is_digits(words[1]) && !is_digits(words[2])) {
      read_timing(words);
    }
  }

  std::vector<CollectiveMeasurement> finish() && {
    if (found_.empty()) {
      throw InputError(
          {where_.source},
          "it has no line of timings under a header of nccl-tests. Did the test fail?");
    }
    return std::move(found_);
  }

 private:
  void read_comment(const Words& words) {
    if (contains(words, "nThread")) {
      hosts_.clear();
      ranks_.clear();
      time_column_ = 0;
    } else if (const auto on = std::ranges::find(words, "on");
               contains(words, "Rank") && words.end() - on > 1) {
      read_rank(words, on[1]);
    } else if (contains(words, "size") && contains(words, "busbw") && contains(words, "time")) {
      time_column_ =
          static_cast<int>(std::ranges::find(words, "time") - std::ranges::find(words, "size"));
    }
  }

  void read_rank(const Words& words, const std::string& host) {
    const auto group = std::ranges::find(words, "Group");
    if (words.end() - group > 1 && group[1] != "0") {
      throw InputError(where_,
                       "the ranks are split into groups, which is not read. Run the test "
                       "without NCCL_TESTS_SPLIT.");
    }
    const std::string& rank = *(std::ranges::find(words.begin(), words.end() - 1, "Rank") + 1);
    if (!ranks_.insert(rank).second) {
      throw InputError(
          where_,
          fmt::format(
              "rank {} is listed twice, so each process ran alone. Build nccl-tests with MPI=1.",
              excerpt(rank)));
    }
    hosts_.insert(host);
  }

  void read_timing(const Words& words) {
    if (ranks_.empty()) {
      throw InputError(where_,
                       "no line above lists the ranks. Give the whole output, from the line "
                       "'# nThread'.");
    }
    if (!named_) {
      throw InputError(
          where_, program_.empty()
                      ? "nothing says which collective this is. Put its name in the file's, as in "
                        "all_reduce.log."
                      : fmt::format("'{}' runs a collective that is not modelled. Leave it out.",
                                    program_));
    }
    const auto number = [&](int column) {
      try {
        return parse_number(words[column]);
      } catch (const InputError& cause) {
        throw InputError(where_,
                         fmt::format("a column is '{}', {}", excerpt(words[column]), cause.what()));
      }
    };
    const CollectiveMeasurement timing{*named_,
                                       length(ranks_),
                                       length(hosts_),
                                       Bytes(checked_round(std::min(number(0), 0x1p60))),
                                       number(time_column_) * 1e-6,
                                       "",
                                       "",
                                       where_};
    if (timing.bytes == Bytes() || timing.seconds <= 0 || timing.ranks == 1) return;
    check_bus_factor(timing, number(time_column_ + 1), number(time_column_ + 2));
    found_.push_back(timing);
  }

  /// The two bandwidths' ratio follows from the kind and the ranks, and so shows a wrong name or
  /// an abridged list of ranks.
  void check_bus_factor(const CollectiveMeasurement& timing, double plain, double bus) const {
    const double expected = bus_factor(timing.kind, timing.ranks);
    if (std::abs(bus - expected * plain) <= 0.02 + 0.002 * bus) return;
    throw InputError(where_,
                     fmt::format("busbw is {:.3f} times algbw, but for {} on the {} listed ranks "
                                 "it would be {:.3f}. Check the name, and list every rank.",
                                 bus / plain, name_of(timing.kind), timing.ranks, expected));
  }

  Location where_;
  std::optional<CollectiveKind> named_;
  std::string program_;
  std::set<std::string> ranks_;
  std::set<std::string> hosts_;
  int time_column_ = 0;
  std::vector<CollectiveMeasurement> found_;
};

}  // namespace

std::optional<CollectiveKind> collective_named_in(std::string_view text) {
  std::string letters = lowercase(text);
  std::erase_if(letters, [](char letter) { return letter < 'a' || letter > 'z'; });
  using Kind = CollectiveKind;
  for (const auto& [name, kind] :
       std::initializer_list<std::pair<const char*, Kind>>{{"allreduce", Kind::all_reduce},
                                                           {"allgather", Kind::all_gather},
                                                           {"reducescatter", Kind::reduce_scatter},
                                                           {"alltoall", Kind::all_to_all},
                                                           {"broadcast", Kind::broadcast},
                                                           {"sendrecv", Kind::send_recv}}) {
    if (letters.find(name) != std::string::npos) return kind;
  }
  return std::nullopt;
}

bool is_nccl_tests(std::string_view text) {
  return text.find(" busbw") != std::string_view::npos &&
         text.find("(B)") != std::string_view::npos;
}

std::vector<CollectiveMeasurement> read_nccl_tests(const std::string& text,
                                                   const std::string& source) {
  NcclTestsReader reader(source);
  read_lines(text, source, [&](const std::string& line, const Location& where) {
    reader.read(line, where.line);
  });
  return std::move(reader).finish();
}

}  // namespace stepcast

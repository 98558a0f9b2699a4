#include "workload/pipeline/schedule_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <regex>
#include <set>

#include "core/csv_records.h"
#include "core/error.h"
#include "core/plain_text.h"

namespace stepcast {
namespace {

using Kind = Action::Kind;

constexpr int max_chunks = 10'002;

/// The words of a cell, of which a pair has three. Words too long to be a pass are truncated.
std::vector<std::string> words_of(const std::string& cell) {
  std::vector<std::string> words = split(cell, ",; \t\"()");
  for (std::string& word : words) word.resize(std::min<std::size_t>(word.size(), 32));
  return words;
}

const std::regex& pass() {
  static const std::regex pattern("([0-9]{1,5})([fbiw])([0-9]{1,7})");
  return pattern;
}

bool is_communication(const std::string& name) {
  static const std::regex pattern("[0-9]+(send_[fb]|recv_[fb]|unshard|reshard|reduce_grad)[0-9]*");
  return std::regex_match(name, pattern);
}

bool holds_a_pass(const std::string& cell) {
  return std::ranges::any_of(words_of(lowercase(cell)), [](const std::string& word) {
    return std::regex_match(word, pass());
  });
}

void add_cell(const std::string& cell, std::vector<Action>& order) {
  for (const std::string& word : words_of(cell)) {
    const std::string name = lowercase(word);
    std::smatch parts;
    if (std::regex_match(name, parts, pass()) && std::stoi(parts[1]) < max_chunks) {
      order.push_back({static_cast<Kind>(std::string_view("fbiw").find(parts.str(2))),
                       std::stoi(parts[3]), std::stoi(parts[1])});
    } else if (name == "overlap_f_b") {
      if (length(order) < 2 || order.end()[-2].kind != Kind::forward ||
          order.back().kind != Kind::backward ||
          order.back() ==
              Action{Kind::backward, order.end()[-2].micro_batch, order.end()[-2].chunk}) {
        throw InputError(
            "a pair is an F and then the B of another pass, as in (0F4;3B1)OVERLAP_F_B.");
      }
      order.end()[-2].paired = true;
    } else if (!is_communication(name)) {
      throw InputError(
          fmt::format("'{}' is not a pass. Write chunk, kind (F, B, I or W) and "
                      "micro-batch, as in 0F3, with a row for each stage and no header.",
                      excerpt(word)));
    }
  }
}

/// Older versions of PyTorch write B for the input gradient wherever a W follows.
void separate_weight_gradients(std::vector<Action>& order) {
  std::set<std::pair<int, int>> apart;
  for (const Action& action : order) {
    if (action.kind == Kind::weight_gradient) apart.emplace(action.chunk, action.micro_batch);
  }
  for (int index = 0; index < length(order); ++index) {
    Action& action = order[index];
    const bool is_partner = index > 0 && order[index - 1].paired;
    if (action.kind == Kind::backward && !is_partner &&
        apart.contains({action.chunk, action.micro_batch}))
      action.kind = Kind::input_gradient;
  }
}

void check_chunks(const Schedule& schedule, const std::string& source) {
  const std::vector<int>& stage_of = schedule.stage_of_chunk;
  const int stages = length(schedule.stages);
  for (int chunk = 0; chunk < length(stage_of); ++chunk) {
    if (stage_of[chunk] < 0)
      throw InputError(
          {source},
          fmt::format("no stage runs chunk {}. Number the chunks from 0, without gaps.", chunk));
    const int apart = std::abs(stage_of[chunk] - stage_of[std::max(chunk - 1, 0)]);
    if (apart > 1 && apart != stages - 1) {
      throw InputError({source},
                       fmt::format("chunks {} and {} are on stages {} and {}, but only "
                                   "neighbouring stages are joined. Reorder the rows.",
                                   chunk - 1, chunk, stage_of[chunk - 1], stage_of[chunk]));
    }
  }
  if (stages == 0) throw InputError({source}, "it holds no pass. Write a row for each stage.");
  for (int stage = 0; stage < stages; ++stage) {
    if (std::ranges::count(stage_of, stage) * stages == length(stage_of)) continue;
    throw InputError({source},
                     fmt::format("stage {} has {} of the {} chunks. Give each stage equally many.",
                                 stage, std::ranges::count(stage_of, stage), stage_of.size()));
  }
}

}  // namespace

Schedule parse_schedule(const std::string& text, const std::string& source) {
  Schedule schedule;
  read_headless_table(text, source, holds_a_pass, [&](const std::vector<std::string>& cells) {
    std::vector<Action> order;
    for (const std::string& cell : cells) add_cell(cell, order);
    if (order.empty()) return;
    if (length(schedule.stages) == max_chunks)
      throw InputError(fmt::format("there are more rows than the limit of {}.", max_chunks));
    separate_weight_gradients(order);
    for (const Action& action : order) {
      schedule.micro_batches = std::max(schedule.micro_batches, action.micro_batch + 1);
      schedule.stage_of_chunk.resize(std::max(length(schedule.stage_of_chunk), action.chunk + 1),
                                     -1);
      schedule.stage_of_chunk[action.chunk] = length(schedule.stages);
    }
    schedule.stages.push_back(std::move(order));
  });
  check_chunks(schedule, source);
  return schedule;
}

}  // namespace stepcast

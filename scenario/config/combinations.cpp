#include "scenario/config/combinations.h"

#include <fmt/format.h>

#include <boost/crc.hpp>

#include "core/files.h"
#include "core/lists.h"
#include "core/quantity.h"
#include "scenario/config/read_sheets.h"

namespace stepcast {
namespace {

/// Their order is part of the fingerprints in stored journals.
constexpr std::array<std::string_view, 6> file_keys{
    "parallel.plan",           "parallel.schedule_file", "parallel.placement",
    "cluster.scale_out.links", "cluster.stage_devices",  "training.documents"};

std::string text_of_files(const Settings& settings) {
  std::string text;
  for (const std::string_view key : file_keys) {
    if (!settings.has(key)) continue;
    const Setting& given = settings.at(key);
    for (const std::string& name :
         given.is_list ? split(given.text, ",") : std::vector{given.text}) {
      if (path_exists(given.folder / name)) text += read_file(given.folder / name, 256_MiB);
    }
  }
  return text;
}

/// `model.experts` decides which sheets are read.
bool selects_files(const std::string& key) {
  return affects_resolution(key) || key == "model.experts" || contains(file_keys, key) ||
         find_key(key)->type.kind == ValueType::Kind::path;
}

}  // namespace

SweepGrid::SweepGrid(const std::vector<Variable>& variables) : variables_(variables) {
  double count = 1;
  std::string factors;
  for (const Variable& variable : variables) {
    count *= length(variable.choices);
    factors += fmt::format("{}{}", factors.empty() ? "" : " x ", variable.choices.size());
  }
  if (count > max_rows) {
    throw InputError(
        variables.front().where,
        fmt::format(
            "these lists make {} combinations ({}), and the limit is {}. Shorten them.",
            count < 0x1p53 ? with_commas(checked_round(count)) : fmt::format("{:.3g}", count),
            factors, with_commas(max_rows)));
  }
  rows_ = static_cast<int>(count);
}

std::vector<const Choice*> SweepGrid::row(int index) const {
  std::vector<const Choice*> choices(variables_.size());
  for (int place = length(variables_) - 1; place >= 0; --place) {
    const std::vector<Choice>& all = variables_[place].choices;
    choices[place] = &all[index % length(all)];
    index /= length(all);
  }
  return choices;
}

std::string sweep_fingerprint(const Study& study) {
  // CRC-64/XZ.
  boost::crc_optimal<64, 0x42f0e1eba9ea3693, ~0ULL, ~0ULL, true, true> checksum;
  const auto add = [&](const std::string& text) {
    checksum.process_bytes(text.c_str(), text.size() + 1);
  };
  const auto add_resolved = [&](const std::vector<const Choice*>& choices) {
    try {
      const Settings settings = study.settings(choices);
      add(settings.to_yaml());
      add(text_of_sheets(settings));
      add(text_of_files(settings));
    } catch (const InputError& error) {
      add(study.cause_of(error));
    }
  };
  add(std::filesystem::path(study.source()).stem().string());  // The rows' default name.
  add_resolved({});
  for (const Variable& variable : study.sweep()) {
    add(variable.key);
    for (const Choice& choice : variable.choices) {
      add(choice.label);
      for (const auto& [key, setting] : choice.values) add(fmt::format("{}={}", key, setting.text));
      // Resolving is slow, so it is done only where the choice may bring in other files.
      if (std::ranges::any_of(choice.values, selects_files, &Settings::Map::value_type::first))
        add_resolved({&choice});
    }
  }
  return fmt::format("{:016x}", checksum.checksum());
}

}  // namespace stepcast

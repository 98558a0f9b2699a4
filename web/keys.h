#pragma once

// The page holds a job as one JSON object of dotted keys. Their values are text, as `--set` takes
// it. Only `compare` and `jobs` hold lists of objects.

#include <nlohmann/json.hpp>

#include "results/command.h"

namespace stepcast::web {

using Json = nlohmann::ordered_json;

/// What results call the job.
inline constexpr const char* job_name = "job";

struct PageJob {
  Json keys = Json::object();
  /// What could not be carried over.
  std::vector<std::string> warnings;
};

/// Spells out the files that the config's sections are based on. Throws an InputError if it is bad.
PageJob job_of_config(const ConfigInput& config);
/// Writes the lists of a `keys_table` as `--set` takes them.
Json page_keys(Json keys);
/// Whether text that was pasted is a config of ours, rather than something to import.
bool is_own_config(const std::string& text);

/// Gives a command the keys, apart from the lists. Throws an InputError if one is open, or has a
/// value of another type.
Arguments arguments_of(const Json& keys);
Settings settings_of(const Json& keys);
/// The keys as a config file.
std::string config_text(const Json& keys);

/// The error's `message`. If it belongs to a field, also that `key` and its nearest `legal` values.
/// `edited` is the key that the user changed last, or empty.
Json error_of(const InputError& error, const Json& keys, const std::string& edited);

}  // namespace stepcast::web

#include "tools/frameworks/common/emitted.h"

#include <fmt/ranges.h>

#include <numeric>

#include <utility>

#include "core/lists.h"
#include "core/plain_text.h"
#include "core/quantity.h"
#include "scenario/config/document.h"
#include "scenario/config/presets.h"
#include "scenario/config/read_job.h"
#include "tools/frameworks/common/model_match.h"
#include "tools/frameworks/import_file.h"

namespace stepcast {
namespace {

bool starts_with_any(const std::string& key, std::span<const std::string> starts) {
  return std::ranges::any_of(starts,
                             [&](const std::string& each) { return key.starts_with(each); });
}

/// Whether the key can't change this job's prediction, or the script says it in another way.
bool needs_no_comment(const std::string& key, const Job& job) {
  const Layout& layout = job.layout;
  const auto is_among = [&](const std::vector<std::string>& starts) {
    return starts_with_any(key, starts);
  };
  return !is_among({"training.", "parallel.", "software.", "simulation."}) ||
         is_among({"parallel.dp", "parallel.stage_split", "parallel.order"}) ||
         (layout.tp == 1 && key == "parallel.sequence_parallel") ||
         (layout.sp == 1 && is_among({"parallel.sp_style"})) ||
         (layout.pp == 1 && is_among({"parallel.schedule", "software.pp_overlap"}));
}

/// Whether the key describes costs or the whole run, and not what the framework is told to do.
bool is_no_feature(const std::string& key, const Job& job) {
  static const std::vector<std::string> starts{
      "simulation.",          "software.name",        "software.launch_rules",
      "software.range.",      "software.defaults.",   "training.tokens",
      "training.checkpoint",  "training.restart",     "training.deadline",
      "training.budget",      "training.memory_",     "training.batch_tolerance",
      "training.expert_load", "training.routing_skew"};
  const Key* declared = find_key(key);
  return (declared != nullptr && declared->fit) || starts_with_any(key, starts) ||
         (key == "parallel.zero" && job.layout.dp * job.layout.sp == 1) ||
         (key == "software.tp_overlap" && job.layout.tp == 1);
}

/// With the defaults that a resolved config leaves out, and without a group that holds all ranks.
PlainConfig comparable_config(const Settings& settings, const Layout& layout) {
  PlainConfig config = plain_config(settings);
  for (const Key& key : config_keys()) {
    if (!key.fallback.empty()) config.try_emplace(key.name, key.fallback);
  }
  if (layout.zero_group == 0) config["parallel.zero_group"] = std::to_string(layout.dp * layout.sp);
  return config;
}

std::string comment_lines(const PlainConfig& keys) {
  std::string lines;
  for (const auto& [key, text] : keys)
    lines += fmt::format("{}{}={}\n", key_comment, key, excerpt(text, text.size()));
  return lines;
}

/// What importing the script gives on the scenario's cluster.
PlainConfig read_back(const Scenario& scenario, const std::string& script) {
  ImportSource source{script, "the emitted command", {}, scenario.settings.values()};
  std::erase_if(source.given, [](const auto& entry) {
    return !entry.first.starts_with("cluster.") || entry.first == "cluster.devices";
  });
  Settings::Map values = read_imported(import_source(source));
  values.merge(source.given);
  values.erase("cluster.unused_devices");
  Settings settings = resolve_settings(source.path, std::move(values));
  const Job job = read_job(settings);
  // The comments can't mend this, because they only add keys.
  if (!is_same_model(scenario.job.model, job.model))
    throw scenario.settings.error({}, "--emit has no way to describe this model's layers.");
  return comparable_config(settings, job.layout);
}

}  // namespace

std::string command_lines(const std::string& program, const std::vector<std::string>& arguments) {
  return fmt::format("{} \\\n  {}\n", program, fmt::join(arguments, " \\\n  "));
}

Hosts hosts_of(int ranks, int domain) {
  const int each = std::gcd(ranks, domain > 16 ? 4 : domain);
  return {ranks / each, each};
}

Hosts hosts_of(const Scenario& scenario) {
  const Layout& layout = scenario.job.layout;
  return hosts_of(layout.dp * layout.tp * layout.pp * layout.sp,
                  scenario.settings.count("cluster.scale_up.size"));
}

std::string torchrun_for(Hosts hosts) {
  return fmt::format("torchrun --nnodes {} --nproc_per_node {}", hosts.count, hosts.ranks_each);
}

InputError missing_flag_error(const Settings& settings, std::string_view framework,
                              const std::string& key) {
  return settings.error(
      {key}, fmt::format("{} is {}, which --emit {} has no flag for.", key,
                         settings.has(key) ? excerpt(settings.text(key)) : "unset", framework));
}

std::string with_comments(const Scenario& scenario, std::string_view framework,
                          const Emitted& emitted, std::vector<std::string>& warnings) {
  const Job& job = scenario.job;
  std::string header;
  for (const auto& remarks : {emitted.notes, emitted.caveats}) {
    for (const std::string& remark : remarks) header += "# " + excerpt(remark, 400) + "\n";
  }
  warnings.insert(warnings.end(), emitted.caveats.begin(), emitted.caveats.end());

  PlainConfig kept = emitted.keys;
  const std::string& profile = scenario.settings.text("software.name");
  if (profile != framework && find_preset("software", profile)) {
    kept["software.base"] = profile;
    warnings.push_back(fmt::format(
        "the prediction is for the profile {}, so the command may run otherwise. Set software to "
        "{} to predict it.",
        profile, framework));
  }
  const PlainConfig wanted = comparable_config(scenario.settings, job.layout);
  // A comment may change other keys' defaults, so the script is read again until nothing differs.
  for (std::size_t before = kept.size() + 1; std::exchange(before, kept.size()) != kept.size();) {
    const PlainConfig found = read_back(scenario, comment_lines(kept) + emitted.script);
    for (const auto& [key, text] : wanted) {
      if (needs_no_comment(key, job) || (found.contains(key) && found.at(key) == text) ||
          !kept.emplace(key, text).second || is_no_feature(key, job) ||
          starts_with_any(key, emitted.keys_in_code))
        continue;
      warnings.push_back(
          fmt::format("{} is {}, which no flag of {} expresses. A comment keeps it for `import`.",
                      key, excerpt(text), framework));
    }
  }
  return header + comment_lines(kept) + emitted.script;
}

}  // namespace stepcast

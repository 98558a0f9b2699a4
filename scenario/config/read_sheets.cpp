#include "scenario/config/read_sheets.h"

#include <fmt/format.h>

#include <set>

#include "core/files.h"
#include "core/plain_text.h"
#include "formats/sheets.h"
#include "scenario/config/checks.h"
#include "scenario/config/read_job.h"
#include "scenario/config/read_training.h"
#include "workload/sheets/stack.h"

namespace stepcast {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::pair<const char*, std::string_view>, 7> symbol_keys{{
    {"Dmodel", "model.hidden"},
    {"Dff", "model.ffn_hidden"},
    {"Head", "model.heads"},
    {"KVHead", "model.kv_heads"},
    {"Dvocal", "model.vocab"},
    {"Experts", "model.experts"},
    {"KExperts", "model.top_k"},
}};

/// Whether the sheets already decide what this key would set.
bool is_set_by_sheets(std::string_view key) {
  const auto is_among = [&](std::initializer_list<std::string_view> keys) {
    return std::ranges::count(keys, key) > 0;
  };
  if (key.starts_with("model.")) {
    return !is_among({"model.name", "model.sheets", "model.attention_sheets", "model.symbols",
                      "model.layers"}) &&
           std::ranges::none_of(symbol_keys,
                                [&](const auto& entry) { return entry.second == key; });
  }
  return is_among({"parallel.sequence_parallel",
                   "parallel.sp_style",
                   "parallel.expert_tp",
                   "parallel.zero_group",
                   "training.routing_skew",
                   "training.capacity_factor",
                   "training.pad_to_capacity",
                   "training.lora_targets",
                   "training.lora_rank",
                   "training.frozen",
                   "training.frozen_layers",
                   "training.documents",
                   "training.images",
                   "training.image_tokens",
                   "training.expert_load",
                   "parallel.ulysses_degree",
                   "training.recompute_modules",
                   "training.recomputed_layer_ids",
                   "training.saved_tensors",
                   "training.offloaded_tensors",
                   "training.offload_modules",
                   "training.offload_layers",
                   "training.bf16_first_layers",
                   "training.bf16_last_layers"});
}

/// A preset gives only its sizes. What the user asks for beyond them is refused.
void drop_other_keys(Settings& settings, std::vector<std::string>& warnings) {
  Settings::Map values = settings.values();
  for (const auto& [key, setting] : settings.values()) {
    if (!is_set_by_sheets(key)) continue;
    values.erase(key);
    if (!setting.from_user) continue;
    const std::string cause =
        fmt::format("{} is {}, but with model.sheets the sheets settle that.", key, setting.text);
    if (key != "model.family") throw InputError(setting.where, cause + " Remove the key.");
    warnings.emplace_back(InputError(setting.where, cause).what());
  }
  settings = Settings(settings.source(), std::move(values));
}

void add_given_symbol(const std::string& item, SheetSet& set) {
  const std::vector<std::string> parts = split(item, "=");
  const auto refusal = [&](const std::string& cause) {
    return InputError(fmt::format("model.symbols has the item '{}', {}", excerpt(item), cause));
  };
  if (parts.size() != 2) throw refusal("but an item is written like 'Din = 3072'.");
  for (const auto& [symbol, key] : symbol_keys) {
    if (parts[0] == symbol) throw refusal(fmt::format("but {} is {}.", symbol, key));
  }
  for (const char* symbol : {"Batch", "MicroBatch", "Seq", "dp", "tp", "sp", "cp", "ep", "fsdp"}) {
    if (parts[0] == symbol) throw refusal("but that follows from `training` and `parallel`.");
  }
  try {
    set.sizes[parts[0]] = parse_count(parts[1]);
  } catch (const InputError& cause) {
    throw refusal(cause.what());
  }
}

std::set<std::string> symbols_in(const SheetSet& set) {
  std::set<std::string> words;
  for (const auto& entry : set.sheets) {
    for (const SheetRow& row : entry.second.rows) {
      const auto& [x1, x2] = row.operands;
      for (const std::string& cell : {row.attribute, x1.shape, x1.hidden, x2.shape, x2.hidden}) {
        for (const std::string& word : split(cell, "+-*/(),: ")) words.insert(word);
      }
    }
  }
  return words;
}

void warn_of_unused_kv_heads(const SheetSet& set, std::vector<std::string>& warnings) {
  if (!set.sizes.contains("Head") || set.sizes.at("KVHead") == set.sizes.at("Head") ||
      symbols_in(set).contains("KVHead"))
    return;
  warnings.push_back(fmt::format(
      "model.kv_heads is {} and model.heads is {}, but no sheet uses KVHead, so keys and values "
      "are no smaller for it.",
      set.sizes.at("KVHead"), set.sizes.at("Head")));
}

/// A misspelt `Din` would otherwise keep its default.
void check_symbols_are_used(const Settings& settings, const SheetSet& set) {
  if (!settings.has("model.symbols")) return;
  std::set<std::string> used = symbols_in(set);
  used.insert({"Din", "Dout"});
  for (const std::string& item : split(settings.text("model.symbols"), ",")) {
    const std::string symbol = split(item, "=").front();
    if (used.contains(symbol)) continue;
    throw settings.error({"model.symbols"},
                         fmt::format("model.symbols has the item '{}', but no sheet uses {}.",
                                     excerpt(item), excerpt(symbol)));
  }
}

/// Of the layer, only its experts are not up to the sheets.
LayerSpec read_sheet_layer(const Settings& settings) {
  if (!settings.has("model.experts")) {
    forbid(settings, {"model.top_k"}, "model.experts");
    return {};
  }
  LayerSpec spec{"expert-layer"};
  spec.set("experts", settings.count("model.experts"));
  spec.set("top_k", settings.count("model.top_k"));
  if (spec["top_k"] <= spec["experts"]) return spec;
  throw settings.error({"model.top_k", "model.experts"},
                       fmt::format("model.top_k is {}, but there are only {} experts. Lower it.",
                                   spec["top_k"], spec["experts"]));
}

/// Whether any row is marked as a gradient, or has a name by which sheets pass gradients on.
bool has_backward_rows(const SheetSet& set) {
  constexpr std::array<std::string_view, 9> linked{"dy",  "dx", "d_norm", "d_x",   "dnorm",
                                                   "dx0", "do", "dqkv",   "dxdown"};
  return std::ranges::any_of(set.sheets, [&](const auto& entry) {
    return std::ranges::any_of(entry.second.rows, [&](const SheetRow& row) {
      return !row.gradient_of.empty() || std::ranges::count(linked, row.id) > 0;
    });
  });
}

/// STG's prefill and decode sheets look like any others without backward rows, but for their
/// folder's name and for the keys and values that attention hands out. Empty without such a sign.
std::string sign_of_inference(const fs::path& folder, const SheetSet& set) {
  const std::string name = lowercase(folder.filename().string());
  if (name.starts_with("prefill") || (name.starts_with("decod") && !name.starts_with("decoder")))
    return fmt::format("the sheets' folder is named {}", folder.filename().string());
  const auto attention = set.sheets.find(sheet_names::attention);
  if (attention == set.sheets.end() || attention->second.find("d_norm") >= 0 ||
      std::ranges::count(attention->second.outputs, "k") == 0)
    return "";
  return "multi_head_attention.json lists k among its outputs";
}

void choose_passes(Settings& settings, const SheetSet& set, std::vector<std::string>& warnings) {
  if (settings.has("training.forward_only")) return;
  const std::string sign = sign_of_inference(settings.text("model.sheets"), set);
  const bool trains = sign.empty() || has_backward_rows(set);
  settings.set("training.forward_only", trains ? "false" : "true");
  if (sign.empty()) return;
  warnings.push_back(fmt::format("{}, {}. Set training.forward_only to say which is meant.", sign,
                                 trains ? "as for inference, but there are backward rows, so the "
                                          "model is trained"
                                        : "so the model runs forward only and is not trained"));
}

/// Empty if the key is not set.
fs::path folder_of(const Settings& settings, std::string_view key) {
  return settings.has(key) ? settings.at(key).path() : fs::path();
}

std::map<std::string, Sheet> sheets_of(const Settings& settings) {
  return read_sheet_folder(folder_of(settings, "model.sheets"), settings.has("model.experts"),
                           folder_of(settings, "model.attention_sheets"));
}

void read_folder(Settings& settings, SheetSet& set, std::vector<std::string>& warnings) {
  set.sheets = at_location(settings.at("model.sheets").where, [&] { return sheets_of(settings); });
  // A resolved config must find the sheets from any folder.
  for (const char* key : {"model.sheets", "model.attention_sheets"}) {
    if (settings.has(key)) settings.set(key, fs::canonical(folder_of(settings, key)).string());
  }
  const fs::path folder = settings.text("model.sheets");
  if (!settings.differs_from_default("model.name"))
    settings.set("model.name", folder.filename().string());
  for (const char* name : {"tpsp", "fullset"}) {
    if (!path_exists(folder / name / "embedding.csv")) continue;
    warnings.push_back(fmt::format(
        "the sheets in {} itself are used, but STG reads those of its subfolders, such as {}.",
        folder.string(), name));
  }
  choose_passes(settings, set, warnings);
}

void require(bool holds, const Settings& settings, std::string_view key, std::string_view cause) {
  if (!holds)
    throw settings.error({key}, fmt::format("{} is {}, {}", key, settings.text(key), cause));
}

void check_training(const Settings& settings, const Job& job, bool shards_weights) {
  const Training& training = job.training;
  require(!training.recipe, settings, "training.precision", "which is not built for sheets.");
  if (find_optimizer(training.optimizer)->matrices)
    require(false, settings, "training.optimizer",
            "but sheets don't say which weights are matrices.");
  require(training.recompute == Recompute::none || training.recompute == Recompute::full, settings,
          "training.recompute",
          "but sheets mark no attention core. Use full, or write the recomputed rows.");
  require(job.framework.loss != LossKernel::chunked, settings, "software.loss",
          "but the sheets have their own loss.");
  require(!shards_weights || !job.layout.pairs_passes(), settings, "parallel.schedule",
          "whose paired passes are not modelled with sheets that shard their weights.");
  if (!training.forward_only) return;
  constexpr std::string_view cause = "but with training.forward_only nothing runs backward.";
  require(training.recompute == Recompute::none, settings, "training.recompute", cause);
  forbid(settings, {"training.tokens"}, "training.forward_only false");
  require(training.offload == Offload::none, settings, "training.offload", cause);
  require(!job.layout.traits().splits_backward, settings, "parallel.schedule", cause);
  require(job.layout.zero == 0 || shards_weights, settings, "parallel.zero",
          "but with training.forward_only, only the sheets themselves can shard weights.");
}

void check_planned(const Settings& settings, const Job& job, std::vector<std::string>& warnings) {
  require(!job.training.forward_only, settings, "training.forward_only",
          "but sharding plans are for training.");
  require(job.layout.ep == 1, settings, "parallel.ep",
          "but sheets list each expert's rows, so a plan can only split within experts.");
  if (!has_backward_rows(*job.model.sheets)) return;
  warnings.emplace_back(
      "under a plan, gradients are derived and the sheets' backward rows don't run. Where those "
      "count other work, the hand-written layouts' times differ for that reason too.");
}

}  // namespace

SheetSet read_sheet_sizes(const Settings& settings) {
  SheetSet set;
  for (const auto& [symbol, key] : symbol_keys) {
    if (settings.has(key)) set.sizes[symbol] = settings.count(key);
  }
  set.sizes.try_emplace("Dff", std::int64_t{4} * settings.count("model.hidden"));
  if (settings.has("model.heads")) set.sizes.try_emplace("KVHead", settings.count("model.heads"));
  set.sizes["Din"] = set.sizes["Dout"] = settings.count("model.vocab");
  if (settings.has("model.symbols")) {
    for (const std::string& item : split(settings.text("model.symbols"), ","))
      at_location(settings.at("model.symbols").where, [&] { add_given_symbol(item, set); });
  }
  set.fsdp = settings.count_or("parallel.zero", 0) == 3;
  return set;
}

Job read_sheet_job(Settings& settings, std::shared_ptr<const ShardingPlan> plan,
                   std::vector<std::string>& warnings) {
  drop_other_keys(settings, warnings);
  Job job{
      .model = {.layers = settings.count("model.layers"), .specs = {read_sheet_layer(settings)}}};
  SheetSet folder;
  read_folder(settings, folder, warnings);
  const bool forward_only = settings.flag("training.forward_only");
  settings.set_default("parallel.zero",
                       forward_only ? "0" : settings.text("software.defaults.zero"));
  // The step's overhead stands for gradient clipping and the like, which inference doesn't run.
  if (forward_only && !settings.at("software.step_overhead").from_user)
    settings.set("software.step_overhead", "0 s");
  SheetSet set = read_sheet_sizes(settings);
  set.sheets = std::move(folder.sheets);
  check_symbols_are_used(settings, set);
  warn_of_unused_kv_heads(set, warnings);
  job.model.sheets = std::make_shared<const SheetSet>(std::move(set));

  job.training = read_training(settings);
  job.training.forward_only = forward_only;
  job.layout = read_sheet_layout(settings, job.model);
  job.layout.plan = std::move(plan);
  if (job.layout.plan) check_planned(settings, job, warnings);
  read_pipeline(settings, job);
  job.framework = read_framework(settings, job);

  const SheetStack stack = build_sheet_stack(job, job.training.precision);
  check_training(settings, job, stack.shards_weights);
  job.layout.sequence_parallel = stack.splits_boundary;
  job.training.decodes = stack.decodes;
  warnings.insert(warnings.end(), stack.warnings.begin(), stack.warnings.end());
  return job;
}

std::string text_of_sheets(const Settings& settings) {
  std::string text;
  if (!settings.has("model.sheets")) return text;
  for (const auto& [name, sheet] : sheets_of(settings)) {
    text.append(name).append(read_file(sheet.source, 256_MiB));
    for (const std::string& output : sheet.outputs) text.append(output).append(",");
  }
  return text;
}

void refuse_sheets(const Settings& settings, const std::string& what) {
  if (!settings.has("model.sheets")) return;
  throw settings.error({"model.sheets"},
                       what +
                           " is not built for a model from sheets (model.sheets). `run`, `sweep`, "
                           "`generate`, `graph` and `shard` are.");
}

}  // namespace stepcast

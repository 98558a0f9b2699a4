#include "tools/traces/stg/flags.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "core/files.h"
#include "core/lists.h"
#include "core/plain_text.h"
#include "core/quantity.h"
#include "core/text.h"

namespace stepcast::stg {
namespace {

namespace fs = std::filesystem;

/// The set's folder in or below `given`, as STG's checkout has it. Empty if there is none.
fs::path find_set(const fs::path& given, const std::string& name, bool is_2024) {
  for (const fs::path& folder : {given / name, given / (is_2024 ? "module" : "module3") / name}) {
    if (path_exists(folder / "embedding.csv")) return folder;
  }
  return {};
}

bool holds_sets(const fs::path& given, bool is_2024) {
  const auto holds = [&](const char* name) { return !find_set(given, name, is_2024).empty(); };
  return is_2024 ? holds("fullset") || holds("fully_sharded_fullset")
                 : holds("tpsp") || holds("tpsp_gpt") || holds("tp_gpt") || holds("tpsp_moe");
}

class Mapping {
 public:
  Mapping(const Flags& given, std::vector<std::string>& warnings)
      : is_2024_(version_of(given) == 2024),
        given_(given),
        flags_(with_defaults(given)),
        warnings_(warnings) {}

  Imported run() && {
    for (const auto& [key, flag] : Flags{{"model.layers", "num_stacks"},
                                         {"model.hidden", "dmodel"},
                                         {"model.ffn_hidden", "dff"},
                                         {"model.heads", "head"},
                                         {"training.seq_len", "seq"},
                                         {"training.global_batch", "batch"},
                                         {"parallel.pp", "pp"},
                                         {"parallel.sp", "sp"}}) {
      set(key, count(flag), flag);
    }
    set_unless_sheets("parallel.sp_style", "allgather", "sp");
    set("parallel.zero", is_on("weight_sharded") ? 3 : 0, "weight_sharded");
    set_unless_sheets("model.tied_embeddings", "false", "model_type");
    set_unless_sheets("model.dropout", "false", "model_type");
    if (count("dmodel") % count("head") != 0 && !has_sheets()) round_head_width();
    is_2024_ ? map_2024() : map_2025();
    if (has_sheets()) choose_sheets();
    return std::move(config_);
  }

 private:
  void round_head_width() {
    const std::int64_t width = std::max<std::int64_t>(1, count("dmodel") / count("head"));
    set("model.head_dim", width, "head");
    warnings_.push_back(fmt::format(
        "--head is {}, which does not divide --dmodel ({}). STG drops the fraction, so a head's "
        "width is rounded to {}.",
        count("head"), count("dmodel"), width));
  }

  void map_2024() {
    set_unless_sheets("model.family", "gpt", "stg-version");
    set("model.vocab", count("dout"), "dout");
    set("parallel.tp", count("tp"), "tp");
    set_unless_sheets("parallel.sequence_parallel", "true", "tp");
    split_batch(count("dp"), "batch");
    if (has_sheets())
      set("model.symbols", fmt::format("Din = {}", count("din")), "din");
    else if (count("din") != count("dout"))
      config_.unmodelled.emplace_back(
          "--din: the embedding is a look-up in a vocabulary of --dout, not a matmul");
  }

  void map_2025() {
    const std::string type = lowercase(flags_.at("model_type"));
    if (!contains(std::array{"dense", "llama", "gpt", "moe"}, type)) {
      throw InputError(
          fmt::format("--model_type is '{}', which is {}. Use dense, llama, gpt or moe.",
                      excerpt(type), type == "debug" ? "STG's own test case" : "unknown"));
    }
    const bool has_experts = type == "moe";
    set_unless_sheets("model.family", type == "gpt" ? "gpt" : "llama", "model_type");
    set("model.vocab", count("dvocal"), "dvocal");
    set("model.kv_heads", count("kvhead"), "kvhead");
    set("parallel.tp", count("tp") * (has_experts ? 1 : count("ep")), "tp");
    set_unless_sheets("parallel.sequence_parallel",
                      type != "gpt" || is_on("tpsp") ? "true" : "false", "tpsp");
    const char* precision = is_on("mixed_precision") ? "bf16" : "fp32";
    if (flags_.contains("compat")) {
      // It counts elements, so that the precision changes nothing, as in STG.
      warnings_.emplace_back(
          "the flags are of STG 2025, but --compat stg-2024 places ranks, layers and collectives "
          "as STG 2024 does. The traces are not those of either version.");
    } else {
      set("training.precision", precision, "mixed_precision");
    }
    set("training.recompute", is_on("activation_recompute") ? "full" : "none",
        "activation_recompute");
    if (has_experts) {
      set("model.experts", count("experts"), "experts");
      set("model.top_k", count("kexperts"), "kexperts");
      set("parallel.ep", count("ep"), "ep");
    }
    // STG's ep adds ranks. Ours regroups them, so they take their share of the batch too.
    split_batch(count("dp") * (has_experts ? count("ep") : 1),
                flags_.at("micro_batch") == "-1" ? "batch" : "micro_batch");
  }

  [[nodiscard]] bool has_sheets() const { return flags_.contains("sheets"); }

  /// The folder that STG reads under these flags.
  [[nodiscard]] std::string set_name() const {
    if (is_2024_) return is_on("weight_sharded") ? "fully_sharded_fullset" : "fullset";
    const std::string type = lowercase(flags_.at("model_type"));
    if (type == "gpt") return is_on("tpsp") ? "tpsp_gpt" : "tp_gpt";
    return type == "moe" ? "tpsp_moe" : "tpsp";
  }

  /// --sheets may name a folder above the sets, where the other flags choose as they do in STG.
  /// STG's checkout also has older sheets at that level, which it never reads.
  void choose_sheets() {
    const fs::path given = flags_.at("sheets");
    const std::string name = set_name();
    if (!holds_sets(given, is_2024_) && !holds_sets(given, !is_2024_)) {
      warn_of_unused_flags(given, name);
      return set("model.sheets", given.string(), "sheets");
    }
    const fs::path folder = require_set(given, name);
    set("model.sheets", folder.string(), "sheets");
    std::string chosen = fmt::format("of the sets under --sheets, {} is used", folder.string());
    if (name == "tpsp_moe") {
      const fs::path attention = require_set(given, "tpsp");
      set("model.attention_sheets", attention.string(), "sheets");
      chosen += fmt::format(", with the attention of {} as in STG", attention.string());
    }
    warnings_.push_back(chosen + ".");
  }

  [[nodiscard]] fs::path require_set(const fs::path& given, const std::string& name) const {
    if (fs::path folder = find_set(given, name, is_2024_); !folder.empty()) return folder;
    if (holds_sets(given, is_2024_)) {
      throw InputError(fmt::format(
          "--sheets is {}, which holds sets of sheets, but not {}, which STG reads under these "
          "flags. Name one set's folder.",
          given.string(), name));
    }
    throw InputError(fmt::format(
        "--sheets is {0}, which holds sets of STG {1}, but the flags are taken for those of {2}. "
        "Use --stg-version {1}, or name one set's folder.",
        given.string(), is_2024_ ? 2025 : 2024, is_2024_ ? 2024 : 2025));
  }

  /// With one set of sheets, the flags that choose a set have no effect, but `moe` still adds the
  /// experts.
  void warn_of_unused_flags(const fs::path& given, const std::string& name) {
    if (name == "tpsp_moe" || (given / "").parent_path().filename() == name) return;
    for (const char* flag : {"model_type", "tpsp"}) {
      if (!given_.contains(flag)) continue;
      warnings_.push_back(fmt::format(
          "--{} has no effect, as --sheets names one set and not the folder above STG's.", flag));
    }
  }

  /// STG's micro-batch is over all the replicas.
  void split_batch(std::int64_t replicas, const std::string& flag) {
    if (count(flag) % replicas != 0) {
      throw InputError(
          fmt::format("--{} is {}, which {} data-parallel ranks can't share evenly. Try {}.", flag,
                      count(flag), replicas, round_up(count(flag), replicas)));
    }
    set("parallel.dp", replicas, "dp");
    set("training.micro_batch", count(flag) / replicas, flag);
  }

  [[nodiscard]] std::int64_t count(const std::string& flag) const { return count_of(flags_, flag); }
  [[nodiscard]] bool is_on(const std::string& flag) const { return is_true(flag, flags_.at(flag)); }

  template <class Value>
  void set(const std::string& key, const Value& value, const std::string& flag) {
    config_.set({key, fmt::to_string(value), {"--" + flag}});
  }

  void set_unless_sheets(const std::string& key, const char* value, const std::string& flag) {
    if (!has_sheets()) set(key, value, flag);
  }

  bool is_2024_;
  const Flags& given_;
  /// With the version's defaults.
  Flags flags_;
  std::vector<std::string>& warnings_;
  Imported config_;
};

}  // namespace

const std::vector<Flag>& model_flags() {
  static const std::vector<Flag> flags{
      {"dp", "1", "1", "The data-parallel degree."},
      {"tp", "1", "1", "The tensor-parallel degree."},
      {"sp", "1", "1", "The number of ranks that split each sequence."},
      {"pp", "1", "1", "The number of pipeline stages."},
      {"ep", nullptr, "1", "The expert-parallel degree. In a dense model it multiplies tp."},
      {"weight_sharded", "false", "false", "Whether to shard the weights, as ZeRO 3 does."},
      {"tpsp", nullptr, "true", "Whether gpt uses sequence parallelism over tp."},
      {"model_type", nullptr, "dense", "The kind of model: dense or llama, gpt, or moe."},
      {"din", "51200", nullptr, "The width of the input."},
      {"dout", "25600", nullptr, "The width of the output, which is the vocabulary."},
      {"dvocal", nullptr, "32000", "The size of the vocabulary."},
      {"dmodel", "25600", "8192", "The hidden size."},
      {"dff", "102400", "28672", "The width of the MLP."},
      {"batch", "1024", "64", "The global batch."},
      {"micro_batch", nullptr, "-1",
       "The micro-batch of all replicas together, or -1 for the whole batch."},
      {"seq", "1024", "1024", "The number of tokens in a sequence."},
      {"head", "1024", "64", "The number of attention heads."},
      {"kvhead", nullptr, "8", "The number of key and value heads."},
      {"num_stacks", "32", "80", "The number of layers."},
      {"experts", nullptr, "8", "The number of experts in a layer."},
      {"kexperts", nullptr, "2", "The number of experts for each token."},
      {"mixed_precision", nullptr, "false", "Whether to use bf16 instead of fp32."},
      {"activation_recompute", nullptr, "false", "Whether to recompute each layer."},
      {"print_gpu_vram", nullptr, "false", "Whether to print each stage's memory."},
  };
  return flags;
}

int version_of(const Flags& flags) {
  const auto stated = flags.find("stg-version");
  if (stated != flags.end() && stated->second != "2024" && stated->second != "2025")
    throw InputError(
        fmt::format("--stg-version is '{}'. Use 2024 or 2025.", excerpt(stated->second)));
  const bool has_2025_flags = std::ranges::any_of(model_flags(), [&](const Flag& flag) {
    return flag.default_2024 == nullptr && flags.contains(flag.name);
  });
  // Only the program of 2024 takes --comm_group_file, though the README of 2025 still shows it.
  const bool implies_2024 =
      (flags.contains("comm_group_file") || flags.contains("compat")) && !has_2025_flags;
  const bool is_2024 = stated != flags.end() ? stated->second == "2024" : implies_2024;
  for (const Flag& flag : model_flags()) {
    if (!flags.contains(flag.name) || (is_2024 ? flag.default_2024 : flag.default_2025) != nullptr)
      continue;
    const char* implied = has_2025_flags ? "other flags are only of"
                                         : "without --comm_group_file or --stg-version, it is";
    throw InputError(
        fmt::format("--{} is a flag of STG {}, but {} {}. Keep to one version's flags.", flag.name,
                    is_2024 ? 2025 : 2024, stated != flags.end() ? "--stg-version is" : implied,
                    is_2024 ? 2024 : 2025));
  }
  return is_2024 ? 2024 : 2025;
}

Flags with_defaults(Flags flags) {
  const bool is_2024 = version_of(flags) == 2024;
  for (const Flag& flag : model_flags()) {
    if (const char* fallback = is_2024 ? flag.default_2024 : flag.default_2025)
      flags.try_emplace(flag.name, fallback);
  }
  return flags;
}

std::int64_t count_of(const Flags& flags, const std::string& flag) {
  const std::string& text = flags.at(flag);
  try {
    const std::int64_t value = parse_count(text);
    if (value < 1 || value > INT32_MAX) throw InputError("which is not from 1 to 2147483647.");
    return value;
  } catch (const InputError& cause) {
    throw InputError(fmt::format("--{} is '{}', {}", flag, excerpt(text), cause.what()));
  }
}

Imported to_config(const Flags& flags, std::vector<std::string>& warnings) {
  return Mapping(flags, warnings).run();
}

bool is_true(const std::string& flag, const std::string& text) {
  const std::string word = lowercase(text);
  if (contains(std::array{"true", "t", "1", "yes", "y"}, word)) return true;
  if (contains(std::array{"false", "f", "0", "no", "n"}, word)) return false;
  throw InputError(fmt::format("--{} is '{}'. Use true or false.", flag, excerpt(text)));
}

}  // namespace stepcast::stg

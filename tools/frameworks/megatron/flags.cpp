#include "tools/frameworks/megatron/flags.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "core/plain_text.h"
#include "core/quantity.h"
#include "core/text.h"
#include "tools/frameworks/shell/arithmetic.h"

namespace stepcast::megatron {
namespace {

constexpr std::int64_t largest_count = 1 << 30;

/// One name for what versions and forks of Megatron, its log and launchers spell in several ways.
std::string usual_name(const std::string& spelt) {
  static const std::map<std::string, std::string> synonyms{
      {"N", "nodes"},
      {"n", "ntasks"},
      {"np", "ntasks"},
      {"nproc", "nproc-per-node"},
      {"num-gpus", "nproc-per-node"},
      {"num-nodes", "nnodes"},
      {"worker-num", "world-size"},
      {"encoder-num-layers", "num-layers"},
      {"encoder-seq-length", "seq-length"},
      {"model-parallel-size", "tensor-model-parallel-size"},
      {"virtual-pipeline-model-parallel-size", "num-virtual-stages-per-pipeline-rank"},
      {"fp8", "fp8-format"},
      {"fp4", "fp4-format"},
      {"use-custom-fsdp", "use-megatron-fsdp"},
      {"use-flash-attn-v2", "use-flash-attn"},
      {"num-moe-experts", "num-experts"},
      {"multi-head-latent-attention", "multi-latent-attention"},
      {"qk-nope-head-dim", "qk-head-dim"},
      {"qk-rope-head-dim", "qk-pos-emb-head-dim"},
      {"moe-intermediate-size", "moe-ffn-hidden-size"},
      {"hybrid-override-pattern", "hybrid-layer-pattern"},
      {"layernorm-epsilon", "norm-epsilon"},
      {"layernorm-zero-centered-gamma", "apply-layernorm-1p"},
      {"microbatch-group-size-per-vp-stage", "microbatch-group-size-per-virtual-pipeline-stage"},
      {"overlap-p2p-comm-warmup-flush", "overlap-p2p-communication-warmup-flush"},
      {"logit-dtype", "output-logit-dtype"},
      {"checkpoint-num-layers", "recompute-num-layers"},
      {"activations-checkpoint-num-layers", "recompute-num-layers"},
  };
  std::string name = spelt == "N" ? spelt : lowercase(spelt);
  std::ranges::replace(name, '_', '-');
  return synonyms.contains(name) ? synonyms.at(name) : name;
}

bool is_flag(const std::string& word) {
  const std::size_t dashes = word.find_first_not_of('-');
  return (dashes == 1 || dashes == 2) &&
         std::isalpha(static_cast<unsigned char>(word[dashes])) != 0;
}

}  // namespace

std::string Flag::text() const {
  std::string joined;
  for (const shell::Word& value : values) {
    if (value.text != "?") joined += (joined.empty() ? "" : " ") + value.text;
  }
  return joined;
}

void Flags::add(const std::string& name, Flag flag) {
  flags_.insert_or_assign(usual_name(name), std::move(flag));
}

void Flags::add_words(std::span<const shell::Word> words) {
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (!is_flag(word->text)) continue;
    const std::size_t start = word->text.find_first_not_of('-');
    const std::size_t equals = word->text.find('=');
    Flag flag{.line = word->line, .uncertainty = word->uncertainty};
    if (equals != std::string::npos) {
      flag.values.push_back({word->text.substr(equals + 1), word->line, word->uncertainty});
    }
    for (auto next = word + 1; next != words.end() && !is_flag(next->text); ++next) {
      flag.values.push_back(*next);
    }
    add(word->text.substr(start, equals - start), std::move(flag));
  }
}

void Flags::mark_differences_uncertain(const Flags& other, const std::string& uncertainty) {
  for (const auto& [name, flag] : other.flags_) {
    const auto [mine, is_new] = flags_.try_emplace(name, flag);
    const bool in_doubt =
        !flag.uncertainty.empty() || (!flag.values.empty() && !flag.values[0].uncertainty.empty());
    if (is_new || in_doubt || mine->second.text() != flag.text())
      mine->second.uncertainty = uncertainty;
  }
  for (auto& [name, flag] : flags_) {
    if (!other.flags_.contains(name)) flag.uncertainty = uncertainty;
  }
}

Location Flags::place(const std::string& name) const {
  return {source_, flags_.contains(name) ? flags_.at(name).line : 0};
}

InputError Flags::error(const std::string& name, const std::string& cause) const {
  const std::string value = flags_.contains(name) ? excerpt(flags_.at(name).text()) : "";
  const std::string state = flags_.contains(name) ? "given" : "absent";
  return {place(name),
          fmt::format("--{} is {}, {}", name, value.empty() ? state : "'" + value + "'", cause)};
}

bool Flags::has(const std::string& name) {
  read_.insert(name);
  const auto found = flags_.find(name);
  if (found == flags_.end()) return false;
  const Flag& flag = found->second;
  if (flag.uncertainty.empty()) return true;
  throw Undetermined(fmt::format("--{} (line {}): {}", name, flag.line, flag.uncertainty));
}

std::string Flags::text(const std::string& name, const std::string& fallback) {
  valued_.insert(name);
  if (!has(name)) return fallback;
  const Flag& flag = flags_.at(name);
  if (flag.values.empty()) throw error(name, "but it has no value. Add one.");
  for (const shell::Word& value : flag.values) {
    // An unknown word after the value stands for further flags, and is reported as such.
    if (value.uncertainty.empty() || (value.text == "?" && &value != flag.values.data())) continue;
    throw Undetermined(fmt::format("--{} (line {}): {}", name, flag.line, value.uncertainty));
  }
  return flag.text();
}

std::int64_t Flags::count(const std::string& name) {
  valued_.insert(name);
  if (!has(name)) throw Undetermined("--" + name + " is not given");
  return count_or(name, 0);
}

std::int64_t Flags::count_or(const std::string& name, std::int64_t fallback, int least) {
  if (!has(name)) return fallback;
  const shell::Number value = shell::to_number(text(name, ""));
  if (value && *value >= least && *value <= largest_count) return *value;
  throw error(name,
              fmt::format("but it must be a whole number from {} to {}.", least, largest_count));
}

std::int64_t Flags::count_if_any(const std::string& name) {
  return text(name, "-1") == "-1" ? 0 : count_or(name, 0, 0);
}

double Flags::number(const std::string& name, double fallback) {
  if (!has(name)) return fallback;
  const std::string characters = text(name, "");
  try {
    return parse_number(characters);
  } catch (const InputError&) {
    throw error(name, "but it must be a number.");
  }
}

}  // namespace stepcast::megatron

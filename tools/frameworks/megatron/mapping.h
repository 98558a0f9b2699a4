#pragma once

// What the parts of the mapping from flags to config keys share.

#include <fmt/format.h>

#include <functional>

#include <fmt/ranges.h>
#include "tools/frameworks/megatron/flags.h"

namespace stepcast::megatron {

struct Mapping {
  Flags& flags;
  Flags& launcher;
  Imported& config;

  /// `flag` is the one to blame if the value is refused later.
  template <class Value>
  void set(const std::string& key, const Value& value, const std::string& flag = "") {
    config.set({key, fmt::format("{}", value), flags.place(flag)});
  }

  void set_list(const std::string& key, const std::vector<std::string>& items,
                const std::string& flag) {
    config.set({key, fmt::format("{}", fmt::join(items, ", ")), flags.place(flag), true});
  }

  [[nodiscard]] bool is_mapped_as(std::string_view key, std::string_view text) const {
    const ImportedValue* value = config.find(key);
    return value != nullptr && value->text == text;
  }

  /// Runs `rule`. If it reads an uncertain flag, those of `keys` that it hasn't set are left
  /// without a value.
  void derive(const std::vector<std::string>& keys, const std::function<void()>& rule);
  /// For a key that hardly moves the prediction: an uncertain flag gives a warning, and the key
  /// keeps its default.
  void derive_if_certain(const std::string& key, const std::function<void()>& rule);
  /// A count that Megatron has no default for.
  void require(const std::string& key, const std::string& flag);
  /// A count that is left out if its flag is.
  void copy(const std::string& key, const std::string& flag);
  /// A count that is left out if its flag is absent, 0 or -1.
  void copy_if_any(const std::string& key, const std::string& flag);
  void copy_or(const std::string& key, const std::string& flag, int fallback);
  void unmodelled(std::string what) { config.unmodelled.push_back(std::move(what)); }
};

void map_model(Mapping& m);
/// Call it after the model's other keys, which it may move into layer types.
void map_layers(Mapping& m);
void map_pipeline(Mapping& m);
/// MindSpeed-MM's --mm-model. Call it first: the file adds the language model's flags.
void map_multimodal(Mapping& m);
void map_lora(Mapping& m);
/// The one of `training.lora_targets` that holds a module of Megatron or transformers, or nothing.
std::string lora_target_of(const std::string& module);
/// Call these last: they read the keys of the others.
void map_software(Mapping& m);
void map_stack(Mapping& m);

std::int64_t zero_stage(Flags& flags);

/// The layers of --hybrid-layer-pattern, with its bars. Empty without the flag.
std::string hybrid_chunks(Flags& flags);
/// --num-layers, without MindSpeed's empty layers.
std::int64_t real_layers(Flags& flags);

/// Throws an InputError if the program or a flag asks for an architecture that isn't modelled.
void refuse_other_architectures(const Launch& launch);
/// Lists the flags that no rule has read, unless they are known to cost nothing.
void report_other_flags(const Launch& launch, Imported& config);

}  // namespace stepcast::megatron

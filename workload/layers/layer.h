#pragma once

// A kind of layer is a token mixer or an MLP, in one file: kinds/NAME.cpp defines
// `LayerKind NAME_layer()`, and a config chooses it with `mixer: NAME` or `mlp: NAME`.
// kinds/dense.cpp is the smallest example.

#include <map>
#include <string>
#include <vector>

#include "core/error.h"
#include "core/key.h"
#include "workload/job.h"
#include "workload/layers/layer_builder.h"
#include "workload/passes/sharding.h"

namespace stepcast {

/// The keys of one layer type as a config gives them, by their short names. What the type leaves
/// out comes from the model, as `hidden`, `family` and `positions` always do.
class LayerConfig {
 public:
  using Names = std::initializer_list<std::string_view>;

  virtual ~LayerConfig() = default;

  /// As in `LayerSpec::values`. Throws an InputError if the key is missing.
  [[nodiscard]] virtual double number(std::string_view key) const = 0;
  int operator[](std::string_view key) const { return static_cast<int>(number(key)); }
  [[nodiscard]] virtual bool has(std::string_view key) const = 0;
  void require(Names keys) const {
    for (const std::string_view key : keys) static_cast<void>(number(key));
  }
  /// A default that follows from other keys. A `Presence::hidden_default` stays out of the config.
  virtual void set_default(std::string_view key, double value) = 0;

  /// For messages: "model.heads", or "model.layer_types.local.heads".
  [[nodiscard]] virtual std::string full_name(std::string_view key) const = 0;
  /// At the place of the first of these keys that the user wrote.
  [[nodiscard]] virtual InputError error(Names keys, const std::string& message) const = 0;
  /// Throws an InputError, which ends in `hint`, unless the one key's value divides the other's.
  virtual void require_divisor(std::string_view part, std::string_view whole,
                               std::string_view hint) const = 0;
};

/// A degree of parallelism must divide the value of a key.
struct Divisibility {
  enum class Rule : std::uint8_t {
    exact,
    /// Or be a multiple of it, so that ranks hold copies.
    or_multiple,
    /// And under Ulysses, sp must divide a rank's part.
    then_ulysses,
    /// And sp must divide a rank's part, whatever its style.
    then_sp,
  };

  Split axis = Split::tp;
  std::string_view key;
  Rule rule = Rule::exact;
};

/// What a layer must suit once `verify` has shrunk it.
struct ShrinkTarget {
  const Layout& original;
  const Layout& layout;
  int seq_len = 1;
  /// Under a sharding plan, by a dimension's name: the parts that it is split into.
  std::map<std::string, int> planned_parts;

  /// The least common multiple of these dimensions' planned parts.
  [[nodiscard]] int parts(std::initializer_list<const char*> dims) const;
  /// `size`, rounded up to a multiple of that.
  [[nodiscard]] int fit(int size, std::initializer_list<const char*> dims) const {
    return static_cast<int>(round_up(size, parts(dims)));
  }
};

/// The smallest prime factor, or 1 for 1.
int smallest_factor(int of);

enum class LayerPart : std::uint8_t { mixer, mlp };
template <>
inline constexpr auto enum_names<LayerPart> = std::array{"mixer", "mlp"};

/// Only `name`, `part`, `forward` and `shrink` are required.
struct LayerKind {
  std::string_view name;
  LayerPart part = LayerPart::mixer;
  /// A kind whose keys, rules and hooks also apply, before this one's. Its `forward` does not.
  std::string_view extends;
  /// A key whose presence chooses this kind where `mixer` or `mlp` is not given.
  std::string_view implied_by;
  /// Each is a key of the model and of a layer type, and takes a count, number, flag or choice. No
  /// two kinds may declare the same name.
  Keys keys;
  /// Keys that it takes too, but that another kind declares.
  std::vector<std::string_view> borrowed_keys;
  /// Fills in defaults, and checks the keys against each other.
  void (*resolve)(LayerConfig& config) = nullptr;
  /// From the normalised residual stream [batch, seq, hidden] to what is added to it.
  Tensor (*forward)(LayerBuilder& g, Tensor x) = nullptr;
  /// One for each key that sizes a split dimension. They also bound the degrees that `search`
  /// tries.
  std::vector<Divisibility> divisibility;
  /// If ranks split the sequence, each of their pieces must be a multiple of this key's value.
  std::string_view token_unit;
  /// A pass over the forward graph that adds what only the layout calls for.
  void (*fit_to_layout)(Graph& graph, const LayerSpec& spec, const Job& job) = nullptr;
  /// Places the tensors whose sharding should not just follow from the dimensions' `Split`.
  void (*place)(const Graph& graph, const Layout& layout, Strategy& strategy) = nullptr;
  /// Sets the smallest sizes that still take the same paths through the sharding.
  void (*shrink)(LayerSpec& spec, const ShrinkTarget& target) = nullptr;
};

/// Calls `visit(spec, rule)` for each rule of each of the model's layer specs.
template <class Visit>
void for_each_divisibility(const Model& model, Visit visit) {
  for (const LayerSpec& spec : model.specs) {
    for (const LayerKind* kind : spec.kinds()) {
      for (const Divisibility& rule : kind->divisibility) visit(spec, rule);
    }
  }
}

/// The layers' values of their kinds' `token_unit`, where they have one.
std::vector<int> token_units(const Model& model);

/// In name order.
const std::vector<LayerKind>& all_layers();
/// Null for "none".
const LayerKind* find_layer(std::string_view name);
/// What `mixer` or `mlp` may be set to, "none" included.
std::vector<std::string> layer_names(LayerPart part);

/// The keys that every layer has, and then those of each kind.
const Keys& layer_keys();
/// Null if it is none of those.
const Key* find_layer_key(std::string_view name);

}  // namespace stepcast

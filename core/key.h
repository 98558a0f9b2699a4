#pragma once

// A key is a named setting: of a config, a kind of layer, a recipe or a command. It is declared
// once, and parsing, help, the reference, the JSON Schema and `calibrate` all read that:
//
//   {"software.launch_cost", key_type::delay(), "60 us", member<&Runtime::launch_cost>,
//    Fit{"2 us", "1 ms", 0.35}, "The host's time to launch one kernel or collective."}

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <typeinfo>
#include <vector>

#include "core/names.h"
#include "core/quantity.h"

namespace stepcast {

/// What a key accepts.
struct ValueType {
  enum class Kind : std::uint8_t {
    text,
    /// A path, relative to the file that holds it.
    path,
    flag,
    count,
    number,
    bytes,
    bandwidth,
    duration,
    flop_rate,
    /// A long time, from minutes to years.
    period,
    power,
    choice,
    /// A list, or text that stands for one. The key's reader checks the items.
    list,
    /// A list of mappings, kept as YAML. The key's reader checks them.
    records,
    /// A number, or two as in 3:1.
    ratio,
    /// Any YAML, kept as one line. The key's reader checks it.
    tree,
    /// Holds further keys, and counts as given even if it holds none.
    mapping,
  };

  Kind kind = Kind::text;
  /// The range of a number or quantity, written as the user would.
  std::string_view min;
  std::string_view max;
  /// For `records`, the fields that one may have.
  std::vector<std::string> choices;
  /// Choices that are refused as "not built yet" instead of "unknown".
  std::vector<std::string> planned;
};

namespace key_type {

using Kind = ValueType::Kind;

inline ValueType text() { return {Kind::text}; }
inline ValueType path() { return {Kind::path}; }
inline ValueType flag() { return {Kind::flag}; }
inline ValueType list() { return {Kind::list}; }
inline ValueType count(std::string_view min, std::string_view max) {
  return {Kind::count, min, max};
}
inline ValueType number(std::string_view min, std::string_view max) {
  return {Kind::number, min, max};
}
inline ValueType choice(std::vector<std::string> choices) {
  return {.kind = Kind::choice, .choices = std::move(choices)};
}
template <class Enum>
ValueType choice() {
  return choice(all_names<Enum>());
}
inline ValueType period(std::string_view min, std::string_view max) {
  return {Kind::period, min, max};
}
inline ValueType devices() { return count("1", "2097152"); }
inline ValueType efficiency() { return number("0.001", "1"); }
inline ValueType speed() { return number("0.001", "10"); }
inline ValueType factor() { return number("0", "1000"); }
inline ValueType delay() { return {Kind::duration, "0 s", "10 s"}; }
inline ValueType bandwidth() { return {Kind::bandwidth, "1 kB/s", "1e9 TB/s"}; }

}  // namespace key_type

/// Accepts true, yes and on, and their opposites, in any letter case.
std::optional<bool> as_flag(std::string_view text);
/// As `as_flag`, but throws an InputError for other text.
bool parse_flag(std::string_view text);
double parse_ratio(std::string_view text);
/// A number or quantity in its base unit, such as seconds or bytes.
double parse_magnitude(ValueType::Kind kind, std::string_view text);

/// Converts text that has passed `check_value`. To bind another type, overload this beside it.
template <class Value>
void parse_into(Value& value, ValueType::Kind kind, std::string_view text) {
  using std::is_same_v;
  if constexpr (is_same_v<Value, bool>) {
    value = parse_flag(text);
  } else if constexpr (std::is_enum_v<Value>) {
    value = from_name<Value>(text).value();
  } else if constexpr (std::is_integral_v<Value>) {
    value = static_cast<Value>(parse_count(text));
  } else if constexpr (is_same_v<Value, Duration>) {
    value = parse_duration(text);
  } else if constexpr (is_same_v<Value, Bytes>) {
    value = parse_bytes(text);
  } else if constexpr (is_same_v<Value, std::vector<std::string>>) {
    value = split(text, ",");
  } else if constexpr (std::is_assignable_v<Value&, std::string_view>) {
    value = text;
  } else {
    value = {parse_magnitude(kind, text)};  // A double or a rate.
  }
}

template <class Value>
void parse_into(std::optional<Value>& value, ValueType::Kind kind, std::string_view text) {
  parse_into(value.emplace(), kind, text);
}

/// The data member that takes a key's value.
struct Member {
  const std::type_info* owner = nullptr;
  void (*assign)(void* owner, ValueType::Kind kind, std::string_view text) = nullptr;
};

template <class Owner, class Value>
Owner owner_of_member(Value Owner::*);

/// `member<&Model::hidden>`, or for a nested one `member<&Model::experts, &Experts::top_k>`.
template <auto First, auto... Nested>
inline constexpr Member member{&typeid(decltype(owner_of_member(First))),
                               [](void* owner, ValueType::Kind kind, std::string_view text) {
                                 auto& outer =
                                     static_cast<decltype(owner_of_member(First))*>(owner)->*First;
                                 parse_into((outer.*....*Nested), kind, text);
                               }};

/// Every config key acts on `run` and on the commands that are built on it. These three commands
/// use only some keys, and refuse or warn about the others.
struct KeyUses {
  /// `partition` of a profiled graph, whose times are measured.
  bool profile = false;
  /// `partition` of a config's model.
  bool model = true;
  /// `replay` of a trace, whose tasks are fixed.
  bool replay = false;
};

namespace used_by {
inline constexpr KeyUses all{.profile = true, .replay = true};
inline constexpr KeyUses partitions{.profile = true};
inline constexpr KeyUses model_and_replay{.replay = true};
inline constexpr KeyUses run_and_replay{.model = false, .replay = true};
inline constexpr KeyUses run_only{.model = false};
}  // namespace used_by

/// How `calibrate` fits a key.
struct Fit {
  /// The physically plausible bounds.
  std::string_view min;
  std::string_view max;
  /// The prior: the standard deviation of the value's logarithm around its start.
  double spread = 0;
  /// Where the fit of a shipped preset starts, if not at the key's default.
  std::string_view start;
  /// Its effect starts at some threshold, so the fit scans its range before following slopes.
  bool has_threshold = false;
};

/// The reference lists keys in this order. A `emit_only` key changes no prediction, and is only
/// handed to `--emit`.
enum class KeyLevel : std::uint8_t { everyday, advanced, fitted, emit_only };
template <>
inline constexpr auto enum_names<KeyLevel> =
    std::array{"everyday", "advanced", "fitted", "pass-through"};

/// What happens to a key that nobody sets. A default is normally written into the resolved config.
/// A `hidden_default` is not, so a new key with one leaves stored results and journals valid.
enum class Presence : std::uint8_t { optional, required, hidden_default };

/// What a stored software profile that is older than a key gets: the default profile's value, or
/// that of the preset whose name it has.
enum class OlderProfiles : std::uint8_t { take_default, take_named_preset };

struct Key {
  /// After the default come the help and, in any order, whichever other fields apply.
  template <class... Fields>
  Key(std::string_view key_name, ValueType value_type, std::string_view default_value = "",
      Fields... fields)
      : name(key_name), type(std::move(value_type)), fallback(default_value) {
    (set(fields), ...);
  }

  /// A part that is `*` stands for any name of the user's, as in `model.layer_types.*.heads`.
  std::string name;
  ValueType type;
  /// The default. Empty if the key is required, optional, or follows from others as `help` says.
  std::string_view fallback;
  /// Full sentences that can be understood alone, in Markdown. Links are relative to `docs/`.
  std::string_view help;
  /// Empty if the value means something only with others, so that a reader combines them.
  Member member;
  KeyUses uses;
  std::optional<Fit> fit;
  /// `fitted` by default if there is a `fit`.
  KeyLevel level = KeyLevel::advanced;
  Presence presence = Presence::optional;
  OlderProfiles older_profiles = OlderProfiles::take_default;

  [[nodiscard]] bool is_bound_to(const std::type_info& owner) const {
    return member.owner != nullptr && *member.owner == owner;
  }

 private:
  void set(std::string_view field) { help = field; }
  void set(Member field) { member = field; }
  void set(KeyUses field) { uses = field; }
  void set(KeyLevel field) { level = field; }
  void set(Presence field) { presence = field; }
  void set(OlderProfiles field) { older_profiles = field; }
  void set(const Fit& field) {
    fit = field;
    if (level == KeyLevel::advanced) level = KeyLevel::fitted;
  }
};

using Keys = std::vector<Key>;

/// One table of several, in order.
Keys join_keys(std::initializer_list<Keys> tables);

/// Throws an InputError, without a place, unless the key accepts this scalar.
void check_value(const Key& key, std::string_view text);

/// For help: "1 to 64", "none, selective, full". Empty for text, paths and lists.
std::string accepted_values(const ValueType& type);

}  // namespace stepcast

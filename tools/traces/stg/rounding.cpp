// STG divides sizes by degrees as real numbers, and truncates only the counts that it writes.

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "core/integers.h"
#include "core/text.h"
#include "tools/traces/stg/flags.h"

namespace stepcast::stg {
namespace {

class Rounding {
 public:
  Rounding(const Flags& given, std::vector<std::string>& warnings)
      : given_(given), flags_(with_defaults(given)), warnings_(warnings) {}

  Flags run() && {
    const bool has_experts =
        flags_.contains("model_type") && lowercase(flags_.at("model_type")) == "moe";
    const std::int64_t ep = flags_.contains("ep") ? count("ep") : 1;
    const std::int64_t tp = count("tp") * (has_experts ? 1 : ep);
    round_batch(count("dp") * (has_experts ? ep : 1));
    share_among("head", tp, "tensor-parallel ranks");
    share_among("dff", tp, "tensor-parallel ranks");
    if (flags_.contains("kvhead")) round_key_heads(tp);
    if (flags_.contains("sheets")) {
      // Their shapes must come out whole, where a built-in model pads.
      share_among("dmodel", count("head"), "heads");
      share_among("seq", checked_multiply(tp, count("sp")), "ranks");
      for (const char* flag : {"dvocal", "din", "dout"}) {
        if (flags_.contains(flag)) share_among(flag, tp, "tensor-parallel ranks");
      }
    } else {
      // Each of the --sp ranks takes two pieces, and tp splits those again around the norms.
      const bool is_gpt = flags_.contains("tpsp") && lowercase(flags_.at("model_type")) == "gpt";
      const std::int64_t pieces = std::lcm<std::int64_t>(
          count("sp") > 1 ? 2 : 1, is_gpt && !is_true("tpsp", flags_.at("tpsp")) ? 1 : tp);
      share_among("seq", checked_multiply(pieces, count("sp")), "pieces");
    }
    return std::move(given_);
  }

 private:
  [[nodiscard]] std::int64_t count(const std::string& flag) const { return count_of(flags_, flag); }

  void change(const std::string& flag, std::int64_t value, const std::string& cause) {
    if (value == count(flag)) return;
    warnings_.push_back(
        fmt::format("--{} is {}, which {}. STG drops the fraction, so it is rounded to {}.", flag,
                    count(flag), cause, value));
    given_[flag] = flags_[flag] = std::to_string(value);
  }

  void share_among(const std::string& flag, std::int64_t parts, const char* what) {
    change(flag, std::max<std::int64_t>(1, count(flag) / parts) * parts,
           fmt::format("{} {} can't share evenly", parts, what));
  }

  /// STG itself refuses a micro-batch that doesn't divide the batch, and their number stays.
  void round_batch(std::int64_t replicas) {
    if (!flags_.contains("micro_batch") || flags_.at("micro_batch") == "-1")
      return share_among("batch", replicas, "data-parallel ranks");
    if (count("batch") % count("micro_batch") != 0) return;
    const std::int64_t micro_batches = count("batch") / count("micro_batch");
    share_among("micro_batch", replicas, "data-parallel ranks");
    change("batch", checked_multiply(micro_batches, count("micro_batch")),
           fmt::format("is {} such micro-batches", micro_batches));
  }

  /// Each serves a whole number of heads. A built-in model may repeat one on several ranks.
  void round_key_heads(std::int64_t tp) {
    const std::int64_t heads = count("head");
    const bool may_repeat = !flags_.contains("sheets");
    const auto suits = [&](std::int64_t n) {
      return heads % n == 0 && (n % tp == 0 || (may_repeat && tp % n == 0));
    };
    constexpr std::int64_t max_tried = 1 << 20;
    std::int64_t value = std::min({count("kvhead"), heads, max_tried});
    while (value > 0 && !suits(value)) --value;
    change("kvhead", value > 0 ? value : tp,
           fmt::format("doesn't go evenly with {} heads on {} tensor-parallel ranks", heads, tp));
  }

  Flags given_;
  /// With the version's defaults.
  Flags flags_;
  std::vector<std::string>& warnings_;
};

}  // namespace

Flags with_whole_shares(const Flags& given, std::vector<std::string>& warnings) {
  return Rounding(given, warnings).run();
}

}  // namespace stepcast::stg

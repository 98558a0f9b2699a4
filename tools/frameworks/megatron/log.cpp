#include "tools/frameworks/megatron/log.h"

#include "core/plain_text.h"
#include "core/text.h"

namespace stepcast::megatron {
namespace {

constexpr auto nowhere = std::string_view::npos;

struct Argument {
  std::string name;
  std::string value;
};

/// From "name ...... value", after any prefix of a launcher. The name is empty for other lines.
Argument argument_in(std::string_view line) {
  const std::size_t dots = line.find(" .");
  if (dots == nowhere || dots == 0) return {};
  const std::size_t end = line.find_first_not_of('.', dots + 1);
  if (end == nowhere || line[end] != ' ') return {};
  const std::size_t start = line.find_last_of(" :]", dots - 1) + 1;
  return {std::string(line.substr(start, dots - start)), trimmed(line.substr(end))};
}

/// The digits after `label`, or nothing.
std::string number_after(std::string_view label, std::string_view text) {
  const std::size_t at = text.find(label);
  if (at == nowhere) return "";
  text.remove_prefix(at + label.size());
  return std::string(text.substr(0, text.find_first_not_of("0123456789")));
}

}  // namespace

void add_argument(Launch& launch, const std::string& name, const std::string& value, int line) {
  // The switches that set an argument to False.
  static const std::map<std::string, std::string> negations{
      {"add_bias_linear", "disable-bias-linear"},
      {"add_position_embedding", "no-position-embedding"},
      {"overlap_p2p_comm", "no-overlap-p2p-communication"},
      {"accumulate_allreduce_grads_in_fp32", "grad-reduce-in-bf16"},
      {"bias_dropout_fusion", "no-bias-dropout-fusion"},
      {"bias_gelu_fusion", "no-bias-gelu-fusion"},
      {"bias_swiglu_fusion", "no-bias-swiglu-fusion"},
      {"yarn_correction_range_round_to_int", "no-yarn-correction-range-round-to-int"},
      {"fp8_wgrad", "no-fp8-wgrad"},
      {"torch_fsdp2_reshard_after_forward", "torch-fsdp2-no-reshard-after-forward"},
      {"masked_softmax_fusion", "no-masked-softmax-fusion"},
      {"gradient_accumulation_fusion", "no-gradient-accumulation-fusion"},
  };
  if (value == "None" || value == "[]") return;
  if (value == "False") {
    if (negations.contains(name)) launch.flags.add(negations.at(name), {.line = line});
    return;
  }
  Flag flag{.line = line};
  const bool is_pattern = name.ends_with("_freq") || name == "pipeline_model_parallel_layout";
  if (is_pattern) {
    flag.values.push_back({value, line});
  } else if (value != "True") {
    for (const std::string& item : split(value, "[](){}', ")) flag.values.push_back({item, line});
  }
  (name == "world_size" ? launch.launcher : launch.flags).add(name, flag);
}

bool is_log(std::string_view text) { return text.find(" hidden_size ...") != nowhere; }

Launch read_log(std::string_view text, const std::string& path) {
  Launch launch{.flags = Flags(path), .launcher = Flags(path), .lists_defaults = true};
  bool list_ended = false;
  int number = 0;
  while (!text.empty()) {
    const std::string_view line = take_line(text);
    ++number;
    if (const std::string size = number_after("padded vocab (size: ", line); !size.empty()) {
      launch.flags.add("vocab-size", {{{size, number}}, number});
      if (list_ended) break;
    }
    if (list_ended) continue;
    if (const std::string size = number_after("using world size: ", line); !size.empty()) {
      launch.launcher.add("world-size", {{{size, number}}, number});
    }
    list_ended =
        line.find("end of arguments") != nowhere && launch.flags.all().contains("hidden-size");
    if (const Argument argument = argument_in(line); !argument.name.empty()) {
      add_argument(launch, argument.name, argument.value, number);
    }
  }
  if (!list_ended) {
    throw InputError({path, number},
                     "the log ends inside its list of arguments, before 'end of arguments'. Give "
                     "the whole list, as a missing one would pass for its default.");
  }
  return launch;
}

}  // namespace stepcast::megatron

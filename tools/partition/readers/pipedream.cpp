#include <fmt/format.h>

#include <algorithm>
#include <ostream>

#include "core/plain_text.h"
#include "core/quantity.h"
#include "tools/partition/readers/graph_collector.h"

namespace stepcast {
namespace {

constexpr std::string_view separator = " -- ";
constexpr auto nowhere = std::string::npos;

bool is_node(const std::string& line) {
  return !line.starts_with('#') && line.find(separator) != line.rfind(separator);
}

bool is_edge(const std::string& line) {
  return !line.starts_with('#') && !is_node(line) && line.find(separator) != nowhere &&
         line.find('=') == nowhere;
}

std::string without_stage(const std::string& line) {
  const std::size_t last = line.rfind(separator);
  return trimmed(line.substr(last + separator.size())).starts_with("stage_id")
             ? line.substr(0, last)
             : line;
}

/// `forward_compute_time=0.5, activation_size=[8; 16]`, where a list counts as its sum.
class NodeAttributes {
 public:
  explicit NodeAttributes(const std::string& text) {
    for (const std::string& item : split(text, ",")) {
      const std::size_t equals = item.find('=');
      if (equals == nowhere)
        throw InputError(fmt::format("'{}' is not of the form NAME=NUMBER.", excerpt(item)));
      values_[trimmed(item.substr(0, equals))] = trimmed(item.substr(equals + 1));
    }
  }

  template <class Amount>
  Amount amount(const std::string& name, Amount (*convert)(double, Amount), Amount unit) const {
    if (!values_.contains(name)) throw InputError(fmt::format("the node has no {}.", name));
    const std::string& text = values_.at(name);
    try {
      if (!text.starts_with('[')) return convert(parse_number(text), unit);
      Amount sum;
      for (const std::string& part : split(text, "[;]")) sum += convert(parse_number(part), unit);
      return sum;
    } catch (const InputError& cause) {
      throw InputError(fmt::format("{} is '{}', {}", name, excerpt(text), cause.what()));
    }
  }

 private:
  std::map<std::string, std::string> values_;
};

/// A description may hold anything, so the line is cut from its two ends.
ProfiledOp read_node(const std::string& line) {
  const std::size_t first = line.find(separator);
  const std::size_t last = line.rfind(separator);
  const NodeAttributes attributes(line.substr(last + separator.size()));
  ProfiledOp op{trimmed(line.substr(0, first)),
                trimmed(line.substr(0, last).substr(std::min(last, first + separator.size()))),
                attributes.amount("forward_compute_time", profiled_time, 1_ms),
                attributes.amount("backward_compute_time", profiled_time, 1_ms)};
  op.saved = attributes.amount("activation_size", profiled_size, Bytes(1));
  op.resident[MemoryKind::weights] = attributes.amount("parameter_size", profiled_size, Bytes(1));
  return op;
}

/// An input node's time is the data loader's, which PipeDream's optimizer leaves out too.
void clear_inputs(OperatorGraph& graph) {
  const std::vector<bool> reads = have_inputs(graph);
  for (int index = 0; index < length(graph.ops); ++index) {
    ProfiledOp& op = graph.ops[index];
    if (!reads[index] && op.label.starts_with("Input"))
      op.forward = op.backward = op.weight_gradient = {};
  }
}

std::string name_of_graph(const std::filesystem::path& path) {
  std::filesystem::path name = path.stem();
  if (name.extension() == ".graph") name = name.stem();
  return name.string();
}

}  // namespace

Profile read_pipedream(const std::filesystem::path& path, const ProfileOptions& options) {
  Profile profile{ProfileFormat::pipedream, name_of_graph(path), {}, {path}};
  const std::string text = read_text(path, max_profile_size);
  GraphCollector collector;
  // An edge may come before its nodes.
  read_lines(text, path.string(), [&](const std::string& line, const Location& where) {
    if (is_node(line)) {
      collector.add(read_node(without_stage(line)), where);
    } else if (!is_edge(line) && !line.starts_with('#')) {
      throw InputError(fmt::format(
          "'{}' is neither a node of PipeDream's, ID -- NAME -- FIGURES, nor an edge, ID -- ID.",
          excerpt(line)));
    }
  });
  read_lines(text, path.string(), [&](const std::string& line, const Location& where) {
    profile.lines.push_back(line);
    if (!is_edge(line)) return;
    const std::size_t gap = line.find(separator);
    const std::string from = trimmed(line.substr(0, gap));
    ProfiledTensor& tensor =
        collector.connect(from, 0, trimmed(line.substr(gap + separator.size())), where);
    tensor.bytes = collector.find(from)->saved;
  });
  profile.graph =
      std::move(collector).finish_with_gradients({path.string()}, options.optimizer_states);
  clear_inputs(profile.graph);
  return profile;
}

void write_pipedream(std::ostream& out, const Profile& profile, const std::vector<int>& stages) {
  int op = 0;
  for (const std::string& line : profile.lines) {
    if (is_node(line)) {
      out << without_stage(line) << separator << "stage_id=" << stages[op++] << '\n';
    } else {
      out << (line.starts_with('#') ? "" : "\t") << line << '\n';
    }
  }
}

}  // namespace stepcast

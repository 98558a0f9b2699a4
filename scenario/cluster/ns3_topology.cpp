#include "scenario/cluster/ns3_topology.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <set>
#include <sstream>

#include "core/error.h"
#include "core/plain_text.h"
#include "core/text.h"
#include "scenario/config/schema.h"

namespace stepcast {
namespace {

/// ns-3 reads words, whatever lines they are on.
class Ns3Words {
 public:
  Ns3Words(const std::string& text, std::string source) : lines_(text), where_{std::move(source)} {}

  template <class Parse>
  auto next(const char* what, Parse parse) {
    std::string word;
    for (std::string line; !(line_ >> word); line_ = std::istringstream(line), ++where_.line) {
      if (!std::getline(lines_, line))
        throw InputError(where_, fmt::format("the file ends where {} should be.", what));
    }
    try {
      return parse(word);
    } catch (const InputError& error) {
      throw InputError(where_, fmt::format("{} is '{}', {}", what, excerpt(word), error.what()));
    }
  }

  int count(const char* what, std::int64_t most) {
    return next(what, [&](const std::string& word) {
      if (!is_digits(word) || word.size() > 9 || parse_count(word) > most)
        throw InputError(fmt::format("but it must be a whole number up to {}.", most));
      return static_cast<int>(parse_count(word));
    });
  }

  [[nodiscard]] const Location& where() const { return where_; }

 private:
  std::istringstream lines_;
  std::istringstream line_;
  Location where_;
};

}  // namespace

bool is_ns3_topology(const std::string& text) {
  const std::size_t start = std::min(text.find_first_not_of(" \t\n"), text.size());
  const std::vector<std::string> words =
      split(text.substr(start, text.find('\n', start) - start), " \t");
  return words.size() == 3 &&
         std::ranges::all_of(words, [](const std::string& word) { return is_digits(word); });
}

SwitchGraph read_ns3_topology(const std::string& text, const std::string& source) {
  Ns3Words words(text, source);
  const int nodes = words.count("the number of nodes", device_limit());
  const int switches = words.count("the number of switches", nodes - 1);
  const int links = words.count("the number of links", INT32_MAX);
  std::set<int> switch_ids;
  for (int index = 0; index < switches; ++index) {
    if (!switch_ids.insert(words.count("a switch's id", nodes - 1)).second)
      throw InputError(words.where(), "a switch is listed twice.");
  }
  SwitchGraph graph;
  std::vector<int> node_of(nodes);
  for (int id = 0; id < nodes; ++id) {
    if (switch_ids.contains(id)) continue;
    const int device = length(graph.node_of_device);
    node_of[id] = graph.node_of_device.emplace_back(
        graph.add_node({fmt::format("device{}", device), device}));
  }
  for (const int id : switch_ids) node_of[id] = graph.add_node({fmt::format("switch{}", id), 0, 1});
  for (int link = 0; link < links; ++link) {
    const int from = words.count("a link's first node", nodes - 1);
    const int to = words.count("a link's second node", nodes - 1);
    const Bandwidth rate = words.next("a link's rate", [](const std::string& word) {
      return parse_bandwidth(boost::replace_last_copy(word, "ps", "/s"));
    });
    const Duration delay =
        words.next("a link's delay", [](const std::string& word) { return parse_duration(word); });
    const double errors = words.next("a link's error rate",
                                     [](const std::string& word) { return parse_number(word); });
    if (from == to || rate.per_second <= 0 || delay < Duration())
      throw InputError(
          words.where(),
          "a link needs two different nodes, a rate above 0 and a delay of at least 0.");
    if (errors != 0)
      throw InputError(words.where(),
                       "the link loses packets, which is not modelled. Set its error rate to 0.");
    graph.join({node_of[from], node_of[to], rate.per_second, delay});
  }
  return graph;
}

}  // namespace stepcast

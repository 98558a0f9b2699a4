#pragma once

// dnn-partitioning's measure, straight from its definition. It shares no code with the planner.

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <vector>

namespace stepcast::test {

class LoadChecker {
 public:
  struct Findings {
    double max_load = 0;
    double fullest_size = 0;
    int stages_used = 0;
    bool keeps_order = true;
    bool keeps_classes = true;
  };

  explicit LoadChecker(const nlohmann::json& graph) {
    std::map<int, int> index_of;
    for (const nlohmann::json& node : graph.at("nodes")) {
      index_of[node.at("id")] = static_cast<int>(nodes_.size());
      const nlohmann::json& backward = node.at("isBackwardNode");
      nodes_.push_back({node.at("id").dump(),
                        node.contains("colorClass") ? "class " + node["colorClass"].dump()
                                                    : "node " + node["id"].dump(),
                        node.at("fpgaLatency"), node.at("size"),
                        backward == true || backward == 1});
      if (!nodes_.back().is_backward) with_forward_.insert(nodes_.back().colour);
    }
    for (const nlohmann::json& edge : graph.at("edges")) {
      Node& source = nodes_[index_of.at(edge.at("sourceId"))];
      source.consumers.push_back(index_of.at(edge.at("destId")));
      source.cost = edge.at("cost");
    }
  }

  /// In the order of the file's nodes.
  [[nodiscard]] std::vector<int> stages_in(const nlohmann::json& assignment) const {
    std::vector<int> stages;
    stages.reserve(nodes_.size());
    for (const Node& node : nodes_) stages.push_back(assignment.at(node.id));
    return stages;
  }

  [[nodiscard]] Findings check(const std::vector<int>& stages) const {
    Findings findings;
    std::map<int, double> loads;
    std::map<int, double> sizes;
    std::map<std::string, int> stage_of_class;
    for (std::size_t index = 0; index < nodes_.size(); ++index) {
      const Node& node = nodes_[index];
      const int own = stages[index];
      if (stage_of_class.try_emplace(node.colour, own).first->second != own)
        findings.keeps_classes = false;
      std::set<int> elsewhere;
      for (const int consumer : node.consumers) {
        if (stages[consumer] != own) elsewhere.insert(stages[consumer]);
        if (!is_in_order(node, nodes_[consumer], stages[consumer] - own))
          findings.keeps_order = false;
      }
      sizes[own] += node.size;
      loads[own] += node.latency + (elsewhere.empty() ? 0 : node.cost);
      for (const int stage : elsewhere) loads[stage] += node.cost;
    }
    for (const auto& [stage, load] : loads) {
      findings.max_load = std::max(findings.max_load, load);
      findings.fullest_size = std::max(findings.fullest_size, sizes[stage]);
      ++findings.stages_used;
    }
    return findings;
  }

 private:
  struct Node {
    std::string id;
    std::string colour;
    double latency = 0;
    double size = 0;
    bool is_backward = false;
    double cost = 0;
    std::vector<int> consumers;
  };

  [[nodiscard]] bool is_in_order(const Node& from, const Node& to, int stages_on) const {
    if (!from.is_backward && !to.is_backward) return stages_on >= 0;
    const bool counts =
        from.is_backward && to.is_backward &&
        (!with_forward_.contains(from.colour) || !with_forward_.contains(to.colour));
    return !counts || stages_on <= 0;
  }

  std::vector<Node> nodes_;
  std::set<std::string> with_forward_;
};

}  // namespace stepcast::test

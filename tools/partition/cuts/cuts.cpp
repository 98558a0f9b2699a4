#include "tools/partition/cuts/cuts.h"

#include <algorithm>

#include "tools/partition/cuts/closed_sets.h"
#include "tools/partition/cuts/clustering.h"
#include "tools/partition/cuts/refinement.h"

namespace stepcast::partition {
namespace {

/// Parmesan's three values of alpha.
constexpr std::array traffic_weights{0.01, 1.0, 100.0};
constexpr int default_clusters = 48;
constexpr int clusters_per_part = 4;
/// The steps that the dynamic programme may take on one topological order, and on the closed sets
/// of the clusters.
constexpr std::int64_t linear_work = 100'000'000;
constexpr std::int64_t cluster_work = 2'000'000;

class CutFinder {
 public:
  CutFinder(const CutGraph& graph, const CutRules& rules, const CutOptions& options)
      : graph_(graph), rules_(rules), options_(options), simple_(join_idle_leaves(graph, rules)) {}

  Cuts run() && {
    const bool tries_all = options_.method <= Method::exact;
    if (options_.method <= Method::clustering) add_clusterings();
    if (tries_all || options_.method == Method::linear)
      add(Method::linear, in_order(simple_.graph));
    if (tries_all || options_.method == Method::one_cut) {
      const CutGraph chain = join_between_single_cuts(simple_.graph);
      add(Method::one_cut, chain.expand(in_order(chain)));
    }
    sort();
    if (tries_all && options_.exact_work > 0) add_exact();
    sort();
    if (options_.method == Method::exact && !cuts_.found.empty()) cuts_.found.resize(1);
    return std::move(cuts_);
  }

 private:
  void sort() {
    std::ranges::stable_sort(
        cuts_.found, {}, [](const FoundCut& each) { return std::pair(each.load, each.method); });
  }

  void keep(Method method, const Cut& cut) {
    if (!cut.empty()) cuts_.found.push_back({method, cut, heaviest_load(graph_, cut)});
  }
  /// Keeps a cut of the simplified graph.
  void add(Method method, const Cut& cut) { keep(method, simple_.graph.expand(cut)); }

  [[nodiscard]] Cut in_order(const CutGraph& graph) const {
    const int maximum = std::max(max_clustered_nodes, clusters_per_part * rules_.parts);
    if (length(graph.nodes) <= maximum) return best_linear_cut(graph, rules_, linear_work);
    const CutGraph runs = join_runs(graph, maximum, cluster_memory());
    return runs.expand(best_linear_cut(runs, rules_, linear_work));
  }

  /// Clusters that fill a device would leave no choice.
  [[nodiscard]] double cluster_memory() const { return rules_.memory / clusters_per_part; }

  void add_clusterings() {
    const int count = options_.clusters > 0
                          ? std::max(options_.clusters, rules_.parts)
                          : std::max(default_clusters, clusters_per_part * rules_.parts);
    for (const double weight : traffic_weights) {
      const CutGraph clusters = cluster(simple_.graph, count, weight, cluster_memory());
      Cut cut = in_order(clusters);
      Solution better = best_cut(
          clusters, rules_, cut.empty() ? no_bound : heaviest_load(clusters, cut), cluster_work);
      cut = clusters.expand(better.cut.empty() ? cut : better.cut);
      if (cut.empty()) continue;
      if (options_.method != Method::refinement) add(Method::clustering, cut);
      if (options_.method != Method::clustering)
        add(Method::refinement, refine(simple_.graph, rules_, cut));
    }
  }

  void add_exact() {
    const Load bound = cuts_.found.empty() ? no_bound : cuts_.found.front().load;
    const bool is_same = simple_.graph.nodes.size() == graph_.nodes.size() ||
                         (simple_.keeps_optimum && rules_.at_most);
    const Solution simple = best_cut(simple_.graph, rules_, bound, options_.exact_work);
    if (!simple.is_complete) return;
    if (is_same) {
      cuts_.is_exact = true;
      return add(Method::exact, simple.cut);
    }
    const Solution whole = best_cut(
        graph_, rules_, simple.cut.empty() ? bound : heaviest_load(simple_.graph, simple.cut),
        options_.exact_work);
    cuts_.is_exact = whole.is_complete;
    whole.is_complete ? keep(Method::exact, whole.cut) : add(Method::clustering, simple.cut);
  }

  const CutGraph& graph_;
  const CutRules& rules_;
  const CutOptions& options_;
  Simplified simple_;
  Cuts cuts_;
};

}  // namespace

Cuts find_cuts(const CutGraph& graph, const CutRules& rules, const CutOptions& options) {
  return CutFinder(graph, rules, options).run();
}

Cuts find_oversized_cuts(const CutGraph& graph, CutRules rules, CutOptions options) {
  constexpr double step = 1.2;
  options.exact_work = 0;
  double minimum = 0;
  for (const CutGraph::Node& node : graph.nodes) minimum += node.resident + node.saved;
  double maximum = minimum;
  for (const CutGraph::Net& net : graph.nets) maximum += net.bytes;
  maximum *= std::ranges::max(rules.held);

  rules.memory = std::max({rules.memory, minimum / rules.parts, 1.0});
  do {
    rules.memory *= step;
    // The quickest method tells whether the others are worth running.
    if (find_cuts(graph, rules, {Method::linear}).found.empty()) continue;
    if (Cuts cuts = find_cuts(graph, rules, options); !cuts.found.empty()) return cuts;
  } while (rules.memory < maximum);
  return {};
}

}  // namespace stepcast::partition

#include "workload/sheets/linking.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

namespace stepcast {
namespace {

using RowSet = std::vector<bool>;
using Edges = std::vector<std::vector<int>>;

/// A limit on one module, because later passes take quadratic time in its rows.
constexpr int max_rows = 20'000;

/// The `starts`, and all that `edges` lead to from them.
RowSet reachable(std::vector<int> starts, const Edges& edges) {
  RowSet seen(edges.size());
  while (!starts.empty()) {
    const int row = starts.back();
    starts.pop_back();
    if (row < 0 || seen[row]) continue;
    seen[row] = true;
    starts.insert(starts.end(), edges[row].begin(), edges[row].end());
  }
  return seen;
}

class Linker {
 public:
  Linker(const LinkSpec& spec, std::vector<std::string>& warnings)
      : spec_(spec), warnings_(warnings) {}

  LinkedModule run(BackwardRows wanted) && {
    for (const LinkSpec::Part& part : spec_.parts) add_rows(part);
    for (const LinkSpec::Link& link : spec_.links) join(link);
    if (!is_standalone()) {
      module_.input = require_source(spec_.input);
      module_.output = require(spec_.output);
    }
    const std::vector<int> seeds = gradient_seeds();
    const bool trains = wanted != BackwardRows::none && !is_standalone();
    if (trains && !all_parts_have(seeds)) wanted = BackwardRows::none;
    if (wanted != BackwardRows::none && !is_standalone()) join_gradients();
    find_phases(seeds);
    if (!is_standalone()) check_ends(wanted);
    sort_topologically(wanted);
    mark_recomputed_rows(seeds);
    if (trains) warn_of_unneeded_rows();
    return std::move(module_);
  }

 private:
  [[nodiscard]] bool is_standalone() const { return spec_.output.empty(); }
  [[nodiscard]] const SheetRow& cells(int row) const { return *module_.rows[row].row; }

  void add_rows(const LinkSpec::Part& part) {
    const Sheet& sheet = *part.sheet;
    const int first = length(module_.rows);
    if (first + length(sheet.rows) > max_rows) {
      throw InputError({sheet.source}, fmt::format("with this sheet, the {} has more than {} rows.",
                                                   spec_.name, max_rows));
    }
    for (const SheetRow& row : sheet.rows) {
      LinkedRow linked{&row, &part, part.prefix + row.id};
      for (const SheetRow::Operand& operand : row.operands) {
        if (!operand.id.empty()) linked.inputs.push_back(first + sheet.find(operand.id));
      }
      for (const std::string& id : row.data_deps) linked.inputs.push_back(first + sheet.find(id));
      std::vector<int>& needs = needs_.emplace_back(linked.inputs);
      for (const std::string& id : row.control_deps) needs.push_back(first + sheet.find(id));
      row_index_[linked.name] = length(module_.rows);
      module_.rows.push_back(std::move(linked));
    }
  }

  [[nodiscard]] int find(const std::string& name) const {
    const auto found = row_index_.find(name);
    return found == row_index_.end() ? -1 : found->second;
  }

  [[nodiscard]] int require(const std::string& name) const {
    if (const int row = find(name); row >= 0) return row;
    const std::size_t cut = name.rfind('.') + 1;
    const auto part = std::ranges::find(spec_.parts, name.substr(0, cut), &LinkSpec::Part::prefix);
    throw InputError({part->sheet->source},
                     fmt::format("it has no row {}, by which it is linked into the {}.",
                                 name.substr(cut), spec_.name));
  }

  [[nodiscard]] int require_source(const std::string& name) const {
    const int row = require(name);
    if (cells(row).op == RowOp::source && !cells(row).is_weight) return row;
    throw cells(row).error("another sheet feeds this row, so it must be a T row and no weight.");
  }

  void join(const LinkSpec::Link& link) {
    const int to = require_source(link.to);
    for (const std::string& from : link.from) {
      module_.rows[to].inputs.push_back(require(from));
      needs_[to].push_back(module_.rows[to].inputs.back());
    }
  }

  /// Rows that are known to be gradients.
  [[nodiscard]] std::vector<int> gradient_seeds() const {
    std::vector<int> seeds{find(spec_.output_gradient), find(spec_.input_gradient)};
    for (const LinkSpec::Link& link : spec_.gradient_links) seeds.push_back(find(link.to));
    for (int row = 0; row < length(module_.rows); ++row) {
      if (!cells(row).gradient_of.empty()) seeds.push_back(row);
    }
    std::erase(seeds, -1);
    return seeds;
  }

  bool all_parts_have(const std::vector<int>& seeds) {
    std::set<const LinkSpec::Part*> with;
    for (const int seed : seeds) with.insert(module_.rows[seed].part);
    for (const LinkSpec::Part& part : spec_.parts) {
      if (with.contains(&part)) continue;
      if (!with.empty()) {
        warnings_.push_back(fmt::format(
            "{}: it has no backward rows, so all of the {}'s gradients are derived, and the "
            "backward rows of its other sheets are left out.",
            part.sheet->source, spec_.name));
      }
      return false;
    }
    return true;
  }

  void join_gradients() {
    for (const LinkSpec::Link& link : spec_.gradient_links) join(link);
    module_.output_gradient = require(spec_.output_gradient);
    if (!spec_.input_gradient.empty()) module_.input_gradient = require(spec_.input_gradient);
    for (int row = 0; row < length(module_.rows); ++row) {
      if (cells(row).gradient_of.empty()) continue;
      LinkedRow& primal =
          module_.rows[find(module_.rows[row].part->prefix + cells(row).gradient_of)];
      if (!primal.row->is_weight) continue;
      if (primal.gradient >= 0) {
        throw cells(row).error(
            fmt::format("row {} is the gradient of {} too. Add them up in one row.",
                        cells(primal.gradient).id, primal.row->id));
      }
      primal.gradient = row;
    }
  }

  /// A row runs in backward if it depends on a gradient, or if only such rows need it.
  void find_phases(const std::vector<int>& seeds) {
    Edges readers(needs_.size());
    for (int row = 0; row < length(needs_); ++row) {
      for (const int needed : needs_[row]) readers[needed].push_back(row);
    }
    const RowSet from_gradient = reachable(seeds, readers);
    std::vector<int> followers;
    for (int row = 0; row < length(needs_); ++row) {
      if (from_gradient[row]) followers.push_back(row);
    }
    const RowSet for_gradient = is_standalone() ? from_gradient : reachable(followers, needs_);
    const RowSet for_input_gradient = reachable({module_.input_gradient}, needs_);
    for_output_ = reachable({module_.output}, needs_);
    for (const int seed : seeds) {
      if (for_output_[seed])
        throw cells(seed).error("it is a gradient, but the forward result depends on it.");
    }
    for (int row = 0; row < length(needs_); ++row) {
      if (for_output_[row] || !for_gradient[row]) continue;
      const bool can_wait = !is_standalone() && !for_input_gradient[row];
      module_.rows[row].phase = can_wait ? Phase::weight_gradient : Phase::input_gradient;
    }
  }

  void check_ends(BackwardRows wanted) const {
    const std::string unused = fmt::format("{} does not depend on it.", spec_.output);
    if (!for_output_[module_.input])
      throw cells(module_.input).error("it is the input, but " + unused);
    for (int row = 0; row < length(module_.rows); ++row) {
      const LinkedRow& linked = module_.rows[row];
      if (linked.row->is_weight && !for_output_[row])
        throw linked.row->error("it is a weight, but " + unused);
      if (wanted == BackwardRows::none) continue;
      if (linked.row->is_weight && linked.gradient < 0) {
        throw linked.row->error(
            "it is a weight, but no row has it as grad_of. Add that row, or remove all backward "
            "rows to have them derived.");
      }
      if (linked.row->op == RowOp::source && !linked.row->gradient_of.empty() &&
          linked.inputs.empty() && row != module_.output_gradient)
        throw linked.row->error("it is a gradient that comes from outside, but no sheet feeds it.");
    }
  }

  /// Adds the row to the order, after all that it needs. It keeps its own stack, as a chain of rows
  /// may be long.
  void visit(int start, RowSet& placed) {
    std::vector<std::pair<int, int>> path{{start, 0}};
    std::set<int> on_path{start};
    while (!placed[start]) {
      const auto [row, next] = path.back();
      if (next == length(needs_[row])) {
        placed[row] = true;
        module_.order.push_back(row);
        on_path.erase(row);
        path.pop_back();
        continue;
      }
      ++path.back().second;
      const int needed = needs_[row][next];
      if (placed[needed]) continue;
      if (!on_path.insert(needed).second) {
        throw cells(row).error(fmt::format("it needs {}, which in turn depends on this row.",
                                           module_.rows[needed].name));
      }
      path.emplace_back(needed, 0);
    }
  }

  void sort_topologically(BackwardRows wanted) {
    const int count = length(module_.rows);
    RowSet placed(count);
    std::vector<int> backward;
    std::vector<int> weight_gradients;
    for (int row = 0; row < count; ++row) {
      weight_gradients.push_back(module_.rows[row].gradient);
      module_.rows[row].phase == Phase::forward ? visit(row, placed) : backward.push_back(row);
    }
    if (wanted == BackwardRows::none) return;
    const RowSet for_weights = reachable(weight_gradients, needs_);
    // The parts run backward in reverse, and each one's rows as they are written.
    std::ranges::stable_sort(backward, std::greater(),
                             [&](int row) { return module_.rows[row].part; });
    for (const int row : backward) {
      if (wanted == BackwardRows::all || for_weights[row] || row == module_.output_gradient)
        visit(row, placed);
    }
  }

  void mark_recomputed_rows(const std::vector<int>& seeds) {
    Edges readers(needs_.size());
    for (int row = 0; row < length(readers); ++row) {
      for (const int input : module_.rows[row].inputs) readers[input].push_back(row);
    }
    const RowSet from_gradient = reachable(seeds, readers);
    for (int row = 0; row < length(readers); ++row) {
      LinkedRow& linked = module_.rows[row];
      linked.is_recomputed = linked.phase != Phase::forward && !from_gradient[row];
    }
  }

  /// Rows that nothing needs still run, as in STG. Most often they are unmarked backward rows,
  /// which would then be counted beside the derived gradients.
  void warn_of_unneeded_rows() {
    std::vector<int> results{module_.output, module_.output_gradient, module_.input_gradient};
    for (int row = 0; row < length(module_.rows); ++row) {
      const LinkedRow& linked = module_.rows[row];
      results.push_back(linked.gradient);
      // The embedding hands its input's gradient to no one.
      if (linked.part->prefix + linked.row->gradient_of == spec_.input) results.push_back(row);
    }
    const RowSet needed = reachable(results, needs_);
    for (const LinkSpec::Part& part : spec_.parts) {
      std::vector<int> rows;
      std::ranges::copy_if(module_.order, std::back_inserter(rows), [&](int row) {
        return module_.rows[row].part == &part && !needed[row];
      });
      if (!rows.empty()) warn_of(rows);
    }
  }

  void warn_of(const std::vector<int>& unneeded) {
    constexpr int max_named = 8;
    std::vector<std::string> ids;
    for (int each = 0; each < std::min(length(unneeded), max_named); ++each)
      ids.push_back(cells(unneeded[each]).id);
    if (length(unneeded) > max_named)
      ids.push_back(fmt::format("and {} more", length(unneeded) - max_named));
    warnings_.push_back(fmt::format(
        "{}: these rows run, but neither the {}'s result nor a gradient needs them: {}.{}",
        cells(unneeded.front()).where.text(), spec_.name, fmt::join(ids, ", "),
        module_.output_gradient < 0
            ? " If they are backward rows, mark them with grad_of, or gradients are derived too."
            : ""));
  }

  const LinkSpec& spec_;
  std::vector<std::string>& warnings_;
  LinkedModule module_;
  std::map<std::string, int> row_index_;
  /// By row: its inputs and its `ctrl_deps`.
  Edges needs_;
  RowSet for_output_;
};

}  // namespace

LinkedModule link_rows(const LinkSpec& spec, BackwardRows wanted,
                       std::vector<std::string>& warnings) {
  return Linker(spec, warnings).run(wanted);
}

}  // namespace stepcast

#include "workload/sheets/module_graph.h"

#include <fmt/format.h>

#include <cmath>

#include "core/lists.h"
#include "workload/sheets/indices.h"

namespace stepcast {
namespace {

constexpr int dp_axis = 0;
constexpr int sp_axis = 1;

/// A sheet's ep is an axis beside its dp, and the two make up the job's dp.
std::string mesh_name(int axis, const Layout& layout) {
  return axis == dp_axis && layout.ep > 1 ? "expert_dp" : sheet_axes.at(axis);
}

class ModuleBuilder {
 public:
  ModuleBuilder(const LinkSpec& spec, ModulePlace place, const Job& job,
                std::vector<std::string>& warnings)
      : place_(place),
        job_(job),
        warnings_(warnings),
        linked_(link_rows(spec, backward_rows(), warnings)),
        values_(linked_.rows.size()) {
    graph().name = spec.name;
    module_.strategy.mesh = graph().mesh = job.layout.mesh();
    module_.strategy.replicas = sheet_replicas(job.layout);
    for (int axis = 0; axis < length(sheet_axes); ++axis)
      axes_.at(axis) = graph().mesh.nontrivial_axes({mesh_name(axis, job.layout)});
  }

  SheetModule run(DataType weight_gradient_type) && {
    for (const int row : linked_.order) at_location(cells(row).where, [&] { add_row(row); });
    // Rows that don't run must still make sense.
    for (int row = 0; row < length(values_); ++row) {
      if (!values_[row].tensor) interpret(cells(row), linked_.rows[row].part->symbols);
    }
    if (place_ == ModulePlace::standalone) return std::move(module_);
    for (const int row : linked_.order) {
      if (cells(row).is_weight) add_parameter(row, weight_gradient_type);
    }
    module_.input = end(linked_.input);
    module_.output = end(linked_.output);
    module_.input_gradient = end(linked_.input_gradient);
    const Tensor output = values_[linked_.output].tensor;
    if (place_ == ModulePlace::last) {
      graph().losses = {output};
    } else {
      graph().output = output;
      module_.output_gradient = end(linked_.output_gradient);
    }
    if (linked_.input_gradient >= 0)
      graph().input_gradient = values_[linked_.input_gradient].tensor;
    if (job_.training.forward_only && place_ == ModulePlace::middle) add_caches();
    return std::move(module_);
  }

 private:
  struct Value {
    Tensor tensor;
    RowLayout layout;
    /// Before any sizes were corrected.
    RowLayout written;
    Placement placement;
  };

  Graph& graph() { return module_.graph; }
  [[nodiscard]] const SheetRow& cells(int row) const { return *linked_.rows[row].row; }

  [[nodiscard]] bool counts_unused_rows() const {
    return job_.model.sheets && job_.model.sheets->counts_unused_rows;
  }

  [[nodiscard]] BackwardRows backward_rows() const {
    // A plan splits each gradient as its forward operator, so they are derived.
    if (job_.training.forward_only || job_.layout.plan) return BackwardRows::none;
    const bool is_spare = place_ == ModulePlace::first && !counts_unused_rows();
    return is_spare ? BackwardRows::for_weights : BackwardRows::all;
  }

  [[nodiscard]] SheetModule::End end(int row) const {
    if (row < 0) return {};
    return {&cells(row), values_[row].layout, values_[row].placement};
  }

  Placement placement_of(const RowLayout& layout, const SheetRow& row) {
    const Mesh& mesh = graph().mesh;
    Placement placement;
    for (const Extent& extent : layout.shape) {
      AxisList& split = placement.split.emplace_back();
      for (int axis = 0; axis < length(axes_); ++axis) {
        if (extent.powers.at(axis) == 0) continue;
        module_.uses.at(axis) = true;
        split.insert(split.end(), axes_.at(axis).begin(), axes_.at(axis).end());
      }
      if (extent.denominator != 1 || extent.numerator < 1) {
        throw row.error(
            fmt::format("the dimension {} is not a whole number from 1 on.", extent.size_text()));
      }
      if (extent.numerator % mesh.size(split) != 0) {
        throw row.error(
            fmt::format("{} cuts {} into {} parts, which would not be whole. Change the "
                        "size or the degree.",
                        extent.text(), extent.size_text(), mesh.size(split)));
      }
    }
    for (int axis = 0; axis < length(axes_); ++axis) {
      if (layout.partial.at(axis) && !axes_.at(axis).empty())
        placement.partial.push_back(axes_.at(axis).front());
    }
    std::ranges::sort(placement.partial);
    return placement;
  }

  /// No tensor may have one dimension twice, so the second `Seq` of the scores is `Seq'`.
  Tensor add_tensor(const std::string& name, const std::vector<Extent>& shape, Role role) {
    Dims dims;
    for (const Extent& extent : shape) {
      std::string label = extent.name.empty() ? "1" : extent.name;
      for (Dim dim = -1; dim < 0; label += '\'') {
        const auto [entry, is_new] = dims_.try_emplace({label, extent.numerator}, length(dims_));
        if (is_new) graph().dims.push_back({label, extent.numerator});
        if (!contains(dims, entry->second)) dims.push_back(dim = entry->second);
      }
    }
    const Tensor made = graph().add({name, dims, job_.training.precision, role});
    static_cast<void>(graph().local_bytes(made));  // So that an overflow is reported at its row.
    return made;
  }

  Tensor add_source(const std::string& name, const std::vector<Extent>& shape, Role role,
                    const Placement& annotation) {
    const Tensor made = add_tensor(name, shape, role);
    module_.strategy.annotations.resize(graph().tensors.size());
    module_.strategy.annotations[made.id] = annotation;
    return made;
  }

  /// Adds a row without inputs. A row without `Batch` is a frozen weight.
  void add_outside_row(int row) {
    const LinkedRow& linked = linked_.rows[row];
    Value& value = values_[row];
    const bool is_data =
        !linked.row->is_weight && (value.layout.mentions("Batch") || row == linked_.input);
    if (!value.placement.partial.empty() && place_ != ModulePlace::standalone)
      throw linked.row->error("it comes from outside the module, so it can't be a partial sum.");
    const bool is_input = row == linked_.input && place_ != ModulePlace::first;
    if (is_input || row == linked_.output_gradient) {
      // It may arrive in another placement, which is chosen once the neighbours are known.
      Tensor& arriving = is_input ? graph().input : graph().output_gradient;
      arriving = add_tensor(linked.name, value.layout.shape, Role::intermediate);
      return add_op(
          row,
          {.kind = &ops::sheet_identity_op, .inputs = {arriving}, .stated = {{value.placement}}},
          {value.layout});
    }
    value.tensor = add_source(linked.name, value.layout.shape, is_data ? Role::data : Role::weight,
                              value.placement);
    graph()[value.tensor].of_experts = linked.part->of_experts;
    graph()[value.tensor].has_gradient = row == linked_.input && counts_unused_rows();
    for (const Extent& extent : value.layout.shape) {
      if (linked.row->is_weight && (extent.powers[dp_axis] != 0 || extent.powers[sp_axis] != 0))
        module_.shards_weights = true;
    }
  }

  void add_op(int row, Op op, const std::vector<RowLayout>& operands) {
    Value& value = values_[row];
    op.name = linked_.rows[row].name;
    op.phase = linked_.rows[row].phase;
    op.stated.push_back({value.placement, value.layout.indices});
    value.tensor = add_tensor(op.name, value.layout.shape, Role::intermediate);
    op.outputs = {value.tensor};
    if (job_.layout.plan) assign_indices(op, operands, value.layout);
    if (linked_.rows[row].is_recomputed) module_.recomputed.push_back(length(graph().ops));
    graph().ops.push_back(std::move(op));
  }

  /// STG never compares the two ends of an edge, and some of its own sheets disagree there.
  void check_sizes(int row, int operand, RowMeaning& meaning) {
    const LinkedRow& linked = linked_.rows[row];
    const int from = linked.inputs[operand];
    const RowLayout& given = values_[from].layout;
    RowLayout& wanted = meaning.operands[operand];
    if (wanted.same_sizes(given)) return;
    const std::string cause = fmt::format(
        "it states {} for its input {}, which is {}.", wanted.sizes_text(),
        linked_.rows[from].part == linked.part ? cells(from).id : linked_.rows[from].name,
        given.sizes_text());
    const bool follows =
        length(linked.inputs) == 1 && wanted.shape.size() == given.shape.size() &&
        (meaning.kind == &ops::sheet_identity_op || meaning.kind == &ops::sheet_pointwise_op);
    if (!follows) throw linked.row->error(cause);
    if (!wanted.same_sizes(values_[from].written))
      warnings_.emplace_back(linked.row->error(cause + " The input's sizes are used.").what());
    for (int place = 0; place < length(wanted.shape); ++place) {
      const Extent& actual = given.shape[place];
      wanted.shape[place] = {actual.name, actual.numerator, 1, wanted.shape[place].powers};
    }
    meaning.result = wanted;
  }

  RequiredPlacement state_input(int row, int operand, RowMeaning& meaning) {
    const int from = linked_.rows[row].inputs[operand];
    if (operand >= length(meaning.operands)) return {values_[from].placement};
    check_sizes(row, operand, meaning);
    const RowLayout& wanted = meaning.operands[operand];
    RequiredPlacement stated{placement_of(wanted, cells(row)), wanted.indices};
    for (const Axis axis : stated.placement.partial) {
      if (contains(values_[from].placement.partial, axis)) continue;
      throw cells(row).error(
          fmt::format("it wants its input {} as a partial sum on {}, which it is not, and no "
                      "collective makes one.",
                      linked_.rows[from].name, graph().mesh.name(axis)));
    }
    return stated;
  }

  [[nodiscard]] double on_one_rank(const Extent& extent) {
    double value = static_cast<double>(extent.numerator) / static_cast<double>(extent.denominator);
    for (int axis = 0; axis < length(axes_); ++axis)
      value *= std::pow(graph().mesh.size(axes_.at(axis)), extent.powers.at(axis));
    return value;
  }

  void add_row(int row) {
    const LinkedRow& linked = linked_.rows[row];
    RowMeaning meaning = interpret(*linked.row, linked.part->symbols);
    if (linked.row->op == RowOp::source && length(linked.inputs) > 1) {
      meaning.operands.resize(linked.inputs.size(), meaning.result);
      meaning.kind = &ops::sheet_add_op;
      meaning.cost.numerator = length(linked.inputs) - 1;
    }
    Value& value = values_[row];
    value.written = meaning.result;
    Op op{.kind = meaning.kind, .flops_per_element = on_one_rank(meaning.cost)};
    for (int operand = 0; operand < length(linked.inputs); ++operand) {
      op.inputs.push_back(values_[linked.inputs[operand]].tensor);
      op.stated.push_back(state_input(row, operand, meaning));
    }
    value.layout = meaning.result;
    value.placement = placement_of(value.layout, *linked.row);
    if (linked.inputs.empty()) return add_outside_row(row);
    if (op.kind == &ops::sheet_identity_op &&
        value.placement == values_[linked.inputs[0]].placement) {
      value.tensor = op.inputs.front();
      return;
    }
    if (op.kind == &ops::sheet_custom_op) {
      for (const Extent& extent : value.layout.shape) op.flops_per_element /= on_one_rank(extent);
    }
    if (linked.row->op == RowOp::reshape && counts_unused_rows()) op.input_passes = 2;
    for (int operand = length(meaning.operands); operand < length(linked.inputs); ++operand)
      meaning.operands.push_back(values_[linked.inputs[operand]].layout);
    meaning.operands.resize(linked.inputs.size());
    add_op(row, std::move(op), meaning.operands);
  }

  void add_parameter(int row, DataType gradient_type) {
    graph().parameters.push_back({values_[row].tensor});
    const int gradient = linked_.rows[row].gradient;
    if (gradient < 0) return;
    if (!values_[gradient].layout.same_sizes(values_[row].layout)) {
      throw cells(gradient).error(fmt::format(
          "it is {}, but it is the gradient of {}, which is {}.",
          values_[gradient].layout.sizes_text(), cells(row).id, values_[row].layout.sizes_text()));
    }
    graph()[graph().parameters.back().gradient = values_[gradient].tensor].type = gradient_type;
  }

  /// A decoding layer keeps what it reads from outside, and a prefilling one what it hands out
  /// beside its result, for every micro-batch.
  void add_caches() {
    std::vector<int> read;
    std::vector<int> handed_out;
    std::vector<bool> is_linked(values_.size());
    for (const int row : linked_.order) {
      const LinkedRow& linked = linked_.rows[row];
      for (const int input : linked.inputs)
        is_linked[input] = is_linked[input] || linked_.rows[input].part != linked.part;
      if (linked.inputs.empty() && graph()[values_[row].tensor].role == Role::data)
        read.push_back(row);
      if (!linked.inputs.empty() && contains(linked.part->sheet->outputs, linked.row->id))
        handed_out.push_back(row);
    }
    for (const int row : read.empty() ? handed_out : read) {
      if (is_linked[row] || row == linked_.output) continue;
      std::vector<Extent> shape = values_[row].layout.shape;
      shape.push_back({"micro-batches", job_.micro_batches()});
      Placement annotation{.split = values_[row].placement.split};
      annotation.split.emplace_back();
      add_source(linked_.rows[row].name + ".cache", shape, Role::cache, annotation);
    }
  }

  ModulePlace place_;
  const Job& job_;
  std::vector<std::string>& warnings_;
  LinkedModule linked_;
  /// By row.
  std::vector<Value> values_;
  /// The mesh's axis for each of the `sheet_axes`, unless its degree is 1.
  std::array<AxisList, sheet_axes.size()> axes_;
  std::map<std::pair<std::string, std::int64_t>, Dim> dims_;
  SheetModule module_;
};

}  // namespace

SheetModule build_module(const LinkSpec& spec, ModulePlace place, const Job& job,
                         DataType weight_gradient_type, std::vector<std::string>& warnings) {
  SheetModule module = ModuleBuilder(spec, place, job, warnings).run(weight_gradient_type);
  module.strategy.annotations.resize(module.graph.tensors.size());
  return module;
}

AxisList sheet_replicas(const Layout& layout) {
  return layout.mesh().nontrivial_axes({mesh_name(dp_axis, layout), mesh_name(sp_axis, layout)});
}

}  // namespace stepcast

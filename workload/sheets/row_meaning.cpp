#include "workload/sheets/row_meaning.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>

#include "core/lists.h"
#include "core/plain_text.h"

namespace stepcast {
namespace {

bool agree(const Extent& a, const Extent& b) { return a.same_size(b) && a.powers == b.powers; }

/// Each axis may cut one dimension once, or else hold partial sums.
void check_axes(const RowLayout& layout) {
  for (int axis = 0; axis < length(sheet_axes); ++axis) {
    int uses = layout.partial.at(axis) ? 1 : 0;
    for (const Extent& extent : layout.shape) {
      if (extent.powers.at(axis) > 0)
        throw InputError(fmt::format("which multiplies a dimension by {}.", sheet_axes.at(axis)));
      uses -= extent.powers.at(axis);
    }
    if (uses > 1)
      throw InputError(fmt::format("so {} divides one tensor twice.", sheet_axes.at(axis)));
  }
}

class RowInterpreter {
 public:
  RowInterpreter(const SheetRow& row, const Symbols& symbols) : row_(row), symbols_(symbols) {}

  RowMeaning run() && {
    meaning_.operands = {layout(0)};
    if (!row_.operands[1].id.empty()) meaning_.operands.push_back(layout(1));
    meaning_.result = meaning_.operands.front();
    if (row_.op == RowOp::source || row_.op == RowOp::identity) return meaning_;
    if (row_.op == RowOp::add || row_.op == RowOp::binary) require_alike(-1);
    if (row_.op == RowOp::reshape || row_.op == RowOp::custom) meaning_.result = layout(1);
    if (row_.op == RowOp::reshape) check_reshape();
    if (row_.op == RowOp::concat) require_alike(concat_dimension());
    meaning_.cost = {};
    if (row_.op == RowOp::add || row_.op == RowOp::reshape) {
      meaning_.kind = row_.op == RowOp::add ? &ops::sheet_add_op : &ops::sheet_rearrange_op;
    } else {
      in_cell("op_attr", row_.attribute, [&] { apply_attribute(); });
    }
    return meaning_;
  }

 private:
  template <class Action>
  void in_cell(const std::string& column, const std::string& text, Action action) const {
    if (text.empty())
      throw row_.error(fmt::format("{} is empty, but {} needs it.", column, name_of(row_.op)));
    try {
      action();
    } catch (const InputError& cause) {
      throw row_.error(fmt::format("{} is '{}', {}", column, excerpt(text), cause.what()));
    }
  }

  [[nodiscard]] RowLayout layout(int operand) const {
    const SheetRow::Operand& cells = row_.operands.at(operand);
    RowLayout made;
    in_cell(fmt::format("x{}_shape", operand + 1), cells.shape, [&] {
      made.shape = evaluate_list(cells.shape, symbols_);
      check_axes(made);
    });
    if (cells.hidden.empty()) return made;
    in_cell(fmt::format("x{}_hidden", operand + 1), cells.hidden, [&] {
      for (const Extent& summed : evaluate_list(cells.hidden, symbols_)) sum_away(summed, made);
      check_axes(made);
    });
    return made;
  }

  static void sum_away(const Extent& summed, RowLayout& from) {
    for (int axis = 0; axis < length(sheet_axes); ++axis)
      from.partial.at(axis) = from.partial.at(axis) || summed.powers.at(axis) != 0;
  }

  /// Both operands must have one layout, apart from the size of the dimension at `except`.
  void require_alike(int except) const {
    const RowLayout& a = meaning_.operands.front();
    const RowLayout& b = meaning_.operands.back();
    bool alike = a.shape.size() == b.shape.size() && a.partial == b.partial;
    for (int dim = 0; alike && dim < length(a.shape); ++dim)
      alike = dim == except || agree(a.shape[dim], b.shape[dim]);
    if (alike) return;
    const auto& [x1, x2] = row_.operands;
    throw row_.error(fmt::format(
        "{} needs x1 and x2 in one layout, but they are '{}' (hidden '{}') and '{}' (hidden '{}').",
        name_of(row_.op), x1.shape, x1.hidden, x2.shape, x2.hidden));
  }

  void check_reshape() const {
    const auto volume = [](const RowLayout& of) {
      Extent all;
      for (const Extent& extent : of.shape) all = all * extent;
      return all;
    };
    const Extent before = volume(meaning_.operands.front());
    const Extent after = volume(meaning_.result);
    if (agree(before, after) && meaning_.operands.front().partial == meaning_.result.partial)
      return;
    throw row_.error(fmt::format(
        "R must keep a rank's elements and hidden axes, but it turns '{}' (hidden '{}') into '{}' "
        "(hidden '{}').",
        row_.operands[0].shape, row_.operands[0].hidden, row_.operands[1].shape,
        row_.operands[1].hidden));
  }

  void apply_attribute() {
    const std::string text = without_spaces(row_.attribute);
    if (row_.op == RowOp::einsum) return apply_einsum(text);
    if (row_.op == RowOp::unary || row_.op == RowOp::binary || row_.op == RowOp::custom) {
      meaning_.kind = row_.op == RowOp::custom ? &ops::sheet_custom_op : &ops::sheet_pointwise_op;
      meaning_.cost = evaluate(row_.attribute, symbols_);
      if (meaning_.cost.numerator < 0) throw InputError("which is a negative cost.");
      return;
    }
    meaning_.kind = &ops::sheet_rearrange_op;
    const std::size_t mark =
        row_.op == RowOp::concat ? text.size() : text.find(row_.op == RowOp::slice ? ':' : '*');
    if (mark == std::string::npos) {
      throw InputError(fmt::format("but {} takes a dimension's number and a size, as in {}.",
                                   name_of(row_.op), row_.op == RowOp::slice ? "2:Dff" : "2*Head"));
    }
    const int dim = dimension(text.substr(0, mark));
    Extent& changed = meaning_.result.shape[dim];
    if (row_.op == RowOp::concat) {
      changed = changed + meaning_.operands.back().shape[dim];
    } else {
      const Extent given = evaluate(text.substr(mark + 1), symbols_);
      changed = row_.op == RowOp::slice ? given : changed * given;
    }
    check_axes(meaning_.result);
  }

  [[nodiscard]] int concat_dimension() const {
    int dim = 0;
    in_cell("op_attr", row_.attribute, [&] { dim = dimension(row_.attribute); });
    return dim;
  }

  /// Parses a dimension's number, which counts from 0 or, if negative, from the end.
  [[nodiscard]] int dimension(const std::string& text) const {
    const int count = length(meaning_.result.shape);
    int dim = 0;
    const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), dim);
    if (failure != std::errc() || *end != '\0' || dim < -count || dim >= count)
      throw InputError(fmt::format("but x1 has the dimensions 0 to {}.", count - 1));
    return dim < 0 ? dim + count : dim;
  }

  static Dims letters_of(const std::string& text) {
    for (const char letter : text) {
      if (std::isalpha(static_cast<unsigned char>(letter)) == 0)
        throw InputError("but an einsum is written like bsm,mn->bsn.");
      if (std::ranges::count(text, letter) > 1)
        throw InputError(fmt::format("which names {} twice in one tensor.", letter));
    }
    return {text.begin(), text.end()};
  }

  /// Adds an operand's letters to `extents`.
  void name_dimensions(int operand, const std::string& letters, std::map<int, Extent>& extents) {
    RowLayout& named = meaning_.operands[operand];
    named.indices = letters_of(letters);
    if (named.indices.size() != named.shape.size()) {
      throw InputError(fmt::format("which gives x{} {} dimension(s), but its shape has {}.",
                                   operand + 1, named.indices.size(), named.shape.size()));
    }
    if (named.partial != RowLayout().partial)
      throw InputError(fmt::format("but M needs x{}_hidden to be 1.", operand + 1));
    for (int dim = 0; dim < length(letters); ++dim) {
      const Extent& own = named.shape[dim];
      const Extent& first = extents.try_emplace(letters[dim], own).first->second;
      if (agree(first, own)) continue;
      throw InputError(fmt::format("but {} is {} in x1 and {} in x2.", letters[dim],
                                   first.same_size(own) ? first.text() : first.size_text(),
                                   first.same_size(own) ? own.text() : own.size_text()));
    }
  }

  void apply_einsum(const std::string& text) {
    const std::size_t comma = text.find(',');
    const std::size_t arrow = text.find("->");
    if (arrow == std::string::npos || comma > arrow)
      throw InputError("but an einsum is written like bsm,mn->bsn.");
    std::map<int, Extent> extents;
    name_dimensions(0, text.substr(0, comma), extents);
    name_dimensions(1, text.substr(comma + 1, arrow - comma - 1), extents);
    RowLayout all;
    for (const auto& entry : extents) all.shape.push_back(entry.second);
    check_axes(all);

    RowLayout& result = meaning_.result = {.indices = letters_of(text.substr(arrow + 2))};
    for (const int letter : result.indices) {
      const auto kept = extents.extract(letter);
      if (!kept) throw InputError(fmt::format("but neither input has {:c}.", letter));
      result.shape.push_back(kept.mapped());
    }
    for (const auto& entry : extents) sum_away(entry.second, result);
    meaning_.kind = &ops::sheet_einsum_op;
    meaning_.cost.numerator = 0;
  }

  const SheetRow& row_;
  const Symbols& symbols_;
  RowMeaning meaning_;
};

}  // namespace

bool RowLayout::same_sizes(const RowLayout& other) const {
  return std::ranges::equal(shape, other.shape, &Extent::same_size);
}

bool RowLayout::mentions(std::string_view symbol) const {
  return std::ranges::any_of(
      shape, [&](const Extent& extent) { return contains(split(extent.name, "+-*/()"), symbol); });
}

std::string RowLayout::sizes_text() const {
  std::vector<std::string> sizes;
  sizes.reserve(shape.size());
  for (const Extent& extent : shape) sizes.push_back(extent.size_text());
  return fmt::format("[{}]", fmt::join(sizes, ", "));
}

RowMeaning interpret(const SheetRow& row, const Symbols& symbols) {
  return at_location(row.where, [&] { return RowInterpreter(row, symbols).run(); });
}

}  // namespace stepcast

#pragma once

#include "workload/ops/sheet.h"
#include "workload/sheets/extent.h"
#include "workload/sheets/sheet.h"

namespace stepcast {

/// A shape and its hidden dimensions, evaluated.
struct RowLayout {
  std::vector<Extent> shape;
  /// For each of the `sheet_axes`: its ranks hold partial sums.
  std::array<bool, sheet_axes.size()> partial{};
  /// For an operand of an einsum, the letters that name its dimensions.
  Dims indices;

  [[nodiscard]] bool same_sizes(const RowLayout& other) const;
  /// Whether any dimension's size is made from this symbol.
  [[nodiscard]] bool mentions(std::string_view symbol) const;
  /// "[Batch (32), Dmodel (1024)]".
  [[nodiscard]] std::string sizes_text() const;
};

/// What one row does, by its own cells alone.
struct RowMeaning {
  const Operator* kind = &ops::sheet_identity_op;
  /// The layouts that it requires of x1 and, if it reads one, x2. A `T` row has the layout that a
  /// link must bring.
  std::vector<RowLayout> operands;
  RowLayout result;
  /// Arithmetic for each element of the result or, for `CUSTOM`, on each rank.
  Extent cost{.numerator = 0};
};

/// Throws an InputError that names the row if its cells don't make sense together.
///
/// `M bsm,mn->bsn` on "Batch/dp, Seq, Dff/tp" and "Dff/tp, Dmodel" gives "Batch/dp, Seq, Dmodel",
/// partial on tp.
RowMeaning interpret(const SheetRow& row, const Symbols& symbols);

}  // namespace stepcast

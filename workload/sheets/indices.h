#pragma once

#include "workload/sheets/row_meaning.h"

namespace stepcast {

/// Gives a sheet's operator its sharding rule: dimensions with the same index are split alike, and
/// those whose index is in `need_replication` are never split.
///
/// An einsum names its own indices, and elementwise operators match by position. For the others,
/// only the sheet knows the meaning, so the dimensions that it splits by one axis share an index,
/// which any axis may split. `CUSTOM` from "Batch/dp, Seq, Head/tp" to the same can split Batch and
/// Head.
void assign_indices(Op& op, const std::vector<RowLayout>& inputs, const RowLayout& result);

}  // namespace stepcast

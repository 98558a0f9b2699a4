#pragma once

#include "workload/sheets/row_meaning.h"

namespace stepcast {

/// Says how an operator from a sheet can be split: places with one letter are split alike, and
/// those whose letter is in `need_replication` never.
///
/// An einsum has its own letters, and elementwise operators match by position. Of the others, only
/// the sheet knows the meaning. So places that it splits by one axis share a letter, and it may be
/// split by any axis. `CUSTOM` from "Batch/dp, Seq, Head/tp" to the same can split Batch and Head.
void give_letters(Op& op, const std::vector<RowLayout>& inputs, const RowLayout& result);

}  // namespace stepcast

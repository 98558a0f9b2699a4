#pragma once

// What the names and arguments of PyTorch's operators and kernels mean.

#include <map>

#include "tools/traces/kineto/events.h"
#include "tools/traces/kineto/profile.h"

namespace stepcast::kineto {

KernelKind kind_of_kernel(const std::string& name);

/// Absent unless the event is a matmul's operator, with its shapes.
std::optional<MatmulShape> matmul_in(const Event& event);
/// Absent unless the event has the metadata of a collective that is modelled. Its `first` is `none`
/// unless its ranks are listed, and evenly spaced.
std::optional<CollectiveCall> call_in(const Event& event);

/// Gives equal shapes one index.
class ShapeTable {
 public:
  explicit ShapeTable(RankProfile& profile) : profile_(profile) {}

  int index_of(const MatmulShape& shape);
  int index_of(const CollectiveCall& call);

 private:
  RankProfile& profile_;
  std::map<std::tuple<std::int64_t, std::int64_t, std::int64_t, std::int64_t, DataType>, int>
      matmuls_;
  std::map<CollectiveCall, int> calls_;
};

/// Absent unless `sizes` is a list of batch, m, n and k of a size that a device could run.
std::optional<MatmulShape> checked_matmul(const Json& sizes, std::optional<DataType> type);

}  // namespace stepcast::kineto

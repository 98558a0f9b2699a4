#include "results/verification.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <ostream>

#include "core/quantity.h"
#include "results/fields.h"
#include "results/summary.h"

namespace stepcast {

Record verify_record(const Job& checked, const Verification& verification) {
  // JSON has no infinity.
  const auto finite = [](double error) {
    return std::min(error, std::numeric_limits<double>::max());
  };
  Record record{{"passed", verification.passed()},
                {"max_error", finite(verification.max_error)},
                {"worst", verification.worst},
                {"tensors_compared", verification.tensors_compared},
                {"finite_difference_error", finite(verification.finite_difference_error)}};
  append(record, degree_fields(checked.layout));
  append(record, {{"layers", checked.model.layers}, {"micro_batches", checked.micro_batches()}});
  return record;
}

void write_verify_summary(std::ostream& out, const Job& checked, const Verification& verification) {
  out << fmt::format(
             "Shrunk to {} and {} on {}:\n{}\n\n", counted(checked.model.layers, "layer", "layers"),
             counted(checked.micro_batches(), "micro-batch", "micro-batches"),
             counted(checked.layout.mesh().ranks(), "rank", "ranks"), describe_layout(checked))
      << fmt::format(
             "Sharded against unsharded ({} tensors)\n  max_error {:.1e} (limit {:.0e}), at {}\n",
             with_commas(verification.tensors_compared), verification.max_error,
             Verification::tolerance, verification.worst)
      << fmt::format(
             "Unsharded gradients against finite differences\n  error {:.1e} (limit {:.0e})\n\n",
             verification.finite_difference_error, Verification::finite_difference_tolerance)
      << (verification.passed() ? "Passed.\n" : "FAILED.\n");
}

}  // namespace stepcast

#pragma once

// Joins the rows of several sheets into one module, in running order.

#include "workload/graph/op.h"
#include "workload/sheets/extent.h"
#include "workload/sheets/sheet.h"

namespace stepcast {

/// Which sheets make a module, and how they join. Rows go by their part's prefix and their id.
struct LinkSpec {
  struct Part {
    std::string prefix;
    const Sheet* sheet = nullptr;
    Symbols symbols;
    bool of_experts = false;
  };
  /// The `T` row `to` becomes the sum of the rows `from`.
  struct Link {
    std::vector<std::string> from;
    std::string to;
  };

  std::string name;
  std::vector<Part> parts;
  std::vector<Link> links;
  std::vector<Link> gradient_links;
  /// The rows at the module's ends. All are empty for a standalone sheet.
  std::string input;
  std::string output;
  std::string output_gradient;
  std::string input_gradient;
};

struct LinkedRow {
  const SheetRow* row = nullptr;
  const LinkSpec::Part* part = nullptr;
  std::string name;
  /// Indices into the module's rows: x1, x2 and `data_deps`, or what a link brings.
  std::vector<int> inputs;
  Phase phase = Phase::forward;
  /// The row of a weight's gradient, if the module has backward rows.
  int gradient = -1;
  /// It runs backward, but reads no gradient.
  bool is_recomputed = false;
};

struct LinkedModule {
  std::vector<LinkedRow> rows;
  /// The rows that run: the forward pass, then the backward pass.
  std::vector<int> order;
  /// Indices into `rows`, or -1.
  int input = -1;
  int output = -1;
  int output_gradient = -1;
  int input_gradient = -1;
};

/// Which of the backward rows run.
enum class BackwardRows : std::uint8_t { none, for_weights, all };

/// The backward rows are dropped unless every part has some. Throws an InputError if a row that the
/// spec names is missing, if rows form a cycle, or if a weight has no gradient.
LinkedModule link_rows(const LinkSpec& spec, BackwardRows wanted,
                       std::vector<std::string>& warnings);

}  // namespace stepcast

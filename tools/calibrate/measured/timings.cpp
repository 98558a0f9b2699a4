#include "tools/calibrate/measured/timings.h"

#include <algorithm>
#include <cctype>
#include <map>

#include "core/lists.h"
#include "core/plain_text.h"
#include "core/suggestion.h"
#include "core/text.h"
#include "tools/calibrate/measured/skipped_rows.h"
#include "workload/program/kernel_kind.h"

namespace stepcast {
namespace {

using Row = CsvTable::Row;

/// Keeps products of four sizes within a double's exact range, and ranks within an int's.
constexpr std::int64_t largest_side = 1 << 21;

std::int64_t side(const Row& row, const char* column, std::int64_t fallback = 0) {
  if (fallback > 0 && !row.gives(column)) return fallback;
  const std::int64_t size = row.count(column);
  if (size > largest_side) throw row.error(column, "which is too large: the most is 2097152.");
  return size;
}

double seconds_of(const Row& row) { return row.time_in("time_us", 1e-6) * 1e-6; }

/// As a count, 8B would be billions.
Bytes bytes_in_cell(const Row& row, const char* column) {
  if (!row.text(column).ends_with('B')) return Bytes(row.count(column));
  return Bytes(checked_round(row.size_in(column, 1)));
}

std::string label_in_cell(const Row& row, const char* column) {
  return row.gives(column) ? row.text(column) : "";
}

/// A misspelt optional column would leave all rows at its default.
void check_optional_columns(const CsvTable& table, std::vector<std::string> optional) {
  static const std::vector<std::string> others{"heads", "head_dim"};
  std::erase_if(optional, [&](const std::string& column) { return table.has(column); });
  for (const std::string& column : table.columns()) {
    const std::optional<std::string> meant = close_match(column, optional);
    if (!meant || contains(others, column)) continue;
    throw InputError(
        table.header_location(),
        fmt::format("the column {} is unknown. Did you mean {}?", excerpt(column), *meant));
  }
}

std::vector<Row> timed_rows(const CsvTable& table, std::vector<std::string>& warnings) {
  std::vector<Row> rows;
  std::vector<Location> untimed;
  for (const Row& row : table.rows()) {
    if (row.gives("time_us")) {
      rows.push_back(row);
    } else {
      untimed.push_back(row.where());
    }
  }
  warn_of_skipped_rows(untimed, "the row has no time_us", warnings);
  return rows;
}

DataType type_of(const Row& row) {
  if (!row.gives("dtype")) return DataType::bf16;
  const std::optional<DataType> type = from_name<DataType>(row.text("dtype"));
  if (!type || *type > DataType::fp8)
    throw row.error("dtype", "which is unknown. Use fp32, fp16, bf16 or fp8.");
  return *type;
}

bool is_burst(const Row& row) {
  if (!row.gives("load") || same_name(row.text("load"), "sustained")) return false;
  if (!same_name(row.text("load"), "burst"))
    throw row.error("load", "but it must be sustained or burst.");
  return true;
}

/// A mix of the sizes that is the same on every machine (Knuth's multiplicative hash).
bool is_holdout(std::initializer_list<std::int64_t> sizes) {
  std::uint64_t mix = 0;
  for (const std::int64_t size : sizes) {
    mix = (mix + static_cast<std::uint64_t>(size)) * 0x9E3779B97F4A7C15U;
    mix ^= mix >> 29U;
  }
  return mix >> 63U != 0;
}

void read_matmul(const Row& row, KernelMeasurement& timing) {
  const MatmulShape shape = plain_matmul(side(row, "groups", 1), side(row, "m"), side(row, "n"),
                                         side(row, "k"), timing.type);
  const KernelMeasurement plain = matmul_measurement(shape);
  std::tie(timing.family, timing.kernels, timing.held_out) =
      std::tie(plain.family, plain.kernels, plain.held_out);
}

void read_attention(const Row& row, KernelMeasurement& timing) {
  const std::string causal = lowercase(without_zero_decimals(label_in_cell(row, "causal")));
  const bool is_full = causal == "0" || causal == "false";
  if (!is_full && !causal.empty() && causal != "1" && causal != "true")
    throw row.error("causal", "but it must be 1 or 0.");
  AttentionShape shape{side(row, "batch"),
                       side(row, "heads"),
                       side(row, "seq"),
                       side(row, "seq"),
                       side(row, "head_dim"),
                       side(row, "v_head_dim", side(row, "head_dim")),
                       is_full ? 1 : 0.5,
                       false,
                       timing.type};
  const std::int64_t kv_heads = side(row, "kv_heads", shape.heads);
  const Bytes operands = bytes_of(timing.type, shape.batch * shape.queries) *
                         ((shape.heads + kv_heads) * (shape.head_dim + shape.value_dim));
  const std::vector<std::string> passes = split(lowercase(row.text("pass")), "+");
  const auto is_pass = [](const std::string& pass) { return pass == "fwd" || pass == "bwd"; };
  if (passes.empty() || !std::ranges::all_of(passes, is_pass))
    throw row.error("pass", "but it must be fwd, bwd or fwd+bwd.");
  for (const std::string& pass : passes) {
    shape.backward = pass == "bwd";
    shape.traffic = operands * (shape.backward ? 2 : 1);
    timing.kernels.emplace_back(shape);
  }
  timing.family = KernelFamily::attention;
  timing.held_out = is_holdout({shape.batch, shape.heads, kv_heads, shape.queries, shape.head_dim});
}

/// Every other operator is slower, so an `add` must not pass for one, however it is written.
bool is_addition(const Row& row) {
  std::string op = lowercase(row.text("op"));
  if (op.find("</") != std::string::npos ||
      std::ranges::any_of(op, [](unsigned char letter) { return letter > 127; }))
    throw row.error("op", "but it must be an operator's plain name, such as add or rms_norm.");
  std::ranges::replace_if(op, [](unsigned char letter) { return std::isalnum(letter) == 0; }, ' ');
  std::vector<std::string> words = split(op, " ");
  // PyTorch's longest form is torch.ops.aten.add.Tensor.
  for (const char* qualifier : {"torch", "ops", "aten", "tensor"}) std::erase(words, qualifier);
  return length(words) == 1 && words.front() == "add";
}

}  // namespace

KernelMeasurement matmul_measurement(const MatmulShape& shape) {
  return {.family = is_quantized(shape.type) ? KernelFamily::fp8_matmul : KernelFamily::matmul,
          .kernels = {shape},
          .type = shape.type,
          .held_out = is_holdout({shape.batch, shape.m, shape.n, shape.k})};
}

bool is_long_matmul(const KernelMeasurement& timing) {
  if (timing.family != KernelFamily::matmul) return false;
  const auto& shape = std::get<MatmulShape>(timing.kernels.front());
  return std::min({shape.m, shape.n, shape.k}) >= 1024;
}

std::vector<KernelMeasurement> read_kernel_timings(const CsvTable& table,
                                                   std::vector<std::string>& warnings) {
  if (table.has("seq")) {
    table.require({"pass", "batch", "heads", "head_dim"});
    check_optional_columns(table, {"dtype", "kv_heads", "v_head_dim", "causal", "kernel"});
  } else if (!table.has("min_bytes")) {
    table.require({"m", "n", "k"});
    check_optional_columns(table, {"dtype", "groups", "load"});
  }
  std::vector<KernelMeasurement> timings;
  for (const Row& row : timed_rows(table, warnings)) {
    KernelMeasurement timing{.type = type_of(row),
                             .seconds = seconds_of(row),
                             .device = label_in_cell(row, "device"),
                             .source = label_in_cell(row, "source"),
                             .implementation = label_in_cell(row, "kernel"),
                             .where = row.where(),
                             .is_burst = is_burst(row)};
    if (table.has("seq")) {
      if (is_quantized(timing.type)) continue;
      at_location(row.where(), [&] { read_attention(row, timing); });
    } else if (table.has("min_bytes")) {
      timing.family = KernelFamily::memory_bound;
      timing.kernels = {
          Roofline{.traffic = bytes_in_cell(row, "min_bytes"), .streams = is_addition(row)}};
      timing.held_out = is_holdout({bytes_in_cell(row, "min_bytes").count()});
    } else {
      at_location(row.where(), [&] { read_matmul(row, timing); });
    }
    timings.push_back(std::move(timing));
  }
  return timings;
}

std::vector<CollectiveMeasurement> read_collective_timings(const CsvTable& table,
                                                           std::vector<std::string>& warnings) {
  table.require({"collective", "ranks", "nodes", "bytes"});
  check_optional_columns(table, {"algorithm"});
  std::map<std::string, std::vector<Location>> unmodelled;
  std::vector<CollectiveMeasurement> timings;
  for (const Row& row : timed_rows(table, warnings)) {
    if (is_unmodelled_collective(row.text("collective"))) {
      unmodelled[row.text("collective")].push_back(row.where());
      continue;
    }
    const std::optional<CollectiveKind> kind = collective_named_in(row.text("collective"));
    if (!kind) {
      throw row.error("collective",
                      "which is unknown. Use all_reduce, all_gather, reduce_scatter, "
                      "all_to_all, broadcast or send_recv.");
    }
    if (side(row, "ranks") < std::max<std::int64_t>(2, side(row, "nodes")))
      throw row.error("ranks", "but it must be at least 2, and at least `nodes`.");
    // As in "ring_forced" and "ring_ll".
    const std::string algorithm = label_in_cell(row, "algorithm");
    timings.push_back({*kind, static_cast<int>(side(row, "ranks")),
                       static_cast<int>(side(row, "nodes")), bytes_in_cell(row, "bytes"),
                       seconds_of(row), algorithm.substr(0, algorithm.find('_')),
                       label_in_cell(row, "system"), row.where()});
  }
  for (const auto& [name, rows] : unmodelled)
    warn_of_skipped_rows(rows, excerpt(name) + " is not modelled", warnings);
  return timings;
}

}  // namespace stepcast

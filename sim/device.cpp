#include "sim/device.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/integers.h"
#include "workload/documents.h"
#include "workload/program/kernels.h"

namespace stepcast {
namespace {

double real(std::int64_t count) { return static_cast<double>(count); }

/// `attention_startup` counts keys in runs of this many.
constexpr double startup_keys = 128;

double padded(std::int64_t size, const KernelRates& rates) {
  return real(divide_up(size, rates.matrix_unit) * rates.matrix_unit);
}

/// The size of the result, padded for tile and wave quantization, under the best tile.
double tiled_area(double batch, double m, double n, const KernelRates& rates) {
  const int multiprocessors = rates.multiprocessors;
  const double recovered = rates.split_k_recovery;
  if (multiprocessors == 0) return batch * m * n;
  double least = HUGE_VAL;
  for (const Tile& tile : rates.tiles) {
    const auto [rows, columns] = tile;
    const double exact = batch * std::ceil(m / rows) * std::ceil(n / columns) / multiprocessors;
    // Splitting k among the idle multiprocessors wins back a part of a last, partial wave.
    const double waves = std::max(1.0, recovered * exact + (1 - recovered) * std::ceil(exact));
    const double reloads = tile.loads() / rates.tiles.front().loads() - 1;
    least = std::min(
        least, waves * multiprocessors * rows * columns * (1 + rates.tile_reload_cost * reloads));
  }
  return least;
}

/// Each of the experts' matmuls ends, on average, half-way through a tile or the matrix unit.
double wasted_rows(const KernelRates& rates) {
  if (rates.multiprocessors == 0) return (rates.matrix_unit - 1) / 2.0;
  return std::min(rates.tiles.front().rows, rates.tiles.front().columns) / 2;
}

/// The mean number of blocks in a row that have a `visible` score. Each is computed whole.
double blocks_in_row(double visible, double columns) {
  if (visible >= 0.5) return visible * columns + 0.5;
  // A window or a document leaves a band. Its first rows are cut only by the diagonal, and this
  // share of them at both ends. However narrow it is, those reach into the block before their own.
  const double cut_twice = std::sqrt(1 - 2 * visible);
  const double band = (1 - cut_twice) * columns;
  return (1 - cut_twice) * (band + 1) / 2 + cut_twice * (std::max(band, 1.0) + 1);
}

double speed_of(const Roofline& roofline, const KernelRates& rates) {
  if (roofline.streams) return 1;
  const std::array of_specialty{1.0, rates.routing_speed, rates.scan_speed};
  return rates.elementwise_speed * of_specialty.at(static_cast<std::size_t>(roofline.specialty));
}

class KernelTimer {
 public:
  explicit KernelTimer(const Device& device) : device_(device), rates_(device.rates) {}

  Duration operator()(Duration recorded) const { return recorded; }
  Duration operator()(const HostCopy& copy) const {
    const Duration time = copy.size / device_.host_bandwidth;
    return copy.cpu_traffic == Bytes() ? time
                                       : time + copy.cpu_traffic / device_.host_memory_bandwidth;
  }

  Duration operator()(const Roofline& roofline) const {
    return rates_.overhead * (roofline.kernels - 1) +
           with_traffic(matmul_time(roofline.flops, roofline.type),
                        roofline.traffic +
                            Bytes(checked_round(roofline.routed_rows * rates_.routed_row_cost)),
                        rates_.stream_efficiency * speed_of(roofline, rates_));
  }

  Duration operator()(const MatmulShape& shape) const {
    const double batch = real(shape.batch);
    const double together = shape.streams > 0 ? std::min(batch, real(shape.streams)) : batch;
    const double kernels = shape.pieces * shape.share * batch / together;
    const double area =
        tiled_area(together, real(shape.m) / shape.pieces, padded(shape.n, rates_), rates_);
    // A tile's prologue and epilogue take as long in any type, so they equal more of a faster k.
    const double startup = rates_.matmul_startup * 16 / bits_of(shape.type);
    const double padding = shape.is_ragged ? 1 + wasted_rows(rates_) / real(shape.m) : 1;
    const double speed = shape.is_grouped ? rates_.grouped_speed : 1;
    const Flops work{2 * kernels * area * padding * (padded(shape.k, rates_) + startup) / speed};
    return rates_.overhead.scaled(std::max(0.0, kernels - 1)) +
           with_traffic(matmul_time(work, shape.type), shape.traffic, rates_.memory_efficiency);
  }

  Duration operator()(const AttentionShape& shape) const {
    // A matrix unit pads only the widths that are summed over: in the scores, and their gradient.
    const auto padding = [&](std::int64_t size) { return padded(size, rates_) - real(size); };
    const double matmuls = real(attention_width(shape)) + padding(shape.head_dim) +
                           (shape.backward ? padding(shape.value_dim) : 0);
    // In 8 bits only the matmuls get faster, so the softmax equals more of their width.
    const bool is_narrow = is_quantized(shape.type);
    const double width = matmuls / (is_narrow ? rates_.fp8_speed : 1) +
                         rates_.attention_softmax * (is_narrow ? 2 : 1) *
                             (shape.backward ? rates_.attention_backward_softmax : 1);
    const double speed = (shape.backward ? rates_.attention_backward_speed : 1) *
                         (shape.is_partial ? rates_.sp_attention_speed : 1);
    const FlopRate rate = device_.peak.at(shape.type) * (rates_.attention_efficiency * speed);
    return with_traffic(Flops{2 * scores_of(shape) * width} / rate, shape.traffic,
                        rates_.memory_efficiency);
  }

 private:
  /// The scores computed, with padding and idle time. One multiprocessor works through a row of
  /// blocks.
  [[nodiscard]] double scores_of(const AttentionShape& shape) const {
    const double heads = real(shape.batch) * real(shape.heads);
    const double block = rates_.attention_block;
    const double startup = rates_.attention_startup * startup_keys;
    if (rates_.multiprocessors == 0 && rates_.matrix_unit == 1)
      return heads * real(shape.queries) * (shape.visible * real(shape.keys) + startup);
    const double rows = heads * std::ceil(real(shape.queries) / block);
    const double columns = std::ceil(real(shape.keys) / block);
    const double mean_row = std::min(columns, blocks_in_row(shape.visible, columns));
    const double longest_row = std::min(columns, 2 * mean_row);
    return block * std::max(rows * (mean_row * block + startup),
                            rates_.multiprocessors * (longest_row * block + startup));
  }

  [[nodiscard]] Duration matmul_time(Flops work, DataType type) const {
    return work.count == 0 ? Duration() : work / matmul_rate(device_, type);
  }

  [[nodiscard]] Duration with_traffic(Duration arithmetic, Bytes traffic, double efficiency) const {
    return rates_.overhead +
           std::max(arithmetic, traffic / (device_.memory_bandwidth * efficiency));
  }

  const Device& device_;
  const KernelRates& rates_;
};

}  // namespace

FlopRate matmul_rate(const Device& device, DataType type) {
  const KernelRates& rates = device.rates;
  const double speed = rates.sustained_rate * (is_quantized(type) ? rates.fp8_speed : 1) *
                       (type == DataType::fp4 ? rates.fp4_speed : 1);
  return device.peak.at(type) * (rates.matmul_efficiency * speed);
}

Kernel on_documents(Kernel kernel, const DocumentLength& documents) {
  auto* shape = std::get_if<AttentionShape>(&kernel);
  if (shape == nullptr || shape->reach == 0) return kernel;
  const auto keys_seen = [&](double size) { return causal_scores(size, shape->reach) / size; };
  shape->visible *= keys_seen(documents.own) / keys_seen(documents.mean);
  return kernel;
}

Kernel on_share_of_tokens(Kernel kernel, double share) {
  if (auto* roofline = std::get_if<Roofline>(&kernel)) {
    roofline->traffic = roofline->traffic.scaled(share);
    roofline->routed_rows *= share;
  }
  if (auto* shape = std::get_if<MatmulShape>(&kernel)) shape->share *= share;
  return kernel;
}

Duration kernel_time(const Kernel& kernel, const Device& device) {
  return std::visit(KernelTimer(device), kernel);
}

}  // namespace stepcast

#include "sim/device.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "workload/documents.h"
#include "workload/program/kernels.h"

namespace stepcast {
namespace {

double real(std::int64_t count) { return static_cast<double>(count); }

/// The tiles that cuBLAS chooses among, the largest first.
constexpr std::array<std::array<double, 2>, 6> tiles{
    {{256, 128}, {128, 256}, {128, 128}, {128, 64}, {64, 128}, {64, 64}}};
constexpr double usual_tile_rows = 128;
/// A smaller tile loads more operands for each product. Twice the largest tile's loads cost this
/// share more time.
constexpr double reload_cost = 0.08;
/// Queries and keys in a block of FlashAttention's scores.
constexpr double block_side = 128;

/// The size of the result, padded for tile and wave quantization, under the best tile.
double tiled_area(double batch, double m, double n, const KernelRates& rates) {
  const int multiprocessors = rates.multiprocessors;
  const double recovered = rates.split_k_recovery;
  if (multiprocessors == 0) return batch * m * n;
  double least = HUGE_VAL;
  for (const auto& [rows, columns] : tiles) {
    const double exact = batch * std::ceil(m / rows) * std::ceil(n / columns) / multiprocessors;
    // Splitting k among the idle multiprocessors wins back a part of a last, partial wave.
    const double waves = std::max(1.0, recovered * exact + (1 - recovered) * std::ceil(exact));
    const double loads = (1 / rows + 1 / columns) / (1 / tiles[0][0] + 1 / tiles[0][1]);
    least =
        std::min(least, waves * multiprocessors * rows * columns * (1 + reload_cost * (loads - 1)));
  }
  return least;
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
           with_traffic(
               matmul_time(roofline.flops, roofline.type), roofline.traffic,
               rates_.stream_efficiency * (roofline.streams ? 1 : rates_.elementwise_speed));
  }

  Duration operator()(const MatmulShape& shape) const {
    const double batch = real(shape.batch);
    const double together = shape.streams > 0 ? std::min(batch, real(shape.streams)) : batch;
    const double kernels = shape.pieces * shape.share * batch / together;
    const double area = tiled_area(together, real(shape.m) / shape.pieces, real(shape.n), rates_);
    // A tile's prologue and epilogue take as long in any type, so they equal more of a faster k.
    const double startup = rates_.matmul_startup * 16 / bits_of(shape.type);
    const bool wastes_rows = shape.is_ragged && rates_.multiprocessors > 0;
    const double padding = wastes_rows ? 1 + usual_tile_rows / 2 / real(shape.m) : 1;
    const Flops work{2 * kernels * area * padding * (real(shape.k) + startup)};
    return rates_.overhead.scaled(std::max(0.0, kernels - 1)) +
           with_traffic(matmul_time(work, shape.type), shape.traffic, rates_.memory_efficiency);
  }

  Duration operator()(const AttentionShape& shape) const {
    // In 8 bits only the matmuls get faster, so the softmax equals more of their width.
    const bool is_narrow = is_quantized(shape.type);
    const double width = real(attention_width(shape)) / (is_narrow ? rates_.fp8_speed : 1) +
                         rates_.attention_softmax * (is_narrow ? 2 : 1);
    const double speed = shape.backward ? rates_.attention_backward_speed : 1;
    const FlopRate rate = device_.peak.at(shape.type) * (rates_.attention_efficiency * speed);
    return with_traffic(Flops{2 * scores_of(shape) * width} / rate, shape.traffic,
                        rates_.memory_efficiency);
  }

 private:
  /// The scores computed, with padding and idle time. One multiprocessor works through a row of
  /// blocks.
  [[nodiscard]] double scores_of(const AttentionShape& shape) const {
    const double heads = real(shape.batch) * real(shape.heads);
    if (rates_.multiprocessors == 0) {
      return heads * real(shape.queries) *
             (shape.visible * real(shape.keys) + rates_.attention_startup * block_side);
    }
    const double rows = heads * std::ceil(real(shape.queries) / block_side);
    const double columns = std::ceil(real(shape.keys) / block_side);
    // Blocks that the mask cuts are computed whole.
    const double mean_row = std::min(columns, shape.visible * columns + 0.5);
    const double longest_row = std::min(columns, 2 * mean_row);
    return block_side * block_side *
           std::max(rows * (mean_row + rates_.attention_startup),
                    rates_.multiprocessors * (longest_row + rates_.attention_startup));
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
  const double speed = rates.sustained_rate * (is_quantized(type) ? rates.fp8_speed : 1);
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
  if (auto* roofline = std::get_if<Roofline>(&kernel))
    roofline->traffic = roofline->traffic.scaled(share);
  if (auto* shape = std::get_if<MatmulShape>(&kernel)) shape->share *= share;
  return kernel;
}

Duration kernel_time(const Kernel& kernel, const Device& device) {
  return std::visit(KernelTimer(device), kernel);
}

}  // namespace stepcast

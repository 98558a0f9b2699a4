#include "tools/traces/kineto/operators.h"

#include <algorithm>
#include <charconv>

#include "core/lists.h"
#include "core/text.h"
#include "scenario/config/schema.h"

namespace stepcast::kineto {
namespace {

bool has_any(const std::string& text, std::initializer_list<const char*> parts) {
  return std::ranges::any_of(
      parts, [&](const char* part) { return text.find(part) != std::string::npos; });
}

/// Operators write "c10::BFloat16" and "float", and collectives "BFloat16" and "Float".
std::optional<DataType> float_type(const std::string& name) {
  const std::string lower = lowercase(name);
  if (has_any(lower, {"bfloat16"})) return DataType::bf16;
  if (has_any(lower, {"float8"})) return DataType::fp8;
  if (has_any(lower, {"half"})) return DataType::fp16;
  return lower == "float" ? std::optional(DataType::fp32) : std::nullopt;
}

/// 0 if the type is unknown.
int bytes_of_element(const std::string& name) {
  if (const std::optional<DataType> type = float_type(name)) return bits_of(*type) / 8;
  const std::map<std::string, int> others{{"Byte", 1}, {"Char", 1}, {"Bool", 1},  {"Short", 2},
                                          {"Int", 4},  {"Long", 8}, {"Double", 8}};
  return others.contains(name) ? others.at(name) : 0;
}

std::optional<CollectiveKind> collective_named(std::string name) {
  using enum CollectiveKind;
  std::erase(name, '_');
  for (const auto& [part, kind] : {std::pair{"allreduce", all_reduce},
                                   {"allgather", all_gather},
                                   {"reducescatter", reduce_scatter},
                                   {"alltoall", all_to_all},
                                   {"broadcast", broadcast},
                                   {"send", send},
                                   {"recv", send}}) {
    if (has_any(name, {part})) return kind;
  }
  return std::nullopt;
}

/// A long list is cut in the middle, so its start has to tell the rest.
std::vector<int> leading_ranks(const std::string& list) {
  std::vector<int> ranks;
  for (const std::string& word : split(list, "[], ")) {
    int rank = none;
    std::from_chars(word.data(), word.data() + word.size(), rank);
    if (rank < 0) break;
    ranks.push_back(rank);
  }
  return ranks;
}

}  // namespace

KernelKind kind_of_kernel(const std::string& name) {
  const std::string lower = lowercase(name);
  if (has_any(lower, {"nccl", "rccl", "msccl", "nvshmem", "deep_ep", "hybrid_ep", "userbuffers"}))
    return KernelKind::communication;
  // Inductor names a fused kernel after the operators around it, whatever it does itself.
  if (lower.starts_with("triton_") && !lower.starts_with("triton_tem")) return KernelKind::other;
  // The collectives of PyTorch's symmetric memory.
  if (has_any(lower, {"multimem_all_", "shot_all_reduce"})) return KernelKind::communication;
  if (has_any(lower, {"flash", "fmha", "attn", "attention", "sdpa"})) return KernelKind::attention;
  return has_any(lower, {"gemm", "gemv", "nvjet", "cijk_", "xmma", "cutlass", "cublas", "matmul",
                         "triton_tem"})
             ? KernelKind::matmul
             : KernelKind::other;
}

std::optional<MatmulShape> checked_matmul(const Json& sizes, std::optional<DataType> type) {
  const auto is_side = [](const Json& size) {
    return size.is_number_integer() && size >= 1 && size <= 1 << 24;
  };
  if (!type || *type >= DataType::mask || !sizes.is_array() || sizes.size() != 4 ||
      !std::ranges::all_of(sizes, is_side))
    return std::nullopt;
  const auto [batch, m, n, k] = sizes.get<std::array<std::int64_t, 4>>();
  if (static_cast<double>(batch) * static_cast<double>(std::max({m * n, m * k, n * k})) > 1e12)
    return std::nullopt;
  return plain_matmul(batch, m, n, k, *type);
}

std::optional<MatmulShape> matmul_in(const Event& event) {
  const bool has_addend = event.name == "aten::addmm" || event.name == "aten::baddbmm";
  if (!has_addend && event.name != "aten::mm" && event.name != "aten::bmm" &&
      event.name != "aten::_scaled_mm")
    return std::nullopt;
  const std::size_t first = has_addend ? 1 : 0;
  const Json dims = event.args.value("Input Dims", Json());
  const Json types = event.args.value("Input type", Json());
  if (!dims.is_array() || !types.is_array() || std::min(dims.size(), types.size()) < first + 2 ||
      !types[first].is_string())
    return std::nullopt;
  const Json& left = dims[first];
  const Json& right = dims[first + 1];
  if (!left.is_array() || !right.is_array() || left.size() < 2 || right.size() < 2)
    return std::nullopt;
  return checked_matmul(
      {left.size() > 2 ? left[0] : Json(1), left[left.size() - 2], right.back(), left.back()},
      float_type(types[first]));
}

std::optional<CollectiveCall> call_in(const Event& event) {
  const std::optional<CollectiveKind> kind = collective_named(event.text("Collective name"));
  const std::int64_t ranks = event.whole("Group size");
  const std::int64_t elements =
      std::max(event.whole("In msg nelems"), event.whole("Out msg nelems"));
  const int width = bytes_of_element(event.text("dtype"));
  if (!kind || ranks < 1 || ranks > device_limit() || elements < 1 || elements > 1LL << 40 ||
      width == 0)
    return std::nullopt;
  CollectiveCall call{*kind, Bytes(elements * width), static_cast<int>(ranks), none};
  const std::vector<int> listed = leading_ranks(event.text("Process Group Ranks"));
  if (length(listed) < std::min(2, call.ranks)) return call;
  const std::int64_t stride = ranks > 1 ? listed[1] - listed[0] : 1;
  const auto is_uneven = [&](int rank, int next) { return next - rank != stride; };
  if (stride < 1 || listed[0] + stride * (ranks - 1) >= device_limit() ||
      std::ranges::adjacent_find(listed, is_uneven) != listed.end())
    return call;
  call.first = listed[0];
  call.stride = static_cast<int>(stride);
  return call;
}

int ShapeTable::index_of(const MatmulShape& shape) {
  const auto [entry, is_new] =
      matmuls_.try_emplace({shape.batch, shape.m, shape.n, shape.k, shape.type}, length(matmuls_));
  if (is_new) profile_.matmuls.push_back(shape);
  return entry->second;
}

int ShapeTable::index_of(const CollectiveCall& call) {
  const auto [entry, is_new] = calls_.try_emplace(call, length(calls_));
  if (is_new) profile_.calls.push_back(call);
  return entry->second;
}

}  // namespace stepcast::kineto

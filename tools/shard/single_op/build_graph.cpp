// Builds a single operator's or tensor's graph from the text of its flags.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <span>
#include <utility>

#include "core/error.h"
#include "core/lists.h"
#include "core/plain_text.h"
#include "core/quantity.h"
#include "scenario/config/schema.h"
#include "tools/shard/single_op/listing.h"
#include "workload/ops/activation.h"
#include "workload/ops/attention.h"
#include "workload/ops/concat.h"
#include "workload/ops/einsum.h"
#include "workload/ops/embedding.h"
#include "workload/ops/norm.h"
#include "workload/ops/reshape.h"
#include "workload/passes/gradients.h"

namespace stepcast::sharding {
namespace {

/// The work of listing grows with the dimensions to the power of the axes.
constexpr int max_dimensions = 8;
const std::vector<std::string> axis_names{"dp", "sp", "tp"};

using Sizes = std::vector<Dimension>;

InputError flag_error(const char* flag, const std::string& text, const std::string& cause) {
  return InputError(fmt::format("{} is '{}', but {}.", flag, excerpt(text), cause));
}

Mesh read_mesh(const std::string& text) {
  const std::vector<std::string> sizes = split(lowercase(text), "x,*");
  if (sizes.empty() || sizes.size() > axis_names.size())
    throw flag_error("--mesh", text, "a mesh has one to three axes, as in 2x4");
  std::vector<Mesh::NamedSize> axes;
  std::int64_t ranks = 1;
  for (int digit = length(sizes) - 1; digit >= 0; --digit) {
    check_value({"an axis of --mesh", find_key("cluster.devices")->type}, sizes[digit]);
    axes.push_back({axis_names[digit], static_cast<int>(parse_count(sizes[digit]))});
    check_value({"the size of --mesh", find_key("cluster.devices")->type},
                std::to_string(ranks *= axes.back().size));
  }
  return Mesh(std::move(axes));
}

Sizes read_sizes(const char* flag, const std::string& text) {
  Sizes sizes;
  for (const std::string& item : split(text, ",;")) {
    const std::vector<std::string> sides = split(item, "=");
    if (length(sides) != 2) throw flag_error(flag, text, "it takes sizes by name, as in m=64,n=32");
    if (std::ranges::count(sizes, sides[0], &Dimension::name) > 0)
      throw flag_error(flag, text, "it names " + excerpt(sides[0]) + " twice");
    const std::string name = fmt::format("{} of {}", excerpt(sides[0]), flag);
    check_value({name, {ValueType::Kind::count, "1", "1e9"}}, sides[1]);
    sizes.push_back({sides[0], parse_count(sides[1])});
  }
  if (!sizes.empty() && length(sizes) <= max_dimensions) return sizes;
  throw flag_error(flag, text, fmt::format("it takes 1 to {} dimensions", max_dimensions));
}

/// The letters of the two operands and of the result.
std::array<std::string, 3> read_einsum(const std::string& given) {
  const std::string text = without_spaces(given);
  const std::size_t arrow = text.find("->");
  const std::size_t comma = text.find(',');
  if (arrow == std::string::npos || comma > arrow || std::ranges::count(text, ',') != 1)
    throw flag_error("--einsum", given, "it takes two operands and a result, as in 'mk,kn->mn'");
  std::array terms{text.substr(0, comma), text.substr(comma + 1, arrow - comma - 1),
                   text.substr(arrow + 2)};
  for (const std::string& term : terms) {
    for (const char letter : term) {
      if (std::isalpha(static_cast<unsigned char>(letter)) == 0)
        throw flag_error("--einsum", given, "each dimension must be one letter");
      if (std::ranges::count(term, letter) > 1)
        throw flag_error("--einsum", given, fmt::format("{} appears twice in {}", letter, term));
      if (std::ranges::count(text, letter) == 1)
        throw flag_error("--einsum", given,
                         fmt::format("{} must appear in two of its terms", letter));
    }
  }
  if (terms[0].empty() || terms[1].empty())
    throw flag_error("--einsum", given, "each operand needs a dimension");
  return terms;
}

class SingleOpBuilder {
 public:
  explicit SingleOpBuilder(const SingleOp& op)
      : op_(op), sizes_(read_sizes("--dims", op.dims)), g_("operator", op.type) {}

  Graph tensor() && {
    g_.input(dims(sizes_));
    return finish({});
  }

  Graph with_gradients() && {
    Graph graph = finish(op_.einsum.empty() ? other_operator() : einsum());
    add_gradients(graph, op_.type);
    return graph;
  }

 private:
  Graph finish(Tensor output) {
    Graph graph = std::move(g_).finish(output);
    graph.mesh = read_mesh(op_.mesh);
    return graph;
  }

  Dims dims(const Sizes& sizes) {
    Dims all;
    for (const Dimension& each : sizes) all.push_back(g_.dim(each.name, each.size));
    return all;
  }

  [[nodiscard]] std::int64_t size(const std::string& name) const {
    return std::ranges::find(sizes_, name, &Dimension::name)->size;
  }

  void require_names(std::vector<std::string> names) const {
    std::vector<std::string> given;
    given.reserve(sizes_.size());
    for (const Dimension& each : sizes_) given.push_back(each.name);
    sort_unique(names);
    if (std::ranges::is_permutation(given, names)) return;
    throw flag_error("--dims", op_.dims, fmt::format("it must give {}", fmt::join(names, ", ")));
  }

  Tensor einsum() {
    const auto [left, right, result] = read_einsum(op_.einsum);
    std::vector<std::string> names;
    for (const char letter : left + right) names.emplace_back(1, letter);
    require_names(names);
    const auto dims_of = [&](const std::string& term) {
      Dims all;
      for (const char letter : term) all.push_back(g_.dim({letter}, size({letter})));
      return all;
    };
    const Tensor x = g_.input(dims_of(left));
    const Tensor weight = g_.weight("weight", dims_of(right));
    const Tensor y = ops::einsum(g_, "output", x, weight, dims_of(result));
    if (!op_.bias) return y;
    std::string features = result;
    for (const char letter : left) std::erase(features, letter);
    return ops::add(g_, "biased", y, g_.weight("bias", dims_of(features)));
  }

  Tensor attention() {
    if (std::ranges::count(sizes_, "kv_heads", &Dimension::name) == 0 &&
        std::ranges::count(sizes_, "heads", &Dimension::name) > 0)
      sizes_.push_back({"kv_heads", size("heads")});
    require_names({"batch", "seq", "heads", "kv_heads", "head_dim"});
    if (size("heads") % size("kv_heads") != 0)
      throw flag_error("--dims", op_.dims, "kv_heads must divide heads");
    const auto operand = [&](const char* tokens, const char* heads) {
      return Dims{g_.dim("batch", size("batch")),
                  g_.dim(tokens, size("seq"), Dimension::Meaning::token),
                  g_.dim(heads, size(heads)), g_.dim("head_dim", size("head_dim"))};
    };
    const Tensor queries = g_.input(operand("seq", "heads"));
    const Tensor keys = g_.weight("keys", operand("key", "kv_heads"));
    return ops::flash_attention(g_, queries, keys, g_.weight("values", g_.dims_of(keys)),
                                {.scale = 1 / std::sqrt(size("head_dim"))});
  }

  Tensor embedding() {
    require_names({"batch", "seq", "vocab", "hidden"});
    const auto pair = [&](const char* first, const char* second) {
      return Dims{g_.dim(first, size(first)), g_.dim(second, size(second))};
    };
    const Tensor table = g_.weight("table", pair("vocab", "hidden"));
    return ops::embedding(g_, "output", table, g_.data("ids", pair("batch", "seq")));
  }

  Tensor rearranged(Tensor x) {
    const Sizes into = read_sizes("--into", op_.into);
    const auto same = [](const Dimension& a, const Dimension& b) {
      return a.name == b.name && a.size == b.size;
    };
    // The dimensions that remain of each list once their common prefix and suffix are removed.
    std::span before(std::as_const(sizes_));
    std::span after(into);
    for (; !before.empty() && !after.empty() && same(before.front(), after.front());
         after = after.subspan(1))
      before = before.subspan(1);
    const bool ends_differ = before.size() == 1 && after.size() == 1;
    for (; !before.empty() && !after.empty() && same(before.back(), after.back());
         after = after.first(after.size() - 1))
      before = before.first(before.size() - 1);
    const auto elements = [](std::span<const Dimension> run) {
      std::int64_t product = 1;
      for (const Dimension& each : run) product = checked_multiply(product, each.size);
      return product;
    };
    const bool are_new = std::ranges::none_of(after, [&](const Dimension& each) {
      return std::ranges::count(sizes_, each.name, &Dimension::name) > 0;
    });
    if (op_.kind == SingleOpKind::slice) {
      if (ends_differ && are_new && elements(after) <= elements(before))
        return ops::narrow(g_, x, dims(into).back(), 0);
      throw flag_error("--into", op_.into,
                       "a slice must repeat --dims, with a shorter last dimension of a new name");
    }
    if (!before.empty() && !after.empty() && are_new && elements(after) == elements(before))
      return ops::reshape(g_, x, dims(into));
    throw flag_error(
        "--into", op_.into,
        "a reshape must repeat --dims, with one run of them replaced by new names that "
        "hold as many elements");
  }

  Tensor other_operator() {
    if (op_.kind == SingleOpKind::attention) return attention();
    if (op_.kind == SingleOpKind::embedding) return embedding();
    const Tensor x = g_.input(dims(sizes_));
    switch (op_.kind) {
      case SingleOpKind::layer_norm: {
        const Tensor y =
            ops::layer_norm(g_, "output", x, g_.weight("output.gain", {g_.last_dim(x)}));
        return ops::add(g_, "output.biased", y, g_.weight("output.bias", {g_.last_dim(x)}));
      }
      case SingleOpKind::rms_norm:
        return ops::rms_norm(g_, "output", x, g_.weight("output.gain", {g_.last_dim(x)}));
      case SingleOpKind::gelu:
        return ops::gelu(g_, x);
      case SingleOpKind::add:
        return ops::add(g_, "output", x, g_.weight("term", g_.dims_of(x)));
      default:
        return rearranged(x);
    }
  }

  const SingleOp& op_;
  Sizes sizes_;
  Builder g_;
};

}  // namespace

Graph single_op_graph(const SingleOp& op) { return SingleOpBuilder(op).with_gradients(); }

Graph single_tensor_graph(const SingleOp& op) { return SingleOpBuilder(op).tensor(); }

Notation single_op_notation(const Mesh& mesh) {
  return {mesh, {axis_names.begin(), axis_names.begin() + mesh.axis_count()}};
}

}  // namespace stepcast::sharding

#include "workload/documents.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/integers.h"

namespace stepcast {
namespace {

/// SplitMix64. The standard engines take longer to seed than a sequence takes to draw.
double next_uniform(std::uint64_t& state) {
  std::uint64_t bits = state += 0x9E3779B97F4A7C15U;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBU;
  return static_cast<double>((bits ^ (bits >> 31)) >> 11) * 0x1p-53;
}

}  // namespace

Documents::Documents(const Counts& counts) {
  Table table;
  double documents = 0;
  double tokens = 0;
  for (const auto& [size, count] : counts) {
    table.lengths.push_back(size);
    table.documents.push_back(documents += static_cast<double>(count));
    table.tokens.push_back(tokens += static_cast<double>(count) * size);
  }
  table_ = std::make_shared<const Table>(std::move(table));
}

double Documents::mean_length() const { return table_->tokens.back() / table_->documents.back(); }

std::vector<int> Documents::lengths_in(std::uint64_t sequence, int tokens) const {
  if (!is_packed()) return {tokens};
  std::uint64_t state = sequence * 0xD1342543DE82EF95U;
  const auto draw = [&](const std::vector<double>& sums) {
    const auto found = std::ranges::upper_bound(sums, next_uniform(state) * sums.back());
    return table_->lengths[std::min(found, sums.end() - 1) - sums.begin()];
  };
  // A sequence starts at a random token, and so more often inside a long document.
  int size = draw(table_->tokens);
  if (varies()) size = 1 + static_cast<int>(next_uniform(state) * size);
  std::vector<int> lengths;
  for (; size < tokens; size = draw(table_->documents)) tokens -= lengths.emplace_back(size);
  lengths.push_back(tokens);
  return lengths;
}

std::vector<int> Documents::starts_in(std::uint64_t sequence, int tokens) const {
  std::vector<int> starts;
  for (const int size : lengths_in(sequence, tokens))
    starts.insert(starts.end(), size, length(starts));
  return starts;
}

double Documents::scores(int first, int tokens, double window) const {
  if (!is_packed()) return causal_scores(tokens, window);
  if (!varies()) {
    const int size = table_->lengths.front();
    const int head = std::min(tokens, (size - first % size) % size);
    const int whole = (tokens - head) / size;
    return causal_scores(head, window) + whole * causal_scores(size, window) +
           causal_scores((tokens - head) % size, window);
  }
  // There are `tokens` - d pairs at a distance d, and a document of length l holds l - d such
  // pairs.
  double sum = 0;
  for (int index = 0; index < length(table_->lengths); ++index) {
    const double count = table_->documents[index] - (index > 0 ? table_->documents[index - 1] : 0);
    const double size = table_->lengths[index];
    const double reach = std::min({size, 1.0 * tokens, window > 0 ? window : size});
    sum += count * reach * (tokens * size - (tokens + size) * reach / 2 + reach * reach / 3);
  }
  return sum / table_->tokens.back();
}

}  // namespace stepcast

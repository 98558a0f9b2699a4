#pragma once

// Packed sequences. Documents are drawn at random and laid end to end, and the stream is cut into
// sequences, so a document may straddle two. Documents of one length start with each sequence.

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

namespace stepcast {

class Documents {
 public:
  /// By length: how many documents have it.
  using Counts = std::map<int, std::int64_t>;

  /// Each sequence is one document.
  Documents() = default;
  explicit Documents(const Counts& counts);

  [[nodiscard]] bool is_packed() const { return table_ != nullptr; }
  /// Whether sequences differ from each other.
  [[nodiscard]] bool varies() const { return is_packed() && table_->lengths.size() > 1; }
  [[nodiscard]] double mean_length() const;

  /// The lengths within one sequence, which its number determines.
  [[nodiscard]] std::vector<int> lengths_in(std::uint64_t sequence, int tokens) const;
  /// For each token of that sequence, the position at which its document starts.
  [[nodiscard]] std::vector<int> starts_in(std::uint64_t sequence, int tokens) const;

  /// The mean number of scores that causal attention computes among `tokens` tokens from the
  /// position `first` on, if a query sees at most `window` keys, or with 0 all in its document.
  [[nodiscard]] double scores(int first, int tokens, double window) const;

  bool operator==(const Documents& other) const {
    return table_ == other.table_ || (table_ && other.table_ && *table_ == *other.table_);
  }

 private:
  struct Table {
    std::vector<int> lengths;
    /// The documents, and their tokens, up to and including each length.
    std::vector<double> documents;
    std::vector<double> tokens;

    bool operator==(const Table&) const = default;
  };

  std::shared_ptr<const Table> table_;
};

/// The scores of one unbroken run of tokens: a triangle, or under a window a band.
inline double causal_scores(double tokens, double window) {
  const double band = window > 0 && window < tokens ? window / tokens : 1;
  return band * (1 - band / 2) * tokens * tokens;
}

}  // namespace stepcast

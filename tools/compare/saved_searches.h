#pragma once

// The winners of a comparison's searches, saved as each ends, so that it can resume.

#include <mutex>

#include "results/studies/journal.h"
#include "tools/search/search.h"

namespace stepcast {

/// What a comparison keeps of one search.
struct JobResult {
  /// Absent if nothing fits, or no layout is legal.
  std::optional<RankedLayout> best;
  /// Why no layout is legal. Empty if one is.
  std::string error;
  std::optional<int> devices_that_fit;
};

class SavedSearches {
 public:
  /// Without a folder, nothing is saved.
  SavedSearches(const Study& study, const std::optional<std::filesystem::path>& folder);

  /// Takes the saved result of this very search if its step time is still the same, and otherwise
  /// searches. Threads may call it at once.
  JobResult search(const Settings& given, const SearchOptions& options);
  [[nodiscard]] int resumed() const { return resumed_; }
  /// Call it once the comparison's results are written.
  void remove();

 private:
  void open_journal();
  [[nodiscard]] std::optional<JobResult> restored(const Settings& given,
                                                  const std::string& fingerprint) const;

  const Study& study_;
  std::filesystem::path path_;
  /// Guards all that follows.
  std::mutex mutex_;
  std::optional<Journal> journal_;
  int next_index_ = 0;
  int resumed_ = 0;
};

}  // namespace stepcast

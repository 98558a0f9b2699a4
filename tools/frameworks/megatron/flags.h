#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "tools/frameworks/common/derive.h"
#include "tools/frameworks/shell/words.h"

namespace stepcast::megatron {

struct Flag {
  shell::Words values;
  int line = 0;
  /// Why it may be absent. Empty if it is certainly given.
  std::string uncertainty;

  /// The values, with spaces between them.
  [[nodiscard]] std::string text() const;
};

/// A command's flags, by their names in lower case, with hyphens, and without the leading ones.
/// It remembers which were asked for, so that the others can be reported.
class Flags {
 public:
  explicit Flags(std::string source) : source_(std::move(source)) {}

  /// As in argparse, a later flag replaces an earlier one.
  void add(const std::string& name, Flag flag);
  void remove(const std::string& name) { flags_.erase(name); }
  /// Counts the flag as read, whatever the file says of it.
  void ignore(const std::string& name) { read_.insert(name); }
  void add_words(std::span<const shell::Word> words);
  /// Marks as uncertain every flag that differs in the other command.
  void mark_differences_uncertain(const Flags& other, const std::string& uncertainty);

  [[nodiscard]] const std::map<std::string, Flag>& all() const { return flags_; }
  [[nodiscard]] bool was_read(const std::string& name) const { return read_.contains(name); }
  /// Whether it was read as having a value, so that the word after it is no further flag.
  [[nodiscard]] bool takes_value(const std::string& name) const { return valued_.contains(name); }
  /// The flag's line, or the whole file if it is absent.
  [[nodiscard]] Location place(const std::string& name) const;
  /// "--name is 'value', " and then `cause`, at the flag's line.
  [[nodiscard]] InputError error(const std::string& name, const std::string& cause) const;

  // These throw Undetermined if the flag is uncertain, or if it is absent and they have no
  // fallback.
  bool has(const std::string& name);
  std::string text(const std::string& name, const std::string& fallback);
  std::int64_t count(const std::string& name);
  std::int64_t count_or(const std::string& name, std::int64_t fallback, int least = 1);
  /// 0 if it is absent, or has one of the values by which scripts say "none": 0 and -1.
  std::int64_t count_if_any(const std::string& name);
  double number(const std::string& name, double fallback);

 private:
  std::string source_;
  std::map<std::string, Flag> flags_;
  std::set<std::string> read_;
  std::set<std::string> valued_;
};

/// How a job was started, from a script, a flag list or a log.
struct Launch {
  Flags flags;
  /// The flags of torchrun, srun and the like, and of `#SBATCH` lines.
  Flags launcher;
  /// The Python file or module. Its text is empty if the file names none.
  shell::Word program;
  /// A log lists every argument, also those left at their defaults.
  bool lists_defaults = false;
  /// Keys from `# stepcast: KEY=VALUE` lines, and warnings about the file as a whole.
  Imported extras;
};

}  // namespace stepcast::megatron

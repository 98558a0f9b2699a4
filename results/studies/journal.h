#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace stepcast {

/// The rows of a study that have finished, in a file that survives a kill at any moment. Its first
/// line says which study it is of, and each other line is "INDEX TEXT".
class Journal {
 public:
  /// Opens or creates the file, and locks it. Throws an InputError if it can't, or if the file is
  /// not a journal of that command.
  Journal(std::filesystem::path path, std::string command);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  /// Empty for a new file.
  [[nodiscard]] const std::string& fingerprint() const { return fingerprint_; }
  /// Those that the file had when it was opened.
  [[nodiscard]] const std::map<int, std::string>& earlier_rows() const { return rows_; }

  /// Forgets all rows.
  void restart(const std::string& fingerprint);
  /// `text` is one line.
  void add(int index, const std::string& text);

 private:
  [[nodiscard]] std::string prefix() const { return "stepcast " + command_ + " journal 1 "; }
  void read();
  void truncate_to(std::size_t size);
  void append(const std::string& line);

  std::filesystem::path path_;
  std::string command_;
  int file_ = -1;
  std::string fingerprint_;
  std::map<int, std::string> rows_;
};

}  // namespace stepcast

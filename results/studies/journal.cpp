#include "results/studies/journal.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <charconv>

#include "core/error.h"
#include "core/files.h"

namespace stepcast {
namespace {

std::string failure_to_write(const std::filesystem::path& path) {
  return fmt::format("cannot write {}: {}", path.string(), std::generic_category().message(errno));
}

}  // namespace

Journal::Journal(std::filesystem::path path, std::string command)
    : path_(std::move(path)), command_(std::move(command)) {
  std::error_code reported_by_open;
  std::filesystem::create_directories(path_.parent_path(), reported_by_open);
  file_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (file_ < 0) throw InputError(failure_to_write(path_) + ". Choose another path.");
  try {
    // Some cluster file systems have no locks, which is no reason to stop.
    if (flock(file_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      throw InputError(fmt::format("another {} is writing {}. Wait, or choose another folder.",
                                   command_, path_.string()));
    }
    read();
  } catch (...) {
    close(file_);
    throw;
  }
}

Journal::~Journal() { close(file_); }

void Journal::read() {
  const std::string journal_prefix = prefix();
  const std::string text = read_file(path_, 1024_MiB);
  if (!text.starts_with(journal_prefix) && !journal_prefix.starts_with(text)) {
    throw InputError(fmt::format("{} is not as `stepcast {}` writes it. Choose another folder.",
                                 path_.string(), command_));
  }
  std::size_t start = 0;
  for (std::size_t end = text.find('\n'); end != std::string::npos; end = text.find('\n', start)) {
    if (start == 0) {
      fingerprint_ = text.substr(journal_prefix.size(), end - journal_prefix.size());
    } else {
      int index = 0;
      const auto [rest, error] = std::from_chars(&text[start], &text[end], index);
      if (error == std::errc() && *rest == ' ') rows_[index] = std::string(rest + 1, &text[end]);
    }
    start = end + 1;
  }
  if (start < text.size()) truncate_to(start);  // The line that a kill cut short.
}

void Journal::restart(const std::string& fingerprint) {
  truncate_to(0);
  rows_.clear();
  fingerprint_ = fingerprint;
  append(fmt::format("{}{}\n", prefix(), fingerprint));
}

void Journal::add(int index, const std::string& text) {
  append(fmt::format("{} {}\n", index, text));
}

void Journal::truncate_to(std::size_t size) {
  if (ftruncate(file_, static_cast<off_t>(size)) != 0)
    throw std::runtime_error(failure_to_write(path_));
}

void Journal::append(const std::string& line) {
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t written = write(file_, rest.data(), rest.size());
    if (written < 0) throw std::runtime_error(failure_to_write(path_));
    rest.remove_prefix(written);
  }
}

}  // namespace stepcast

#include "core/files.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <fstream>
#include <mutex>
#include <utility>

#include "core/error.h"
#include "core/plain_text.h"
#include "core/quantity.h"
#include "core/work_context.h"

namespace stepcast {
namespace fs = std::filesystem;
namespace {

std::string last_system_error() { return std::generic_category().message(errno); }

/// A pipe's size is known only once it is in memory.
constexpr Bytes max_pipe_size = 256_MiB;

void check_files_allowed(const fs::path& path) {
  if (WorkContext::of_thread().may_use_files) return;
  throw InputError(fmt::format(
      "'{}' names a file, and this page uses none. Paste its content, or use the command line.",
      excerpt(path.string())));
}

std::atomic<int> deferred_signal = 0;

/// Fails once a signal is deferred, so that a long file doesn't delay Ctrl-C.
class InterruptibleFile : public std::filebuf {
 protected:
  int_type overflow(int_type character) override {
    return deferred_signal != 0 ? traits_type::eof() : std::filebuf::overflow(character);
  }
  std::streamsize xsputn(const char* characters, std::streamsize count) override {
    return deferred_signal != 0 ? 0 : std::filebuf::xsputn(characters, count);
  }
};

}  // namespace

bool path_exists(const fs::path& path) {
  std::error_code unreadable;
  return WorkContext::of_thread().may_use_files && fs::exists(path, unreadable);
}

fs::file_type type_of_file(const fs::path& path) {
  std::error_code unreadable;
  return path_exists(path) ? fs::status(path, unreadable).type() : fs::file_type::not_found;
}

std::string read_file(const fs::path& path, Bytes limit) {
  check_files_allowed(path);
  std::error_code has_no_size;
  const std::uintmax_t size = fs::file_size(path, has_no_size);
  if (has_no_size) limit = std::min(limit, max_pipe_size);
  const auto check = [&](std::uintmax_t bytes) {
    if (std::cmp_less_equal(bytes, limit.count())) return;
    throw InputError(
        {path.string()},
        fmt::format("it is larger than the limit of {}. Is it the right file?", pretty(limit)));
  };
  std::string content;
  if (!has_no_size) {
    check(size);
    content.reserve(size);
  }
  std::ifstream file(path, std::ios::binary);
  std::array<char, 1 << 16> buffer{};
  while (file.read(buffer.data(), buffer.size()) || file.gcount() > 0) {
    check(content.size() + file.gcount());
    content.append(buffer.data(), file.gcount());
  }
  if (!file.eof()) {
    throw InputError(
        fmt::format("cannot read {}: {}. Check the path.", path.string(), last_system_error()));
  }
  return content;
}

/// While any of these lives, a signal that would end the program is only recorded, and the last one
/// to be destroyed raises it again. A signal that the program ignores or handles is left alone.
class OutputFiles::DeferredSignals {
 public:
  DeferredSignals() {
    const std::scoped_lock lock(mutex);
    if (instances++ == 0) replace_handlers(SIG_DFL, record);
  }
  ~DeferredSignals() {
    const std::scoped_lock lock(mutex);
    if (--instances > 0) return;
    replace_handlers(record, SIG_DFL);
    if (const int signal = deferred_signal.exchange(0); signal != 0) std::raise(signal);
  }

 private:
  static void record(int signal) { deferred_signal = signal; }

  static void replace_handlers(void (*from)(int), void (*to)(int)) {
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGXFSZ}) {
      struct sigaction action{};
      if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != from) continue;
      action.sa_handler = to;
      action.sa_flags = SA_RESTART;
      sigaction(signal, &action, nullptr);
    }
  }

  // Signal handlers belong to the whole process, so these do too.
  inline static std::mutex mutex;
  inline static int instances = 0;
};

OutputFiles::OutputFiles() = default;

OutputFiles::~OutputFiles() {
  std::error_code ignored;
  for (const auto& [temporary, destination] : pending_) fs::remove(temporary, ignored);
  // The deepest first. Only empty folders are removed.
  std::ranges::sort(new_folders_, std::greater());
  for (const fs::path& folder : new_folders_) fs::remove(folder, ignored);
}

void OutputFiles::add(const fs::path& path, const FileWriter& write) {
  const auto refusal = [&](const std::string& cause) {
    return InputError(
        fmt::format("cannot write {}: {}. Choose another path.", path.string(), cause));
  };
  const auto failure = [&] {
    return std::runtime_error(
        fmt::format("cannot write {}: {}", path.string(), last_system_error()));
  };
  check_files_allowed(path);
  if (!deferred_signals_) deferred_signals_ = std::make_unique<DeferredSignals>();
  std::error_code error;
  // Through any symbolic link, so that the rename replaces the file and not the link.
  const fs::path destination = fs::weakly_canonical(fs::absolute(path, error), error);
  for (fs::path folder = destination.parent_path(); !error && !fs::exists(folder, error);
       folder = folder.parent_path())
    new_folders_.push_back(folder);
  if (!error) fs::create_directories(destination.parent_path(), error);
  if (error) throw refusal(error.message());
  if (!destination.has_filename() ||
      (fs::exists(destination, error) && !fs::is_regular_file(destination, error)))
    throw refusal("it is not a plain file");
  if (!destinations_.insert(destination.string()).second)
    throw refusal("another output goes there too");

  const fs::path temporary = fmt::format("{}.{}.partial", destination.string(), getpid());
  InterruptibleFile file;
  if (file.open(temporary, std::ios::out | std::ios::binary) == nullptr) {
    if (errno == ENOSPC || errno == EDQUOT) throw failure();
    throw refusal(last_system_error());
  }
  pending_.emplace_back(temporary, destination);
  try {
    std::ostream out(&file);
    out.exceptions(std::ios::badbit | std::ios::failbit);  // Stop at the first failure.
    write(out);
  } catch (const std::ios::failure&) {
    throw failure();
  }
  if (file.close() == nullptr || deferred_signal != 0) throw failure();
}

std::vector<fs::path> OutputFiles::commit() {
  std::vector<fs::path> written;
  for (const auto& [temporary, destination] : pending_)
    fs::rename(temporary, written.emplace_back(destination));
  pending_.clear();
  destinations_.clear();
  deferred_signals_.reset();
  return written;
}

}  // namespace stepcast

#include "results/plots/gnuplot.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "core/plain_text.h"

namespace stepcast {
namespace {

/// A file without a name, so nothing is left behind.
class TemporaryFile {
 public:
  explicit TemporaryFile(const std::string& content = "") : file_(std::tmpfile()) {
    if (!file_ || std::fwrite(content.data(), 1, content.size(), file_.get()) < content.size() ||
        std::fflush(file_.get()) != 0)
      throw std::system_error(errno, std::generic_category(), "cannot write a temporary file");
    seek_start();
  }

  [[nodiscard]] int descriptor() const { return fileno(file_.get()); }

  [[nodiscard]] std::string content() const {
    seek_start();
    std::string all;
    std::array<char, 1 << 16> piece{};
    while (const std::size_t count = std::fread(piece.data(), 1, piece.size(), file_.get()))
      all.append(piece.data(), count);
    return all;
  }

 private:
  void seek_start() const {
    if (std::fseek(file_.get(), 0, SEEK_SET) != 0)
      throw std::system_error(errno, std::generic_category(), "cannot read a temporary file");
  }

  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };
  std::unique_ptr<std::FILE, Close> file_;
};

}  // namespace

std::string run_gnuplot(const std::string& script) {
  const std::array streams{TemporaryFile(script), TemporaryFile(), TemporaryFile()};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_adddup2(&actions, streams.at(stream).descriptor(), stream);
  std::string name = "gnuplot";
  std::string without_startup_files = "--default-settings";
  const std::array<char*, 3> arguments{name.data(), without_startup_files.data(), nullptr};
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, name.c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error == ENOENT) {
    throw std::runtime_error(
        "PNG and PDF plots need gnuplot 5.4 or later, and there is none on the PATH. Plot to SVG, "
        "or install it with `apt install gnuplot-nox`, `brew install gnuplot` or `conda install -c "
        "conda-forge gnuplot`.");
  }
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot run gnuplot");

  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  std::string image = streams[STDOUT_FILENO].content();
  if (status == 0 && !image.empty()) return image;
  const std::vector<std::string> errors = split(streams[STDERR_FILENO].content(), "\n");
  throw std::runtime_error("gnuplot, which must be 5.4 or later and have cairo, said: " +
                           (errors.empty() ? "nothing" : excerpt(errors.back(), 300)));
}

}  // namespace stepcast

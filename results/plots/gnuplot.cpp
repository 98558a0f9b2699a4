#include "results/plots/gnuplot.h"

#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <ostream>
#include <system_error>

#include "core/plain_text.h"
#include "core/seal.h"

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

/// How gnuplot starts an SVG. Nothing at the start of a PNG or a PDF tells who made it.
constexpr std::string_view svg_prefix =
    R"(<?xml version="1.0" encoding="utf-8"  standalone="no"?>)";

std::pair<ImageFormat, ChecksummedFormat> image_format_of(const std::filesystem::path& path) {
  constexpr std::array seals{ChecksummedFormat::svg, ChecksummedFormat::png,
                             ChecksummedFormat::pdf};
  const std::string extension = path.extension().string();
  if (const auto format = from_name<ImageFormat>(extension.substr(extension.empty() ? 0 : 1)))
    return {*format, seals.at(static_cast<std::size_t>(*format))};
  throw InputError(fmt::format(
      "cannot tell what kind of picture {} is to be. End its name in .svg, .png or .pdf.",
      path.string()));
}

}  // namespace

MissingGnuplot::MissingGnuplot()
    : std::runtime_error(
          "plots need gnuplot 5.4 or later, and there is none on the PATH. Install it with `apt "
          "install gnuplot-nox`, `brew install gnuplot` or `conda install -c conda-forge "
          "gnuplot`.") {}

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
  if (error == ENOENT) throw MissingGnuplot();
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

void check_plot_path(const std::filesystem::path& path) {
  check_sealed(path, image_format_of(path).second, svg_prefix);
}

void write_plot(const Figure& figure, const std::filesystem::path& path,
                std::vector<std::string>& warnings) {
  const auto [format, seal] = image_format_of(path);
  const std::string script = figure.script(format);
  const std::string image = run_gnuplot(script);
  OutputFiles files;
  add_sealed(files, path, seal, [&](std::ostream& out) { out << image; }, svg_prefix);
  files.commit();
  // These bytes start U+3000 and above: East Asian scripts and emoji, which fonts often lack.
  const auto is_rare = [](unsigned char byte) { return byte >= 0xE3; };
  if (format != ImageFormat::svg && std::ranges::any_of(script, is_rare)) {
    warnings.emplace_back(
        "if no installed font has a name's letters, gnuplot draws large boxes in their place. "
        "Then install one, or plot to SVG.");
  }
}

}  // namespace stepcast

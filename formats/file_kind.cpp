#include "formats/file_kind.h"

#include <algorithm>
#include <array>

#include "core/lists.h"
#include "core/plain_text.h"
#include "core/seal.h"
#include "core/text.h"
#include "formats/gzip.h"

namespace stepcast {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view import_instead =
    "Importing that is not built yet. Import the model's config.json, and give the layout with "
    "--set.";
constexpr std::string_view converts_first =
    "That is not built yet. `stepcast replay` takes a PyTorch recording once Chakra's "
    "chakra_trace_link and chakra_converter have joined the profiler's trace with the host's.";
constexpr std::string_view config_readers_and_import =
    "import run sweep search compare plot shard collective verify partition graph topology "
    "generate";
constexpr std::string_view config_readers =
    config_readers_and_import.substr(config_readers_and_import.find(' '));
constexpr FileKind shell_script{"a shell script", "import",
                                "Turn it into a config with `stepcast import`."};
constexpr FileKind chakra_trace{"a Chakra trace", "replay", "Simulate it with `stepcast replay`."};

class Opening {
 public:
  explicit Opening(std::string text) : text_(std::move(text)) {}

  [[nodiscard]] bool has(std::string_view mark) const {
    return text_.find(mark) != std::string::npos;
  }
  [[nodiscard]] bool has_member(const std::string& name) const { return has('"' + name + '"'); }
  [[nodiscard]] bool has_line(const std::string& start) const {
    return text_.starts_with(start) || has('\n' + start);
  }
  [[nodiscard]] bool starts_with(std::string_view mark) const { return text_.starts_with(mark); }
  /// Logs and scripts may start with a square bracket too.
  [[nodiscard]] bool is_json() const {
    const std::size_t start = text_.find_first_not_of(" \t\n[");
    return start != std::string::npos && text_[start] == '{';
  }

 private:
  std::string text_;
};

std::optional<FileKind> json_kind(const Opening& file) {
  if (file.has_member("deviceProperties") || file.has_member("distributedInfo") ||
      (file.has_member("traceEvents") && (file.has_member("schemaVersion") ||
                                          file.has_member("cpu_op") || file.has_member("kernel"))))
    return FileKind{"a trace of PyTorch's profiler (Kineto)", "", converts_first};
  if (file.has_member("traceEvents") || (file.has_member("ph") && file.has_member("ts")))
    return FileKind{"a timeline in Chrome's trace format, as Kineto and `--trace` write", "",
                    "It opens in ui.perfetto.dev."};
  if (file.has_member("workload_graph")) {
    return FileKind{"a workload in the JSON of Chakra's feeder (workload_graph)", "",
                    "`stepcast replay` takes Chakra's .et files, and STG's JSON."};
  }
  if (file.has_member("schema") && file.has_member("pid") && file.has_member("nodes"))
    return FileKind{"PyTorch's own host trace, without device times", "replay", converts_first};
  if (file.has_member("nodes") && file.has_member("node_type")) return chakra_trace;
  if (file.has_member("zero_optimization") || file.has_member("train_micro_batch_size_per_gpu") ||
      file.has_member("train_batch_size"))
    return FileKind{"a config of DeepSpeed", "", import_instead};
  if (file.has_member("model_type") || file.has_member("architectures")) {
    return FileKind{"a Hugging Face config", config_readers_and_import,
                    "Name it under `model:` in a config, or convert it with `stepcast import`."};
  }
  if (file.has_member("logical-dims"))
    return FileKind{"a logical topology for ASTRA-sim's ns-3 backend", "", ns3_advice};
  return std::nullopt;
}

std::optional<FileKind> config_kind(const Opening& file) {
  if (file.has_line("[training]") &&
      (file.has_line("[job]") || file.has_line("[model]") || file.has_line("[parallelism]")))
    return FileKind{"a config of torchtitan", "", import_instead};
  if (file.has_line("base_config:") || file.has_line("ici_fsdp_parallelism:") ||
      file.has_line("base_emb_dim:") || file.has_line("per_device_batch_size:"))
    return FileKind{"a config of MaxText", "", import_instead};
  if (file.has("_target_: megatron.bridge"))
    return FileKind{"a config of Megatron-Bridge", "", import_instead};
  if (file.has(" tensor_model_parallel_size: ") &&
      (file.has_line("trainer:") || file.has_line("train:")))
    return FileKind{"a config of NeMo or Megatron-Bridge", "", import_instead};
  if (file.has_line("ENABLE_QCN") || file.has_line("TOPOLOGY_FILE"))
    return FileKind{"a network file for ASTRA-sim's ns-3 backend", "", ns3_advice};
  return std::nullopt;
}

std::optional<FileKind> text_kind(const Opening& file, const std::string& ending) {
  if (file.has(" hidden_size ...")) {
    return FileKind{"a Megatron log", "import validate calibrate",
                    "Turn it into a config with `stepcast import`."};
  }
  if (file.starts_with("#!") || contains(std::array{".sh", ".bash", ".sbatch", ".slurm"}, ending))
    return shell_script;
  if (file.has_line("# nThread") || (file.has(" algbw ") && file.has(" busbw ")))
    return FileKind{"the output of nccl-tests", "validate calibrate",
                    "Fit a cluster to it with `stepcast calibrate`."};
  if (file.has_line("#SBATCH")) return shell_script;
  if (file.has_line("model:") && file.has_line("training:") && file.has_line("cluster:")) {
    return FileKind{
        "a config of Stepcast", config_readers,
        "Simulate it with `stepcast run`, or make its traces with `stepcast generate`."};
  }
  return config_kind(file);
}

std::optional<FileKind> binary_kind(std::string_view bytes, const std::string& ending) {
  if (ending == ".nsys-rep" || ending == ".qdrep")
    return FileKind{"a report of Nsight Systems", "", "Nothing reads those yet."};
  if (bytes.starts_with("SQLite format 3"))
    return FileKind{"an SQLite database, as profilers export", "", "Nothing reads those yet."};
  if (bytes.starts_with("PK\x03\x04"sv)) {
    return FileKind{"a zip archive, such as a workbook or a checkpoint", "",
                    "Save a table as CSV, or unpack the file that you mean."};
  }
  if (ending == ".pickle" || ending == ".pkl")
    return FileKind{"a Python pickle, such as a memory snapshot", "", "Nothing reads those."};
  return ending == ".et" || ending == ".eg" ? std::optional(chakra_trace) : std::nullopt;
}

}  // namespace

std::optional<FileKind> recognise_file(const std::filesystem::path& path) {
  std::string bytes = first_bytes(path, 1 << 16);
  if (bytes.empty()) return std::nullopt;
  const bool is_packed = is_gzip(bytes);
  if (is_packed) bytes = gunzip_start(bytes);
  const std::string ending =
      lowercase((path.extension() == ".gz" ? path.stem() : path).extension().string());
  const Opening file(plain_text(bytes));
  std::optional<FileKind> kind = file.is_json() ? json_kind(file) : std::nullopt;
  if (!kind) kind = binary_kind(bytes, ending);
  if (!kind) kind = text_kind(file, ending);
  if (!is_packed || (kind && (kind->readers.empty() || kind->readers.starts_with("replay"))))
    return kind;
  return FileKind{"a gzipped file", "replay", "Unpack it first."};
}

}  // namespace stepcast

#include "formats/file_kind.h"

#include <algorithm>
#include <boost/algorithm/string/split.hpp>

#include "core/lists.h"
#include "core/plain_text.h"
#include "core/seal.h"
#include "core/text.h"
#include "formats/gzip.h"

namespace stepcast {
namespace {

constexpr std::string_view import_advice = "Turn it into a config with `stepcast import`.";
constexpr std::string_view nemo_advice =
    "Of these, only the run_config.yaml that Megatron-Bridge saves is imported. Otherwise import "
    "the model's config.json, and give the layout with --set.";
constexpr std::string_view conversion_advice =
    "`stepcast diagnose` and `replay` take the profiler's trace, which export_chrome_trace writes.";
constexpr std::string_view config_readers_and_import =
    "import run sweep search compare plot shard collective verify partition graph topology "
    "generate";
constexpr FileKind shell_script{"a shell script", "import", import_advice};
constexpr FileKind chakra_trace{"a Chakra trace", "replay", "Simulate it with `stepcast replay`."};

/// A file has the kind if, for each of the `patterns`, it holds one of the alternatives between its
/// bars. A pattern can match "<start>" before the text, or the extension, as in "<.sh>".
struct FileSignature {
  std::vector<std::string_view> patterns;
  FileKind kind;
};

std::vector<FileSignature> json_signatures() {
  const FileKind kineto{
      "a trace of PyTorch's profiler (Kineto)", "diagnose replay validate calibrate",
      "Explain it with `stepcast diagnose`, or simulate it with `stepcast replay`."};
  const FileKind timeline{"a timeline in Chrome's trace format, as Kineto and `--trace` write",
                          "diagnose replay",
                          "It opens in ui.perfetto.dev, and `stepcast diagnose` explains it."};
  return {
      {{R"("deviceProperties"|"distributedInfo")"}, kineto},
      {{R"("traceEvents")", R"("schemaVersion"|"cpu_op"|"kernel")"}, kineto},
      {{R"("traceEvents"|"ph")", R"("traceEvents"|"ts")"}, timeline},
      {{R"("workload_graph")"},
       {"a workload in the JSON of Chakra's feeder (workload_graph)", "",
        "`stepcast replay` takes Chakra's .et files, and STG's JSON."}},
      {{R"("schema")", R"("pid")", R"("nodes")"},
       {"PyTorch's own host trace, without device times", "replay", conversion_advice}},
      {{R"("nodes")", R"("node_type")"}, chakra_trace},
      {{R"("zero_optimization"|"train_micro_batch_size_per_gpu"|"train_batch_size")"},
       {"a config of DeepSpeed", "import", import_advice}},
      {{R"("model_type"|"architectures")"},
       {"a Hugging Face config", config_readers_and_import,
        "Name it under `model:` in a config, or convert it with `stepcast import`."}},
      {{R"("logical-dims")"}, {"a logical topology for ASTRA-sim's ns-3 backend", "", ns3_advice}}};
}

std::vector<FileSignature> other_signatures() {
  return {
      {{"<.nsys-rep>|<.qdrep>"}, {"a report of Nsight Systems", "", "Nothing reads those yet."}},
      {{"<start>\nSQLite format 3"},
       {"an SQLite database, as profilers export", "", "Nothing reads those yet."}},
      {{"<start>\nPK\x03\x04"},
       {"a zip archive, such as a workbook or a checkpoint", "",
        "Save a table as CSV, or unpack the file that you mean."}},
      {{"<.pickle>|<.pkl>"},
       {"a Python pickle, such as a memory snapshot", "", "Nothing reads those."}},
      {{"<.et>|<.eg>"}, chakra_trace},
      {{" hidden_size ..."}, {"a Megatron log", "import validate calibrate", import_advice}},
      {{"<start>\n#!|<.sh>|<.bash>|<.sbatch>|<.slurm>"}, shell_script},
      {{"\n# nThread| algbw ", "\n# nThread| busbw "},
       {"the output of nccl-tests", "validate calibrate",
        "Fit a cluster to it with `stepcast calibrate`."}},
      {{"\n#SBATCH"}, shell_script},
      {{"\nmodel:", "\ntraining:", "\ncluster:"},
       {"a config of Stepcast", config_readers_and_import.substr(sizeof "import"),
        "Simulate it with `stepcast run`, or make its traces with `stepcast generate`."}},
      {{"\n[training]", "\n[job]|\n[model]|\n[parallelism]"},
       {"a config of torchtitan", "import", import_advice}},
      {{"\nbase_config:|\nici_fsdp_parallelism:|\nbase_emb_dim:|\nper_device_batch_size:"},
       {"a config of MaxText", "import", import_advice}},
      {{"_target_: megatron.bridge"}, {"a config of Megatron-Bridge", "import", import_advice}},
      {{" tensor_model_parallel_size: ", "\ntrainer:|\ntrain:"},
       {"a config of NeMo, or overrides for a recipe of Megatron-Bridge", "", nemo_advice}},
      {{"\nENABLE_QCN|\nTOPOLOGY_FILE"},
       {"a network file for ASTRA-sim's ns-3 backend", "", ns3_advice}}};
}

std::optional<FileKind> first_match(const std::vector<FileSignature>& signatures,
                                    const std::string& text) {
  const auto occurs = [&](std::string_view pattern) {
    std::vector<std::string> alternatives;
    boost::split(alternatives, pattern, [](char c) { return c == '|'; });
    return std::ranges::any_of(alternatives, [&](const std::string& each) {
      return text.find(each) != std::string::npos;
    });
  };
  for (const auto& [patterns, kind] : signatures) {
    if (std::ranges::all_of(patterns, occurs)) return kind;
  }
  return std::nullopt;
}

}  // namespace

std::optional<FileKind> recognise_file(const std::filesystem::path& path) {
  const std::string bytes = first_bytes(path, 1 << 16);
  if (bytes.empty()) return std::nullopt;
  const std::string text = plain_text(is_gzip(bytes) ? gunzip_start(bytes) : bytes);
  const std::string extension =
      lowercase((path.extension() == ".gz" ? path.stem() : path).extension().string());
  // Logs and scripts may start with a square bracket too.
  const std::size_t start = text.find_first_not_of(" \t\n[");
  std::optional<FileKind> kind;
  if (start != std::string::npos && text[start] == '{') kind = first_match(json_signatures(), text);
  if (!kind) kind = first_match(other_signatures(), "<" + extension + "><start>\n" + text);
  if (!is_gzip(bytes) ||
      (kind && (kind->readers.empty() || contains(split(kind->readers, " "), "replay"))))
    return kind;
  return FileKind{"a gzipped file", "replay diagnose", "Unpack it first."};
}

}  // namespace stepcast

#pragma once

// Writes small traces in the form of PyTorch's profiler. Times are in microseconds.

#include <nlohmann/json.hpp>

namespace stepcast::test {

class KinetoTrace {
 public:
  using Json = nlohmann::json;

  explicit KinetoTrace(int rank = 0, int ranks = 1, int earlier_calls = 0)
      : ranks_(ranks),
        calls_(earlier_calls),
        json_{{"schemaVersion", 1},
              {"deviceProperties", {{{"name", "NVIDIA H100 80GB HBM3"}}}},
              {"distributedInfo", {{"rank", rank}, {"world_size", ranks}}},
              {"traceEvents", Json::array()}} {}

  void add(const char* category, const std::string& name, double start, double length,
           const Json& args = Json::object()) {
    // Kineto counts from the machine's start.
    json_["traceEvents"].push_back({{"ph", "X"},
                                    {"cat", category},
                                    {"name", name},
                                    {"pid", 1},
                                    {"tid", 1},
                                    {"ts", 6e12 + start},
                                    {"dur", length},
                                    {"args", args}});
  }
  void step(double start, double length) {
    add("user_annotation", "ProfilerStep#" + std::to_string(++steps_), start, length);
  }
  void host_call(const std::string& name, double start, double length = 0) {
    add("cuda_runtime", name, start, length, {{"correlation", ++calls_}});
  }
  void kernel(const std::string& name, double launch, double start, double length, int stream = 7,
              Json args = Json::object()) {
    host_call("cudaLaunchKernel", launch);
    args.update(
        {{"correlation", calls_}, {"stream", stream}, {"device", 0}, {"External id", calls_}});
    add("kernel", name, start, length, args);
  }
  void matmul(int side, double launch, double start, double length) {
    add("cpu_op", "aten::mm", launch, 0,
        {{"External id", calls_ + 1},
         {"Input Dims", {{side, side}, {side, side}}},
         {"Input type", {"c10::BFloat16", "c10::BFloat16"}}});
    kernel("nvjet_tst_128x128", launch, start, length);
  }
  /// Of bf16 elements, among all ranks.
  void all_reduce(std::int64_t elements, double launch, double start, double length) {
    kernel("ncclDevKernel_AllReduce", launch, start, length, 20,
           {{"Collective name", "allreduce"},
            {"In msg nelems", elements},
            {"Out msg nelems", elements},
            {"Group size", ranks_},
            {"dtype", "BFloat16"},
            {"Process Group Ranks", "[0, 1, ...]"}});
  }

  [[nodiscard]] int calls() const { return calls_; }
  [[nodiscard]] std::string text() const { return json_.dump(); }

 private:
  int ranks_;
  int calls_;
  Json json_;
  int steps_ = 0;
};

/// Four steps of 10 ms. Each has a matmul from 0 to 4 ms, a norm until 5, an all-reduce of 512 MiB
/// from 4 to 8 that the optimizer waits for, and the optimizer until 9. Then the host waits for
/// the device, and is in its data loader for 1 ms.
inline KinetoTrace data_parallel_trace(int rank = 0, int ranks = 8) {
  KinetoTrace trace(rank, ranks);
  for (const double start : {0, 10'000, 20'000, 30'000}) {
    trace.step(start, 10'000);
    trace.matmul(8192, start, start, 4000);
    trace.all_reduce(1 << 28, start + 10, start + 4000, 4000);
    trace.kernel("rms_norm", start + 20, start + 4000, 1000);
    trace.host_call("cudaStreamWaitEvent", start + 30);
    trace.kernel("adam", start + 40, start + 8000, 1000);
    trace.host_call("cudaDeviceSynchronize", start + 50, 8950);
    trace.add("user_annotation", "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__",
              start + 9000, 1000);
  }
  return trace;
}

}  // namespace stepcast::test

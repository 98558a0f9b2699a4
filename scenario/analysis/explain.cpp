#include "scenario/analysis/explain.h"

#include <algorithm>
#include <functional>
#include <map>

namespace stepcast {
namespace {

using Span = RankTimeline::TaskSpan;

std::string kind_of_kernel(const Task& task) {
  const auto& kernel = std::get<Kernel>(task.work);
  if (std::holds_alternative<HostCopy>(kernel)) return "host link";
  if (find_optimizer(task.name) != nullptr) return "optimizer";
  if (task.name.ends_with(".again")) return "recomputation";
  if (std::holds_alternative<MatmulShape>(kernel))
    return task.of_experts ? "expert matmul" : "matmul";
  if (task.name.find(".cast") != std::string::npos) return "casts";
  return std::holds_alternative<AttentionShape>(kernel) ? "attention" : "memory-bound";
}

/// Walks back from the end. A task began when another ended, on its own rank or, for a collective,
/// on the rank that came last. Where none did, it waited for the host.
class CriticalPath {
 public:
  explicit CriticalPath(const Prediction& prediction)
      : outcome_(prediction.outcome), program_(prediction.step.program) {
    for (int rank = 0; rank < length(outcome_.timelines); ++rank) {
      for (const Span& span : outcome_.timelines[rank].tasks) {
        if (span.end > now_) {
          now_ = span.end;
          rank_ = rank;
        }
      }
    }
  }

  std::vector<Explanation::PathPart> walk() && {
    const Duration beginning = now_ - outcome_.step_time;
    std::map<std::pair<std::string, std::string>, Duration> parts;
    while (now_ > beginning) {
      const Span* span = last_ended(rank_, now_);
      const Duration end = now_;
      std::pair<std::string, std::string> part{"host launch", ""};
      if (span != nullptr && span->end == now_) {
        part = describe(*span);
        now_ = span->matched;
        if (span->start < span->matched) rank_ = last_to_arrive(*span);
      } else {
        if (span != nullptr && span->task->synchronises_host) part.first = "host wait for counts";
        now_ = span != nullptr ? span->end : Duration();
      }
      parts[part] += end - std::max(now_, beginning);
    }
    std::vector<Explanation::PathPart> sorted;
    sorted.reserve(parts.size());
    for (const auto& [name, time] : parts) sorted.push_back({name.first, name.second, time});
    std::ranges::stable_sort(sorted, std::greater(), &Explanation::PathPart::time);
    return sorted;
  }

 private:
  /// Spans are sorted by their ends. Those of zero length are skipped, as they explain no time.
  [[nodiscard]] const Span* last_ended(int rank, Duration by) const {
    const std::vector<Span>& spans = outcome_.timelines[rank].tasks;
    for (auto span = std::ranges::upper_bound(spans, by, {}, &Span::end); span != spans.begin();) {
      if (--span; span->start < span->end) return &*span;
    }
    return nullptr;
  }

  [[nodiscard]] int last_to_arrive(const Span& waiter) const {
    for (int rank = 0; rank < length(outcome_.timelines); ++rank) {
      const std::vector<Span>& spans = outcome_.timelines[rank].tasks;
      for (auto span = std::ranges::lower_bound(spans, waiter.end, {}, &Span::end);
           span != spans.end() && span->end == waiter.end; ++span) {
        if (span->start == waiter.matched &&
            std::holds_alternative<Communication>(span->task->work) && rank != rank_)
          return rank;
      }
    }
    return rank_;
  }

  [[nodiscard]] std::pair<std::string, std::string> describe(const Span& span) const {
    const auto* call = std::get_if<Communication>(&span.task->work);
    if (call == nullptr) return {kind_of_kernel(*span.task), ""};
    const StageProgram& stage =
        program_.stages[program_.stage_of(outcome_.folding.rank_classes()[rank_].first)];
    const Dispatcher dispatcher = call->dispatch.dispatcher;
    return {std::string(deduplicates(dispatcher) ? name_of(dispatcher) : name_of(call->kind)),
            program_.communicators[stage.communicators[call->slot]].name};
  }

  const Outcome& outcome_;
  const Program& program_;
  Duration now_;
  int rank_ = 0;
};

std::vector<NamedBytes> tensors_at_peak(const Prediction& prediction) {
  constexpr int max_listed = 12;
  const Outcome& outcome = prediction.outcome;
  const int rank = fullest_class(prediction);
  const MemoryUse& resident = prediction.step.program.stages[prediction.fullest_stage].resident;
  std::map<std::string, Bytes> held;
  for (const MemoryKind kind : memory_kinds)
    held["all " + std::string(name_of(kind))] = resident[kind];
  for (const Span& span : outcome.timelines[rank].tasks) {
    for (const NamedBytes& change : span.task->tensors) {
      if ((change.bytes > Bytes() ? span.start : span.end) <= outcome.classes[rank].peak.time)
        held[change.name] += change.bytes;
    }
  }
  std::vector<NamedBytes> sorted;
  for (const auto& [name, bytes] : held) {
    if (bytes != Bytes()) sorted.push_back({name, bytes});
  }
  std::ranges::stable_sort(sorted, std::greater(),
                           [](const NamedBytes& each) { return std::abs(each.bytes.count()); });
  sorted.resize(std::min(length(sorted), max_listed));
  return sorted;
}

}  // namespace

int fullest_class(const Prediction& prediction) {
  const std::vector<Folding::RankClass>& classes = prediction.outcome.folding.rank_classes();
  const auto fullness = [&](int index) {
    const int stage = prediction.step.program.stage_of(classes[index].first);
    return std::pair(stage == prediction.fullest_stage, prediction.classes[index].memory.total);
  };
  int fullest = 0;
  for (int index = 1; index < length(classes); ++index) {
    if (fullness(index) > fullness(fullest)) fullest = index;
  }
  return fullest;
}

Explanation explain(const Scenario& scenario, const Prediction& prediction) {
  Explanation explanation{CriticalPath(prediction).walk(), tensors_at_peak(prediction)};
  const auto with = [&](const char* resource, const std::function<void(Device&, Fabric&)>& change) {
    Scenario faster = scenario;
    change(faster.device, faster.interconnect.fabric);
    for (Device& device : faster.uneven.stage_devices) {
      Fabric unused;
      change(device, unused);
    }
    explanation.doublings.push_back({resource, simulate(faster).outcome.step_time});
  };
  with("compute", [](Device& device, Fabric&) {
    for (auto& [type, rate] : device.peak) rate.per_second *= 2;
  });
  with("memory bandwidth",
       [](Device& device, Fabric&) { device.memory_bandwidth.per_second *= 2; });
  with("scale-up bandwidth",
       [](Device&, Fabric& fabric) { fabric.scale_up.bandwidth.per_second *= 2; });
  with("scale-out bandwidth",
       [](Device&, Fabric& fabric) { fabric.scale_out.bandwidth.per_second *= 2; });
  const Training& training = scenario.job.training;
  if (training.offloads_layers() || training.offloads_optimizer() ||
      !training.offload_modules.empty() || !training.offloaded_tensors.empty())
    with("host link bandwidth",
         [](Device& device, Fabric&) { device.host_bandwidth.per_second *= 2; });
  Scenario faster = scenario;
  faster.runtime.launch_cost = faster.runtime.launch_cost.scaled(0.5);
  faster.runtime.batched_launch_cost = faster.runtime.batched_launch_cost.scaled(0.5);
  explanation.doublings.push_back({"launch rate", simulate(faster).outcome.step_time});
  return explanation;
}

}  // namespace stepcast

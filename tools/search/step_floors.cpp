#include "tools/search/step_floors.h"

#include <algorithm>
#include <cmath>

#include "core/quantity.h"
#include "scenario/config/read_job.h"
#include "workload/models/totals.h"
#include "workload/pipeline/schedule_rules.h"

namespace stepcast {
namespace {

/// The engine rounds each task to picoseconds.
constexpr double below_any_rounding = 0.999;

double best_flop_rate(const Scenario& scenario) {
  const Device& device = scenario.device;
  const KernelRates& rates = device.rates;
  const Training& training = scenario.job.training;
  const double matmuls = rates.matmul_efficiency * rates.sustained_rate;
  const double attention =
      rates.attention_efficiency * std::max(1.0, rates.attention_backward_speed);
  double best = device.peak.at(training.precision).per_second * std::max(matmuls, attention);
  if (training.fp8)
    best = std::max(best, device.peak.at(DataType::fp8).per_second * matmuls * rates.fp8_speed);
  return best;
}

/// Schedules up to `interleaved` run the same blocks.
ScheduleKind with_the_same_blocks(ScheduleKind kind) {
  return std::max(kind, ScheduleKind::interleaved);
}

ScheduleKind schedule_in(const Changes& layout) {
  const auto name = layout.find("parallel.schedule");
  return name == layout.end() ? ScheduleKind::interleaved
                              : from_name<ScheduleKind>(name->second).value();
}

Job with_degrees_of(const Changes& family, Job kin) {
  kin.layout.dp = static_cast<int>(parse_count(family.at("parallel.dp")));
  kin.layout.pp = static_cast<int>(parse_count(family.at("parallel.pp")));
  return kin;
}

}  // namespace

StepFloors::StepFloors(const SearchSpace& space)
    : space_(space), schedules_(space.schedules()), on_one_device_(HUGE_VAL) {
  const int batch = space.given().count("training.global_batch");
  for (const Scenario& alone : space.on_one_device()) {
    const ModelTotals totals = count_totals(alone.job);
    on_one_device_ = std::min(on_one_device_, below_any_rounding * totals.step_flops.count * batch /
                                                  best_flop_rate(alone));
    room_ = std::max(room_, usable_memory(alone) - alone.memory_overheads.runtime);
    on_their_own_.push_back(alone.job);
  }
}

bool StepFloors::may_fit_on(int devices) const {
  return std::ranges::any_of(on_their_own_, [&](Job job) {
    job.layout.dp = devices;
    return least_state(job) <= room_;
  });
}

std::string StepFloors::kin_of(const Changes& family) {
  std::string kin;
  for (const auto& [key, value] : family) {
    if (key.starts_with("cluster.")) continue;
    // An axis of one rank has no collectives, and one stage holds a tied weight once.
    const bool is_free = (key == "parallel.dp" || key == "parallel.pp") && value != "1";
    kin.append(key).append(is_free ? "many" : value).push_back('\n');
  }
  return kin;
}

/// Whether the groups that a pass communicates in lie in their domains alike, for any dp and pp.
bool StepFloors::has_regular_groups(const Layout& layout) const {
  const Settings& given = space_.given();
  if (!given.has("cluster.scale_up.size") || space_.varies("parallel.order") ||
      layout.order != Layout().order ||
      !same_name(given.text("cluster.scale_up.topology"), "switch"))
    return false;
  const int domain = given.count("cluster.scale_up.size");
  const bool is_always_full = !given.flag("cluster.scale_up.aligned");
  const int expert_tp = std::max(1, layout.expert_tp);
  return std::ranges::all_of(
      std::array{layout.tp, layout.tp * layout.sp, expert_tp, expert_tp * layout.ep},
      [&](int extent) { return domain % extent == 0 || (is_always_full && extent % domain == 0); });
}

/// A job runs at the pace of its slowest device, so one on fewer has faster kernels.
double StepFloors::speed_on(const Layout& layout) const {
  const int devices = layout.dp * layout.tp * layout.pp * layout.sp;
  const auto [known, is_new] = speeds_.try_emplace(devices);
  if (is_new) {
    const Settings real = changed(space_.given(), {{"software.peak_rates", "false"}});
    known->second = read_device(real, devices).rates.sustained_rate;
  }
  return known->second;
}

StepFloors::Passes StepFloors::passes_of(const Job& job, const ModuleBounds& modules,
                                         ScheduleKind schedule) const {
  const bool waits_for_collectives =
      schedule < ScheduleKind::dualpipe && has_regular_groups(job.layout);
  const bool recomputes_all =
      !space_.varies("training.recompute") && space_.is_open("training.recompute_layers");
  const auto work_of = [&](auto time_of) {
    const auto pass = [&](ModuleKind kind) {
      const ModuleBound& module = modules.modules.at(kind);
      Duration backward =
          time_of(module[Phase::input_gradient]) + time_of(module[Phase::weight_gradient]);
      if (module[Phase::backward].time > Duration())
        backward = std::min(backward, time_of(module[Phase::backward]));
      return in_seconds(time_of(module[Phase::forward]) + backward);
    };
    const auto least_pass = [&](ModuleKind kind) {
      return recomputes_all ? pass(kind)
                            : std::min(pass(kind), pass(kept_variant(kind, job.model)));
    };
    Work work{.lightest_layer = HUGE_VAL, .head = least_pass(head_module)};
    work.whole_model = pass(embedding_module) + work.head;
    for (int position = 1; position <= job.model.layers; ++position) {
      const double layer = least_pass(module_at(position, job.model));
      work.whole_model += layer;
      work.lightest_layer = std::min(work.lightest_layer, layer);
    }
    return work;
  };
  return {work_of([&](const BlockBound& block) {
            if (block.stream != main_stream) return Duration();
            return waits_for_collectives ? block.time : block.kernel_time;
          }),
          work_of([](const BlockBound& block) { return block.launch_time; }), speed_on(job.layout)};
}

void StepFloors::learn(const Changes& family, const std::vector<Candidate>& candidates) {
  const std::string name = kin_of(family);
  for (const Candidate& candidate : candidates) {
    if (!candidate.error.empty()) continue;
    const ScheduleKind schedule = with_the_same_blocks(schedule_in(candidate.changes));
    const auto known = kin_.find(name);
    if (known != kin_.end() &&
        (candidate.modules.empty() || known->second.by_schedule.contains(schedule)))
      continue;
    Settings settings = changed(space_.given(), candidate.changes);
    Kin& kin = kin_[name];
    kin.job = read_job(settings);
    if (!candidate.modules.empty())
      kin.by_schedule[schedule] = passes_of(kin.job, *candidate.modules.begin()->second, schedule);
  }
}

double StepFloors::Work::on_busiest_stage(int layers, int stages) const {
  // The stage with the head takes the layers that the others leave.
  double least = HUGE_VAL;
  for (int each = layers / stages; each <= layers && each * lightest_layer < least; ++each) {
    const int left = std::max(0, layers - each * (stages - 1));
    least = std::min(least, std::max(each * lightest_layer, head + left * lightest_layer));
  }
  return std::max(least, whole_model / stages);
}

double StepFloors::pipeline_floor(const Job& job, const Passes& passes,
                                  ScheduleKind schedule) const {
  const int stages = job.layout.pp;
  const int count = job.micro_batches();
  const Work& work = passes.stream;
  const double faster = std::min(1.0, passes.speed / speed_on(job.layout));
  const double mean = count * work.whole_model / stages;
  if (schedule >= ScheduleKind::dualpipe) return faster * mean;
  const double busiest = count * work.on_busiest_stage(job.model.layers, stages);
  if (is_zero_bubble(schedule)) return faster * busiest;

  // A stage also waits for one micro-batch to go through the first chunks of those before it, and
  // back. Where those are whole stages, the step is least if each has 1 - 1/count of the last's
  // work.
  const bool has_chunks =
      schedule == ScheduleKind::interleaved && unmet_need(schedule, {stages, count, 2}).empty();
  const double filled =
      has_chunks ? mean + work.lightest_layer * (stages - 1) * (stages - 2) / (2 * stages)
                 : work.whole_model / (1 - std::pow(1 - 1.0 / count, stages));
  return std::max(faster * std::max(busiest, filled),
                  count * passes.host.on_busiest_stage(job.model.layers, stages));
}

double StepFloors::of_family(const Changes& family) const {
  const auto known = kin_.find(kin_of(family));
  if (known == kin_.end()) return 0;
  const Job job = with_degrees_of(family, known->second.job);
  double least = HUGE_VAL;
  for (const ScheduleKind schedule : schedules_) {
    if (!unmet_need(schedule, {job.layout.pp, job.micro_batches(), 1}).empty()) continue;
    const auto passes = known->second.by_schedule.find(with_the_same_blocks(schedule));
    if (passes == known->second.by_schedule.end()) return 0;
    least = std::min(least, pipeline_floor(job, passes->second, schedule));
  }
  return least < HUGE_VAL ? below_any_rounding * least : 0;
}

bool StepFloors::may_fit(const Changes& family) const {
  const auto known = kin_.find(kin_of(family));
  return known == kin_.end() || least_state(with_degrees_of(family, known->second.job)) <= room_;
}

}  // namespace stepcast

#include <fmt/format.h>

#include "results/command.h"
#include "scenario/single_collective.h"

namespace stepcast {
namespace {

struct CollectiveRequest : Request {
  using Request::Request;
  ConfigInput config = config_options();
  CollectiveKind kind = required_option<CollectiveKind>(
      "kind", "KIND",
      "Time an all_reduce, all_gather, reduce_scatter, all_to_all or broadcast, a send from the "
      "first rank to the last, or a send_recv from each rank to the next.");
  std::string bytes =
      required_option("bytes", "SIZE", "Give the size as nccl-tests counts it, such as 1GiB.");
  std::optional<int> ranks = option<int>(
      "ranks", "N", "Use this many ranks. The default is cluster.devices.", key_type::devices());
  std::optional<Algorithm> algorithm = option<Algorithm>(
      "algorithm", "NAME", "Use ring, tree, halving-doubling, direct, hierarchical or nvls.",
      key_type::choice<Algorithm>(), "auto");
  std::optional<Dispatcher> dispatcher =
      option<Dispatcher>("dispatcher", "NAME",
                         "Time an all_to_all as the dispatch of the model's tokens by deepep or "
                         "hybridep. The size then counts a copy for each of a token's experts.",
                         key_type::choice({"deepep", "hybridep"}));
  Format format = format_option();
};

Report time_one_collective(const CollectiveRequest& request) {
  const auto bytes = parse_option<Bytes>("bytes", with_unit(request.bytes, "B"),
                                         {ValueType::Kind::bytes, "1 B", "1024 TiB"});
  const CollectiveTiming timing =
      time_collective(request.config.settings(),
                      {request.kind, bytes, request.ranks, request.algorithm, request.dispatcher});
  return {.fields = {enum_field("kind", request.kind),
                     {"ranks", timing.ranks},
                     {"domains", timing.domains},
                     {"bytes", bytes.count()},
                     enum_field("algorithm", timing.algorithm),
                     {"protocol", timing.protocol},
                     {"time_s", in_seconds(timing.time)},
                     {"bus_bytes_per_s", timing.bus_bandwidth.per_second}},
          .text = {fmt::format(
              "{} of {} on {} in {}\n"
              "  time           {}\n  algorithm      {}{}\n  bus bandwidth  {:.2f} GB/s\n",
              name_of(request.kind), pretty(bytes), counted(timing.ranks, "rank", "ranks"),
              counted(timing.domains, "scale-up domain", "scale-up domains"), pretty(timing.time),
              name_of(timing.algorithm),
              timing.protocol == ideal_protocol.name ? "" : ", protocol " + timing.protocol,
              timing.bus_bandwidth.per_second / 1e9)},
          .warnings = timing.warnings};
}

}  // namespace

Command collective_command() {
  return make_command(
      time_one_collective,
      {"collective", 70, "Time one collective on the first ranks of the config's cluster.",
       "stepcast collective llama3-70b --kind all_reduce --ranks 16 --bytes 1GiB"});
}

}  // namespace stepcast

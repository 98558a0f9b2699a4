#include "results/network/collective.h"
#include "cli/command.h"
#include "core/quantity.h"

namespace stepcast::cli {
namespace {

int collective(const Request& request) {
  const Format format = request.format();
  const Settings settings = request.settings();
  SingleCollective call{request.choice<CollectiveKind>("kind"),
                        parse_checked("bytes", request.value_with_unit("bytes", "B"),
                                      {ValueType::Kind::bytes, "1 B", "1024 TiB"}, parse_bytes),
                        request.parsed("ranks", find_key("cluster.devices")->type, parse_count)};
  if (request.has("algorithm") && request.value("algorithm") != "auto") {
    call.algorithm = request.choice<Algorithm>("algorithm");
  }

  const CollectiveTiming timing = time_collective(settings, call);
  request.warn(timing.warnings);
  if (format == Format::text) {
    write_collective_summary(request.out, call, timing);
  } else {
    request.print(collective_record(call, timing));
  }
  return 0;
}

}  // namespace

Command collective_command() {
  return {"collective",
          "CONFIG",
          "Time one collective on the first ranks of the config's cluster.",
          "stepcast collective llama3-70b --kind all_reduce --ranks 16 --bytes 1GiB",
          {{"kind", "KIND",
            "all_reduce, all_gather, reduce_scatter, all_to_all, broadcast, send (first rank to "
            "last) or send_recv (each to the next)"},
           {"bytes", "SIZE", "the size as nccl-tests counts it, such as 1GiB"},
           {"ranks", "N", "how many ranks take part; by default cluster.devices"},
           {"algorithm", "NAME",
            "ring, tree, halving-doubling, direct, hierarchical or nvls; by default the fastest"},
           set_flag,
           format_flag},
          collective};
}

}  // namespace stepcast::cli

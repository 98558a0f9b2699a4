#include "api/commands.h"
#include "web/server.h"

namespace stepcast {
namespace {

struct ExploreRequest : Request {
  using Request::Request;
  ConfigInput config =
      config_options("[CONFIG]", "the config file",
                     "The config that the page starts with. The default is llama3-70b.");
  int port =
      option_or<int>("port", "N", "0", "Listen on this port of 127.0.0.1. Port 0 picks a free one.",
                     key_type::count("0", "65535"));
};

Report serve_page(const ExploreRequest& request) {
  ConfigInput config = request.config;
  if (config.name.empty()) config.name = "llama3-70b";
  const web::PageJob job = web::job_of_config(config);
  const auto call = [](const std::string& name, const Arguments& arguments) {
    return call_command(find_command(name), arguments);
  };
  const auto server = std::make_shared<const web::Server>(call, job, request.port);
  return {.fields = {{"address", server->address()}},
          .text = {server->address() + '\n'},
          .warnings = job.warnings,
          .wait = [server] { server->wait(); }};
}

}  // namespace

Command explore_command() {
  return make_command(
      serve_page,
      {.name = "explore",
       .order = 45,
       .summary = "Serve a page that predicts as you type, and print its address. Ctrl-C ends it.",
       .example = "stepcast explore llama3-70b --port 8080",
       .hides_progress = true});
}

}  // namespace stepcast

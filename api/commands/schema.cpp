#include "results/command.h"
#include "scenario/config/reference.h"

namespace stepcast {
namespace {

struct SchemaRequest : Request {
  using Request::Request;
  std::string name = operand("name", "[KEY]", "the key",
                             "A key or a section to describe, instead of printing the schema.");
  bool markdown = switch_option("markdown", "Print a section's keys as the docs' tables.");
};

Report show_schema(const SchemaRequest& request) {
  if (request.markdown && request.name.empty())
    throw InputError("--markdown needs a section, as in `stepcast schema parallel --markdown`.");
  if (request.markdown) return {.text = {key_tables(request.name)}};
  return {.text = {request.name.empty() ? config_schema() : key_help(request.name)}};
}

}  // namespace

Command schema_command() {
  return make_command(
      show_schema, {"schema", 190, "Print the config's JSON Schema for editors, or describe a key.",
                    "stepcast schema parallel.zero"});
}

}  // namespace stepcast

#include "tools/frameworks/import_file.h"

#include "core/plain_text.h"
#include "formats/hugging_face.h"
#include "tools/frameworks/megatron/launch.h"
#include "tools/frameworks/megatron/log.h"
#include "tools/frameworks/megatron/to_config.h"

namespace stepcast {

Imported import_file(const std::string& path, const shell::Invocation& invocation) {
  const std::string text = read_text(path, 1024_MiB);
  const auto refuse_invocation = [&](const std::string& kind) {
    if (invocation.environment.empty() && !invocation.arguments) return;
    throw InputError(Location{path},
                     "it is " + kind + ", and only a script takes --env and arguments after --.");
  };
  if (megatron::is_log(text)) {
    refuse_invocation("a Megatron log");
    return megatron::to_config(megatron::read_log(text, path));
  }
  if (std::ssize(text) > (1_MiB).count()) {
    throw InputError(Location{path},
                     "it is no config.json or script, and has no list of arguments as a Megatron "
                     "log does. Is it the right file?");
  }
  const std::size_t start = text.find_first_not_of(" \t\n");
  if ((start != std::string::npos && text[start] == '{') || is_hugging_face(text)) {
    refuse_invocation("a model's config");
    return read_hugging_face(text, path);
  }
  return megatron::to_config(megatron::read_launch(text, path, invocation));
}

}  // namespace stepcast

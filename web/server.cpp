#include "web/server.h"

#include <fmt/format.h>

#include <atomic>
#include <random>

#include "core/lists.h"
#include "results/progress.h"
#include "web/http_server.h"
#include "web/limits.h"
#include "web/page_files.h"

namespace stepcast::web {
namespace {

constexpr const char* loopback = "127.0.0.1";
/// Lines of progress, and then the answer.
constexpr const char* json_lines = "application/x-ndjson";

std::string random_token() {
  std::random_device source;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", source(), source(), source(), source());
}

/// Takes as long wherever the two differ.
bool starts_with_secret(std::string_view text, std::string_view secret) {
  if (text.size() < secret.size()) return false;
  int difference = 0;
  for (std::size_t at = 0; at < secret.size(); ++at) difference |= text[at] ^ secret[at];
  return difference == 0;
}

std::string line_of(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

Json failure(const std::string& message) { return {{"error", {{"message", message}}}}; }

Json progress_of(const std::vector<ActivityLog::Entry>& entries) {
  const auto counted =
      std::ranges::find_if(entries, [](const auto& entry) { return entry.total > 0; });
  if (counted == entries.end()) return {{"progress", {{"done", 0}, {"total", 0}, {"what", ""}}}};
  return {
      {"progress", {{"done", counted->done}, {"total", counted->total}, {"what", counted->what}}}};
}

HttpOptions http_options(int port) {
  return {.address = loopback,
          .port = port,
          // A browser keeps six connections open.
          .threads = 32 + max_requests_at_once,
          .headers = {{"Content-Security-Policy",
                       "default-src 'none'; script-src 'self'; style-src 'self'; "
                       "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
                       "frame-ancestors 'none'"},
                      {"X-Content-Type-Options", "nosniff"},
                      {"Referrer-Policy", "same-origin"},
                      {"Cache-Control", "no-store"}}};
}

}  // namespace

class Server::Routes {
 public:
  Routes(Caller call, const PageJob& job, int port)
      : call_(std::move(call)),
        start_(line_of(start_of_page(call_, job))),
        http_(http_options(port)) {
    http_.start([this](Exchange& exchange) { route(exchange); });
  }

  ~Routes() { is_stopping_ = true; }

  [[nodiscard]] std::string address() const {
    return fmt::format("http://{}:{}{}", loopback, http_.port(), root_);
  }
  void wait() const { http_.wait(); }

 private:
  void route(Exchange& exchange) {
    if (refuses(exchange)) return;
    const std::string name = exchange.path().substr(root_.size());
    if (exchange.method() == "GET") return send_file(name, exchange);
    const Question* question = exchange.method() == "POST" && name.starts_with("api/")
                                   ? find_question(name.substr(4))
                                   : nullptr;
    if (question == nullptr) return exchange.respond(404, "text/plain", "");
    if (const std::optional<std::string> body = exchange.read_body())
      send_answer(*question, *body, exchange);
  }

  /// Decides from the headers alone, before any body is read.
  bool refuses(Exchange& exchange) const {
    const auto refuse = [&](int status, const std::string& cause) {
      exchange.respond(status, json_lines, line_of(failure(cause)));
      return true;
    };
    // Another site can point a name of its own at this address.
    const std::string host = exchange.header("Host").value_or("");
    const std::array own_hosts{fmt::format("{}:{}", loopback, http_.port()),
                               fmt::format("localhost:{}", http_.port())};
    if (!contains(own_hosts, host))
      return refuse(403, "only this machine's own address is answered.");
    if (const auto origin = exchange.header("Origin"); origin && *origin != "http://" + host)
      return refuse(403, "only Stepcast's own page is answered.");
    if (!starts_with_secret(exchange.path(), root_))
      return refuse(
          403, "open the whole address that `stepcast explore` printed. It changes at each start.");
    const std::optional<std::string> size = exchange.header("Content-Length");
    if (exchange.header("Transfer-Encoding") || exchange.header("Content-Encoding") ||
        (exchange.method() != "GET" && !size))
      return refuse(411, "a request must state its length, and must not be compressed.");
    if (size && std::strtoull(size->c_str(), nullptr, 10) > max_request_bytes)
      return refuse(413, "it is too large for this page: the limit of a request is 1 MiB.");
    return false;
  }

  void send_file(const std::string& name, Exchange& exchange) const {
    if (name == "start") return exchange.respond(200, json_lines, start_);
    const std::map<std::string, const char*> types{
        {".html", "text/html"}, {".css", "text/css"}, {".js", "text/javascript"}};
    for (const PageFile& file : page_files()) {
      if (file.name != (name.empty() ? "index.html" : name)) continue;
      const std::string type = types.at(std::filesystem::path(file.name).extension());
      return exchange.respond(200, type + "; charset=utf-8", std::string(file.text));
    }
    exchange.respond(404, "text/plain", "");
  }

  void send_answer(const Question& question, const std::string& body, Exchange& exchange) {
    exchange.begin_chunks(json_lines);
    const bool has_room = ++working_ <= max_requests_at_once;
    const std::string line =
        line_of(has_room ? work_on(question, body, exchange)
                         : failure("too many requests are under way. Try again."));
    --working_;
    if (exchange.send_chunk(line)) exchange.end_chunks();
  }

  /// The page cancels a request by closing its connection, which the next line of progress finds.
  Json work_on(const Question& question, const std::string& body, Exchange& exchange) const {
    const auto deadline = std::chrono::steady_clock::now() + question.time_limit;
    Json result;
    try {
      watch([&] { result = answer(question, call_, body); },
            [&](const std::vector<ActivityLog::Entry>& entries) {
              const std::string line = line_of(progress_of(entries));
              if (is_stopping_ || !exchange.send_chunk(line)) throw Cancelled();
              if (std::chrono::steady_clock::now() > deadline)
                refuse_size(fmt::format("it takes over {} s", question.time_limit.count()));
            });
    } catch (const std::exception& error) {
      return failure(error.what());
    }
    return result;
  }

  Caller call_;
  std::string start_;
  std::string root_ = "/" + random_token() + "/";
  std::atomic<int> working_ = 0;
  std::atomic<bool> is_stopping_ = false;
  /// Last, so that its threads end before the other members do.
  HttpServer http_;
};

Server::Server(Caller call, const PageJob& job, int port)
    : routes_(std::make_unique<Routes>(std::move(call), job, port)) {}
Server::~Server() = default;

std::string Server::address() const { return routes_->address(); }
void Server::wait() const { routes_->wait(); }

}  // namespace stepcast::web

#include "web/server.h"

#include <fmt/format.h>
#include <httplib.h>

#include <future>
#include <random>

#include "core/lists.h"
#include "results/progress.h"
#include "web/limits.h"
#include "web/page_files.h"

namespace stepcast::web {
namespace {

constexpr const char* loopback = "127.0.0.1";
/// Lines of progress, and then the answer. httplib would spend longer compressing
/// `application/json` than a simulation takes.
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

}  // namespace

class Server::Routes {
 public:
  Routes(Caller call, const PageJob& job, int port)
      : call_(std::move(call)), start_(line_of(start_of_page(call_, job))) {
    configure();
    http_.set_pre_routing_handler([this](const auto& request, auto& response) {
      using Outcome = httplib::Server::HandlerResponse;
      return refuses(request, response) ? Outcome::Handled : Outcome::Unhandled;
    });
    http_.Get(root_ + "([a-z_.]*)", [this](const auto& request, auto& response) {
      send_file(request.matches[1], response);
    });
    http_.Post(root_ + "api/([a-z]+)",
               [this](const auto& request, auto& response) { send_answer(request, response); });
    port_ = port == 0 ? http_.bind_to_any_port(loopback) : port;
    if (port_ < 0 || (port != 0 && !http_.bind_to_port(loopback, port))) {
      throw InputError(fmt::format(
          "cannot listen on port {}. Choose another with --port, or --port 0 for any.", port));
    }
    serving_ = std::async(std::launch::async, [this] { http_.listen_after_bind(); });
  }

  ~Routes() {
    is_stopping_ = true;
    // A server that has not begun to listen ignores `stop`.
    for (bool has_stopped = false;
         serving_.wait_for(std::chrono::milliseconds(5)) != std::future_status::ready;) {
      if (http_.is_running() && !std::exchange(has_stopped, true)) http_.stop();
    }
  }

  [[nodiscard]] std::string address() const {
    return fmt::format("http://{}:{}{}", loopback, port_, root_);
  }
  void wait() const { serving_.wait(); }

 private:
  void configure() {
    // Each idle connection holds a thread, and a browser keeps six.
    http_.new_task_queue = [] { return new httplib::ThreadPool(32 + max_requests_at_once); };
    http_.set_keep_alive_timeout(2);
    http_.set_tcp_nodelay(true);
    // httplib's default, SO_REUSEPORT, would let a second server take half of the requests.
    http_.set_socket_options([](int socket) {
      const int on = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    });
    http_.set_payload_max_length(max_request_bytes);
    http_.set_default_headers(
        {{"Content-Security-Policy",
          "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
          "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
         {"X-Content-Type-Options", "nosniff"},
         {"Referrer-Policy", "same-origin"},
         {"Cache-Control", "no-store"}});
  }

  /// Decides from the headers alone, before any body is read.
  bool refuses(const httplib::Request& request, httplib::Response& response) const {
    const auto refuse = [&](int status, const std::string& cause) {
      response.status = status;
      response.set_header("Connection", "close");
      response.set_content(line_of(failure(cause)), json_lines);
      return true;
    };
    // Another site can point a name of its own at this address.
    const std::string host = request.get_header_value("Host");
    const std::array own_hosts{fmt::format("{}:{}", loopback, port_),
                               fmt::format("localhost:{}", port_)};
    if (!contains(own_hosts, host))
      return refuse(403, "only this machine's own address is answered.");
    if (request.has_header("Origin") && request.get_header_value("Origin") != "http://" + host)
      return refuse(403, "only Stepcast's own page is answered.");
    if (!starts_with_secret(request.path, root_))
      return refuse(
          403, "open the whole address that `stepcast explore` printed. It changes at each start.");
    if (request.has_header("Transfer-Encoding") || request.has_header("Content-Encoding") ||
        (request.method != "GET" && !request.has_header("Content-Length")))
      return refuse(411, "a request must state its length, and must not be compressed.");
    if (std::strtoull(request.get_header_value("Content-Length").c_str(), nullptr, 10) >
        max_request_bytes)
      return refuse(413, "it is too large for this page: the limit of a request is 1 MiB.");
    return false;
  }

  void send_file(const std::string& name, httplib::Response& response) const {
    if (name == "start") return response.set_content(start_, json_lines);
    const std::map<std::string, const char*> types{
        {".html", "text/html"}, {".css", "text/css"}, {".js", "text/javascript"}};
    for (const PageFile& file : page_files()) {
      if (file.name != (name.empty() ? "index.html" : name)) continue;
      const std::string type = types.at(std::filesystem::path(file.name).extension());
      return response.set_content(std::string(file.text), type + "; charset=utf-8");
    }
    response.status = 404;
  }

  void send_answer(const httplib::Request& request, httplib::Response& response) {
    const Question* question = find_question(request.matches[1].str());
    if (question == nullptr) {
      response.status = 404;
      return;
    }
    response.set_chunked_content_provider(
        json_lines, [this, question, body = request.body](std::size_t, httplib::DataSink& sink) {
          const bool has_room = ++working_ <= max_requests_at_once;
          const std::string line =
              line_of(has_room ? work_on(*question, body, sink)
                               : failure("too many requests are under way. Try again."));
          --working_;
          if (!sink.write(line.data(), line.size())) return false;
          sink.done();
          return true;
        });
  }

  /// The page cancels a request by closing its connection, which the next line of progress finds.
  Json work_on(const Question& question, const std::string& body, httplib::DataSink& sink) const {
    const auto deadline = std::chrono::steady_clock::now() + question.time_limit;
    Json result;
    try {
      watch([&] { result = answer(question, call_, body); },
            [&](const std::vector<ActivityLog::Entry>& entries) {
              const std::string line = line_of(progress_of(entries));
              if (is_stopping_ || !sink.write(line.data(), line.size())) throw Cancelled();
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
  int port_ = 0;
  std::atomic<int> working_ = 0;
  std::atomic<bool> is_stopping_ = false;
  httplib::Server http_;
  std::future<void> serving_;
};

Server::Server(Caller call, const PageJob& job, int port)
    : routes_(std::make_unique<Routes>(std::move(call), job, port)) {}
Server::~Server() = default;

std::string Server::address() const { return routes_->address(); }
void Server::wait() const { routes_->wait(); }

}  // namespace stepcast::web

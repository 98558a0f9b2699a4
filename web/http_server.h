#pragma once

// A blocking HTTP/1.1 server on Boost.Beast. Other such libraries bring OpenSSL, whose loading
// would slow the start of every command.

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace stepcast::web {

/// One request, whose header has arrived, and its response.
class Exchange {
 public:
  Exchange() = default;
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  virtual ~Exchange() = default;

  [[nodiscard]] virtual std::string method() const = 0;
  /// Without the query.
  [[nodiscard]] virtual std::string path() const = 0;
  [[nodiscard]] virtual std::optional<std::string> header(const char* name) const = 0;
  /// Absent if the client doesn't send it in time. The caller must have checked its length. If a
  /// body is left unread, the connection closes after the response.
  virtual std::optional<std::string> read_body() = 0;

  virtual void respond(int status, const std::string& type, std::string content) = 0;
  /// A response in chunks. `send_chunk` returns false if the client has gone.
  virtual void begin_chunks(const std::string& type) = 0;
  virtual bool send_chunk(const std::string& content) = 0;
  virtual void end_chunks() = 0;
};

struct HttpOptions {
  /// An IPv4 address.
  std::string address;
  /// 0 picks a free one.
  int port = 0;
  /// Each open connection holds one.
  int threads = 1;
  /// The headers of every response.
  std::vector<std::pair<std::string, std::string>> headers;
};

class HttpServer {
 public:
  using Handler = std::function<void(Exchange&)>;

  /// Throws an InputError if the port can't be had.
  explicit HttpServer(HttpOptions options);
  /// Waits for the requests in progress.
  ~HttpServer();

  [[nodiscard]] int port() const;
  /// Begins to serve, on threads of its own.
  void start(Handler handle);
  /// Blocks for as long as it serves.
  void wait() const;

 private:
  class Listener;
  std::unique_ptr<Listener> listener_;
};

}  // namespace stepcast::web

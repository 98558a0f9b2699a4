#include "web/http_server.h"

#include <fmt/format.h>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http.hpp>
#include <future>
#include <sstream>

#include "core/error.h"

namespace stepcast::web {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace http = beast::http;
using Tcp = asio::ip::tcp;

/// An idle connection holds a thread, so it is soon closed.
constexpr std::chrono::seconds idle_limit{2};
constexpr std::chrono::seconds transfer_limit{5};
/// Browsers send the cookies of every other server on the same host.
constexpr std::uint32_t max_header_bytes = 1 << 16;

/// Only Beast's asynchronous calls can time out, so each connection runs them on an event loop of
/// its own.
class Connection final : public Exchange {
 public:
  Connection(Tcp::socket socket, const HttpOptions& options) : options_(options) {
    stream_.socket().assign(Tcp::v4(), socket.release());
    stream_.socket().set_option(Tcp::no_delay(true));
  }

  /// Returns whether the connection can take another request.
  bool serve_one(const HttpServer::Handler& handle) {
    parser_.emplace();
    parser_->header_limit(max_header_bytes);
    parser_->body_limit(UINT64_MAX);
    stream_.expires_after(idle_limit);
    http::async_read_header(stream_, buffer_, *parser_, Completion{&error_});
    if (finish()) {
      handle(*this);
    } else if (parser_->got_some()) {
      error_ = {};
      respond(400, "text/plain", "");
    }
    return !error_ && keeps_alive();
  }

  /// Closing with input unread would reset the connection, and the client could lose the response.
  void drain() {
    if (error_) return;
    stream_.socket().shutdown(Tcp::socket::shutdown_send);
    stream_.expires_after(idle_limit);
    for (std::array<char, 4096> ignored{}; !error_; finish())
      stream_.async_read_some(asio::buffer(ignored), Completion{&error_});
  }

  [[nodiscard]] std::string method() const override {
    return std::string(parser_->get().method_string());
  }
  [[nodiscard]] std::string path() const override {
    const auto target = parser_->get().target();
    return std::string(target.substr(0, target.find('?')));
  }
  [[nodiscard]] std::optional<std::string> header(const char* name) const override {
    const auto found = parser_->get().find(name);
    if (found == parser_->get().end()) return std::nullopt;
    return std::string(found->value());
  }
  std::optional<std::string> read_body() override {
    stream_.expires_after(transfer_limit);
    http::async_read(stream_, buffer_, *parser_, Completion{&error_});
    if (!finish()) return std::nullopt;
    return std::move(parser_->get().body());
  }

  void respond(int status, const std::string& type, std::string content) override {
    http::response_header<> header = response_header(status, type);
    header.set(http::field::content_length, std::to_string(content.size()));
    write(content.insert(0, to_text(header)));
  }
  void begin_chunks(const std::string& type) override {
    http::response_header<> header = response_header(200, type);
    header.set(http::field::transfer_encoding, "chunked");
    write(to_text(header));
  }
  bool send_chunk(const std::string& content) override {
    return write(beast::buffers_to_string(http::make_chunk(asio::buffer(content))));
  }
  void end_chunks() override { write(beast::buffers_to_string(http::make_chunk_last())); }

 private:
  struct Completion {
    beast::error_code* result;
    void operator()(beast::error_code error, std::size_t /*bytes*/) const { *result = error; }
  };

  /// Runs the pending call to its end. Returns whether it succeeded.
  bool finish() {
    context_.restart();
    context_.run();
    return !error_;
  }
  bool write(const std::string& bytes) {
    if (error_) return false;
    stream_.expires_after(transfer_limit);
    asio::async_write(stream_, asio::buffer(bytes), Completion{&error_});
    return finish();
  }

  [[nodiscard]] bool keeps_alive() const { return parser_->is_done() && parser_->keep_alive(); }
  [[nodiscard]] http::response_header<> response_header(int status, const std::string& type) const {
    http::response_header<> header;
    header.result(static_cast<unsigned>(status));
    for (const auto& [name, value] : options_.headers) header.set(name, value);
    header.set(http::field::content_type, type);
    if (!keeps_alive()) header.set(http::field::connection, "close");
    return header;
  }
  static std::string to_text(const http::response_header<>& header) {
    std::ostringstream text;
    text << header;
    return text.str();
  }

  const HttpOptions& options_;
  asio::io_context context_{1};
  beast::tcp_stream stream_{context_};
  beast::flat_buffer buffer_;
  std::optional<http::request_parser<http::string_body>> parser_;
  beast::error_code error_;
};

}  // namespace

class HttpServer::Listener {
 public:
  explicit Listener(HttpOptions options) : options_(std::move(options)) {
    const Tcp::endpoint wanted(asio::ip::make_address_v4(options_.address),
                               static_cast<std::uint16_t>(options_.port));
    try {
      acceptor_ = Tcp::acceptor(context_, wanted);
    } catch (const boost::system::system_error&) {
      throw InputError(
          fmt::format("cannot listen on port {}. Choose another with --port, or --port 0 for any.",
                      options_.port));
    }
    options_.port = acceptor_.local_endpoint().port();
  }
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener() {
    context_.stop();
    if (accepting_.valid()) accepting_.wait();
  }

  [[nodiscard]] int port() const { return options_.port; }
  void start(Handler handle) {
    handle_ = std::move(handle);
    accept();
    accepting_ = std::async(std::launch::async, [this] { context_.run(); });
  }
  void wait() const { accepting_.wait(); }

 private:
  void accept() {
    acceptor_.async_accept([this](beast::error_code error, Tcp::socket socket) {
      if (error) {  // As when the process has no descriptor left, until a connection closes.
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
      } else {
        asio::post(workers_, [this, own = std::move(socket)]() mutable { serve(std::move(own)); });
      }
      accept();
    });
  }

  void serve(Tcp::socket socket) const {
    try {
      Connection connection(std::move(socket), options_);
      while (!context_.stopped() && connection.serve_one(handle_)) {
      }
      connection.drain();
    } catch (const std::exception&) {
      return;  // The client sees its connection close, and the others go on.
    }
  }

  HttpOptions options_;
  Handler handle_;
  asio::io_context context_;
  Tcp::acceptor acceptor_{context_};
  /// Its destructor joins the threads, which use the members above.
  asio::thread_pool workers_{static_cast<std::size_t>(options_.threads)};
  std::future<void> accepting_;
};

HttpServer::HttpServer(HttpOptions options)
    : listener_(std::make_unique<Listener>(std::move(options))) {}
HttpServer::~HttpServer() = default;

int HttpServer::port() const { return listener_->port(); }
void HttpServer::start(Handler handle) { listener_->start(std::move(handle)); }
void HttpServer::wait() const { listener_->wait(); }

}  // namespace stepcast::web

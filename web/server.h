#pragma once

#include <memory>

#include "web/answers.h"

namespace stepcast::web {

/// Serves the page on loopback, on threads of its own, for as long as it lives.
class Server {
 public:
  /// Port 0 picks a free one. Throws an InputError if the port can't be had.
  Server(Caller call, const PageJob& job, int port);
  ~Server();

  /// Includes the token without which nothing is answered.
  [[nodiscard]] std::string address() const;
  /// Blocks for as long as it serves.
  void wait() const;

 private:
  class Routes;
  std::unique_ptr<Routes> routes_;
};

}  // namespace stepcast::web

#include "core/held_signals.h"

#include <atomic>
#include <csignal>
#include <mutex>

namespace stepcast {
namespace {

// A signal's handler belongs to the whole process, so these do too.
std::atomic<int> waiting = 0;
std::mutex holders_lock;
int holders = 0;

void note(int signal) { waiting = signal; }

using Handler = void (*)(int);

void replace_handlers(Handler from, Handler to) {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGXFSZ}) {
    struct sigaction action{};
    if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != from) continue;
    action.sa_handler = to;
    action.sa_flags = SA_RESTART;
    sigaction(signal, &action, nullptr);
  }
}

}  // namespace

HeldSignals::HeldSignals() {
  const std::scoped_lock lock(holders_lock);
  if (holders++ == 0) replace_handlers(SIG_DFL, note);
}

HeldSignals::~HeldSignals() {
  const std::scoped_lock lock(holders_lock);
  if (--holders > 0) return;
  replace_handlers(note, SIG_DFL);
  if (const int signal = waiting.exchange(0); signal != 0) std::raise(signal);
}

bool HeldSignals::any() { return waiting != 0; }

}  // namespace stepcast

#pragma once

namespace stepcast {

/// While one of these lives, a signal that would end the program (Ctrl-C, `kill`, a hang-up, a
/// limit on file size) is only noted, and the last one to go raises it again. So the work in
/// between can finish or be undone. A signal that the program ignores or handles is left alone.
class HeldSignals {
 public:
  HeldSignals();
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals();

  /// Whether one is waiting, so that long work should stop.
  static bool any();
};

}  // namespace stepcast

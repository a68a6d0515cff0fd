#pragma once

// Runs the command of `rookery lock`, and stops the command unless its deadlines keep being extended.
//
// The process that holds the lock (the owner) cannot stop the command if the owner itself is killed or frozen. So the
// owner forks a supervisor process, which is the command's parent and adopts the command's orphaned descendants. The
// supervisor ends them all when a deadline passes or the owner exits. If the supervisor is killed, the owner ends them.

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/time.hpp"

namespace rookery::cli {

/// When to stop the command. The times are on the BootClock, which keeps running while the machine is suspended, as the
/// session's timeout on the server does.
struct Deadlines {
  Instant terminate_at;  ///< When to send SIGTERM.
  Instant kill_at;       ///< When to send SIGKILL.
};

/// The owner's handle on the supervisor process.
class Supervisor {
 public:
  struct Result {
    /// The exit status as a shell reports it: 126 or 127 if the command could not start, and 128 + N if signal N ended
    /// it.
    int status = 0;
    bool was_stopped = false;  ///< Whether the supervisor stopped the command because a deadline passed.
  };

  /// Forks the supervisor, so the process must not have started any other thread yet. Throws Failure.
  explicit Supervisor(std::vector<std::string> command);
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  ~Supervisor();

  /// Starts the command with the extra environment `variables`, each of the form NAME=VALUE. From now on, signals such
  /// as SIGTERM and SIGINT are forwarded to the command instead of ending this process.
  void start(Deadlines deadlines, const std::vector<std::string>& variables) const;
  void renew(Deadlines deadlines) const;

  /// Waits until the command and all its descendants have ended, and returns nullopt on a timeout. Throws Failure if
  /// the supervisor was killed.
  std::optional<Result> wait(Millis timeout) const;

 private:
  pid_t process_ = 0;
  int socket_ = -1;
};

}  // namespace rookery::cli

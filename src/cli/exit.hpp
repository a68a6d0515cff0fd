#pragma once

// The exit statuses that scripts can rely on, and the error messages for failed requests.

#include <array>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "base/check.hpp"
#include "rookery/outcome.hpp"

namespace rookery::cli {

namespace exit_status {
inline constexpr int ok = 0;
inline constexpr int failure = 1;  ///< Any failure that has no status of its own.
inline constexpr int usage = 2;
inline constexpr int not_found = 3;
inline constexpr int not_allowed = 4;
inline constexpr int conflict = 5;     ///< The node exists, has children, or is at another version.
inline constexpr int unreachable = 6;  ///< No server answered, and the request had no effect.
inline constexpr int outcome_unknown = 7;
inline constexpr int unsupported = 8;
inline constexpr int compacted = 9;
inline constexpr int degraded = 10;  ///< The ensemble is degraded, or a member has not answered.

/// The description of each status in the manual, indexed by status.
inline constexpr std::array<std::string_view, degraded + 1> meanings = {
    "Done",
    "A failure that has no status of its own",
    "The command line is wrong",
    "There is no such node, quota or session",
    "The login is refused, or is not allowed to do that",
    "The node exists, has children, or is at another version",
    "No server answered",
    "A write was sent and not answered: it may or may not have been made",
    "That server does not have the feature",
    "Changes are missing: the history does not hold them, or a watch on ZooKeeper had a gap",
    "The ensemble is degraded, or a member has not answered",
};
}  // namespace exit_status

/// A Failure that ends the command with a specific exit status.
class CommandError : public Failure {
 public:
  CommandError(int status, const std::string& message) : Failure(message), status_(status) {}
  /// Describes a failed request. The message starts with `subject`, which is usually the node's path.
  CommandError(Error error, std::string_view subject);

  int status() const { return status_; }

 private:
  int status_;
};

/// Returns the reply of a successful request, and throws CommandError for a failed one.
template <class Reply>
Reply reply_of(Outcome<Reply> outcome, std::string_view subject) {
  if (!outcome) throw CommandError(outcome.error, subject);
  return std::move(outcome.payload);
}

/// Runs `body`, flushes its output, and returns its exit status. If `body` throws, prints the error on stderr and
/// returns the error's status.
int run_and_report(const std::function<int()>& body);

}  // namespace rookery::cli

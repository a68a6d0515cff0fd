#pragma once

// Helpers shared by the commands that read and write nodes.

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cli/connect.hpp"
#include "cli/exit.hpp"

namespace rookery::cli {

/// The arguments that every such command has.
struct NodeArguments {
  Access access;
  std::string path;
  bool json = false;

  Option path_option(std::string help = "The node") { return node({"PATH", "", &path, std::move(help)}); }
  /// Returns `own` followed by --json and the options that fill in `access`.
  std::vector<Option> options(std::vector<Option> own);
};

/// Returns `typed` without a trailing slash. Throws CommandError if the result is not a valid path.
std::string node_path(std::string typed);

/// Validates a path for a command that overwrites or deletes. A trailing slash is an error here, because "/app/$name"
/// with an empty variable must not change /app.
void check_exact_path(const std::string& typed);

/// Connects and syncs, so that the client's reads see every write that any member has already acknowledged.
Client connect_in_sync(const Access& access);

/// Returns a function for Command::run. The function owns `arguments`, normalises their path with `node_path`, and
/// calls `body`.
template <class Arguments>
std::function<int()> on_node(std::shared_ptr<Arguments> arguments, int (*body)(const Arguments&)) {
  return [arguments = std::move(arguments), body] {
    arguments->path = node_path(arguments->path);
    return body(*arguments);
  };
}

/// Like `on_node`, but validates the path with `check_exact_path`.
template <class Arguments>
std::function<int()> on_exact_node(std::shared_ptr<Arguments> arguments, int (*body)(const Arguments&)) {
  return [arguments = std::move(arguments), body] {
    check_exact_path(arguments->path);
    return body(*arguments);
  };
}

/// Creates the missing ancestors of `path`. It tries the deepest one first, because trying to create an ancestor that
/// already exists could fail with NoAuth. Throws CommandError.
void create_parents(const Client& client, std::string_view path, const std::optional<Acl>& acl);

[[noreturn]] void fail_usage(const std::string& message);

/// Parses a decimal number, or a hexadecimal one after 0x. Throws a CommandError that names `option`.
std::int64_t parse_integer(std::string_view option, std::string_view text, std::int64_t least);

/// Parses an ACL such as "world:anyone:r,digest:ann:HASH:cdrwa". Throws CommandError.
Acl parse_acl(std::string_view text);
std::string text_of(const AclEntry& entry);
Option acl_option(std::optional<std::string>& acl);

/// Formats a time as ISO 8601, in UTC.
std::string time_text(std::int64_t unix_ms);
void print_stat(const Stat& stat);

/// Collects the errors of a command that continues after an error, such as one that walks a tree.
class ErrorTally {
 public:
  /// Counts an error, and prints it if it is among the first 20.
  void note(Error error, std::string_view path);
  /// The exit status of the first error, or 0 if there was none.
  int status() const { return status_; }
  std::size_t count() const { return count_; }

 private:
  int status_ = exit_status::ok;
  std::size_t count_ = 0;
};

}  // namespace rookery::cli

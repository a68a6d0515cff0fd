#pragma once

// What the commands for nodes have in common.

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cli/connect.hpp"
#include "cli/exit.hpp"

namespace rookery::cli {

/// The arguments that each of them has.
struct NodeArguments {
  Access access;
  std::string path;
  bool json = false;

  Option path_option(std::string help = "The node") { return node({"PATH", "", &path, std::move(help)}); }
  /// `own`, and then --json and the options that fill `access`.
  std::vector<Option> options(std::vector<Option> own);
};

/// `typed` without a slash at its end. Throws Stop unless that is a path.
std::string node_path(std::string typed);

/// For a command that destroys what was there. It refuses a slash at the end too, as in "/app/$name" with no name.
void check_exact_path(const std::string& typed);

/// A client whose reads see every write that was acknowledged before, at whichever member.
Client connect_in_sync(const Access& access);

/// Owns `arguments`, and runs `body` on them with the path checked.
template <class Arguments>
std::function<int()> on_node(std::shared_ptr<Arguments> arguments, int (*body)(const Arguments&)) {
  return [arguments = std::move(arguments), body] {
    arguments->path = node_path(arguments->path);
    return body(*arguments);
  };
}

/// The same, with `check_exact_path`.
template <class Arguments>
std::function<int()> on_exact_node(std::shared_ptr<Arguments> arguments, int (*body)(const Arguments&)) {
  return [arguments = std::move(arguments), body] {
    check_exact_path(arguments->path);
    return body(*arguments);
  };
}

/// From below, since the login may have no right to make those that are there. Throws Stop.
void create_parents(const Client& client, std::string_view path, const std::optional<Acl>& acl);

[[noreturn]] void refuse_usage(const std::string& message);

/// Decimal, or hexadecimal after 0x. Throws Stop, which names `option`.
std::int64_t parse_whole(std::string_view option, std::string_view text, std::int64_t least);

/// Such as "world:anyone:r,digest:ann:HASH:cdrwa". Throws Stop.
Acl parse_acl(std::string_view text);
std::string text_of(const AclEntry& entry);
Option acl_option(std::optional<std::string>& acl);

/// In UTC.
std::string time_text(std::int64_t unix_ms);
void print_stat(const Stat& stat);

/// The errors of a command that goes on past them, as over a tree.
class Mishaps {
 public:
  /// Prints the first few.
  void note(Error error, std::string_view path);
  /// That of the first, or 0.
  int status() const { return status_; }
  std::size_t count() const { return count_; }

 private:
  int status_ = exit_status::ok;
  std::size_t count_ = 0;
};

}  // namespace rookery::cli

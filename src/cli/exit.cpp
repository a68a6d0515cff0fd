#include "cli/exit.hpp"

#include <fmt/core.h>

#include "cli/output.hpp"

namespace rookery::cli {
namespace {

struct Meaning {
  int status;
  std::string_view words;
};

Meaning meaning_of(Error error) {
  using namespace exit_status;
  switch (error) {
    case Error::no_node:
      return {not_found, "no such node"};
    case Error::unknown_session:
      return {not_found, "no such session"};
    case Error::no_auth:
      return {not_allowed, "this login is not allowed to do that"};
    case Error::auth_failed:
    case Error::session_closed_require_auth:
      return {not_allowed, "the server wants another login"};
    case Error::node_exists:
      return {conflict, "the node exists"};
    case Error::not_empty:
      return {conflict, "the node has children"};
    case Error::bad_version:
      return {conflict, "the node is at another version"};
    case Error::connection_loss:
    case Error::operation_timeout:
    case Error::session_expired:
    case Error::closed:
      return {unreachable, "the server did not answer"};
    case Error::outcome_unknown:
      return {outcome_unknown, "no answer came, so the change may or may not have been made"};
    case Error::unsupported:
      return {unsupported, "that server is ZooKeeper or an older Rookery, and cannot do this"};
    case Error::unimplemented:
      return {unsupported, "that server does not have this feature, or has it turned off"};
    case Error::compacted:
      return {compacted, "the server's history does not hold the changes after that zxid"};
    case Error::no_children_for_ephemerals:
      return {failure, "an ephemeral node cannot have children"};
    case Error::invalid_acl:
      return {failure, "the server does not accept this ACL"};
    case Error::quota_exceeded:
      return {failure, "a quota is used up"};
    case Error::tree_full:
      return {failure, "the tree has no room for this within maxTreeBytes"};
    case Error::watches_full:
      return {failure, "the server's watches have reached maxWatchBytes"};
    case Error::connection_watches_full:
      return {failure, "this connection's watches have reached maxConnectionWatchBytes"};
    case Error::reply_refused:
      return {failure, "the reply would be larger than maxReplyBytes"};
    case Error::acl_too_large:
      return {failure, "the ACL is larger than 1 MiB"};
    case Error::sequence_exhausted:
      return {failure, "the parent has no sequence numbers left"};
    case Error::request_too_large:
      return {failure, "the request is larger than jute.maxbuffer"};
    default:
      return {failure, "the request failed"};
  }
}

}  // namespace

CommandError::CommandError(Error error, std::string_view subject)
    : CommandError(meaning_of(error).status,
                   fmt::format("{}: {} ({})", subject, meaning_of(error).words, name_of(error))) {}

int run_and_report(const std::function<int()>& body) {
  try {
    const int status = body();
    flush_output();
    return status;
  } catch (const std::exception& failure) {
    print_error(failure.what());
    const auto* stop = dynamic_cast<const CommandError*>(&failure);
    return stop == nullptr ? exit_status::failure : stop->status();
  }
}

}  // namespace rookery::cli

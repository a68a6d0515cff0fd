#pragma once

#include <cstdint>
#include <string_view>

namespace rookery {

/// The errors with which a request can fail. The values are the codes on the wire.
enum class Error : std::int32_t {
  ok = 0,
  system_error = -1,
  runtime_inconsistency = -2,  ///< In a failed multi: this part came after the one that failed.
  data_inconsistency = -3,
  connection_loss = -4,
  marshalling_error = -5,
  unimplemented = -6,
  operation_timeout = -7,
  bad_arguments = -8,
  unknown_session = -12,
  new_config_no_quorum = -13,
  reconfig_in_progress = -14,
  api_error = -100,
  no_node = -101,
  no_auth = -102,
  bad_version = -103,
  no_children_for_ephemerals = -108,
  node_exists = -110,
  not_empty = -111,
  session_expired = -112,
  invalid_callback = -113,
  invalid_acl = -114,
  auth_failed = -115,
  session_moved = -118,
  not_read_only = -119,
  ephemeral_on_local_session = -120,
  no_watcher = -121,
  request_timeout = -122,
  reconfig_disabled = -123,
  session_closed_require_auth = -124,
  quota_exceeded = -125,
  throttled = -127,

  compacted = -0x5200,  ///< The server's history no longer has every change after the stream's position.

  // A Rookery server has reached one of its limits, and the request had no effect. Each comment names the limit. Stock
  // clients get APIError or InvalidACL instead of these codes.
  tree_full = -0x5210,                ///< maxTreeBytes
  watches_full = -0x5211,             ///< maxWatchBytes
  connection_watches_full = -0x5212,  ///< maxConnectionWatchBytes
  reply_refused = -0x5213,            ///< maxReplyBytes
  acl_too_large = -0x5214,            ///< The ACL exceeds 1 MiB after its `auth` entries are expanded.

  // The client library reports the following errors itself. No server sends them.
  /// A write was sent but not answered. It may have taken effect, or may still do so.
  outcome_unknown = -0x5300,
  unsupported = -0x5301,        ///< The connected server lacks the feature.
  cancelled = -0x5302,          ///< The caller cancelled. A write that ends with this was never sent.
  closed = -0x5303,             ///< The client was closed.
  queue_full = -0x5304,         ///< Too many requests are pending; this one was not sent.
  request_too_large = -0x5305,  ///< The request exceeds `max_request_bytes`, and was not sent.
  reply_too_large = -0x5306,    ///< The reply was over the client's limit, and was skipped.
  events_dropped = -0x5307,     ///< Stands in for events lost from a full watch queue. Read the nodes again.

  // The recipes report the following errors.
  sequence_exhausted = -0x5400,  ///< A directory has no sequence numbers left. A Rookery server reports this too.
  bad_data = -0x5401,            ///< A node's data is not what the recipe stores there.
};

/// Returns ZooKeeper's name for the error, such as "NoNode".
std::string_view name_of(Error error);

}  // namespace rookery

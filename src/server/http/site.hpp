#pragma once

#include <functional>
#include <string>
#include <vector>

#include "server/admin/member_view.hpp"

namespace rookery::http {

/// The state that all HTTP connections of a server share.
struct Site {
  const config::Config& config;
  std::function<Instant()> now;
  std::function<admin::MemberView()> view;
  std::vector<std::string> host_names;  ///< The names allowed in a Host header. IP addresses are always allowed.
  member::Member* member = nullptr;     ///< Null while the member is gone and its HTTP connections are being dropped.
  std::size_t paused_requests = 0;      ///< The requests that are inside `Client::pause_if_due`.
};

/// The client's end of an HTTP connection.
struct Peer {
  member::Endpoint endpoint;
  bool is_on_loopback = false;
  bool is_encrypted = false;
  std::string certified_subject;  ///< The subject of the client's certificate, if that counts as a login.
};

}  // namespace rookery::http

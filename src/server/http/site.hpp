#pragma once

#include <functional>
#include <string>
#include <vector>

#include "server/admin/subject.hpp"

namespace rookery::http {

/// What all HTTP connections share.
struct Site {
  const config::Config& config;
  std::function<Instant()> now;
  std::function<admin::Subject()> subject;
  std::vector<std::string> host_names;  ///< Those that a request may ask for, beside addresses.
  member::Member* member = nullptr;     ///< Null while the connections are dropped because it is gone.
};

/// The other end of a connection.
struct Peer {
  member::Endpoint endpoint;
  bool is_on_loopback = false;
  bool is_encrypted = false;
  std::string certified_subject;
};

}  // namespace rookery::http

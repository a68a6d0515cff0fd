#pragma once

#include <memory>
#include <string>

#include "net/poller.hpp"
#include "security/tls_stream.hpp"
#include "server/clients/admission.hpp"

namespace rookery::server {

/// An admitted connection. It passes from the thread that has accepted it, through a handshake thread if it uses TLS,
/// to its transport.
struct ClientSocket {
  ClientSocket(net::Accepted accepted, Admission::Permit given) : tcp(std::move(accepted)), permit(std::move(given)) {}

  net::PolledSocket tcp;
  std::unique_ptr<security::TlsStream> tls;  ///< Null without TLS. It writes to `tcp`.
  std::string certified_subject;             ///< The subject of the client's certificate, if it has shown one.
  /// Declared last, so that the connection is no longer counted by the time the client sees it close.
  Admission::Permit permit;
};

}  // namespace rookery::server

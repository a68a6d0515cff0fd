#pragma once

// Helpers for calling the Cyrus SASL library, shared by the client and the server.

#include <sasl/sasl.h>

#include <memory>
#include <mutex>
#include <string>

#include "base/sasl_exchange.hpp"

namespace rookery::security::cyrus {

inline constexpr const char* digest_mechanism = "DIGEST-MD5";
inline constexpr const char* kerberos_mechanism = "GSSAPI";
/// ZooKeeper always uses this service name and host name for DIGEST-MD5, whatever the server's real name is.
inline constexpr const char* digest_service = "zookeeper";
inline constexpr const char* digest_host = "zk-sasl-md5";

/// Hold this lock around every call into the library, because its mechanisms share state between connections.
[[nodiscard]] std::unique_lock<std::recursive_mutex> lock();

struct Dispose {
  void operator()(sasl_conn_t* connection) const;
};
using Connection = std::unique_ptr<sasl_conn_t, Dispose>;

/// Makes an entry for the library's table of callbacks, which stores functions of every type as `int (*)()`.
template <class Function>
sasl_callback_t callback(unsigned long id, Function* function) {
  return {id, reinterpret_cast<int (*)()>(reinterpret_cast<void (*)()>(function)), nullptr};
}
inline constexpr sasl_callback_t end_of_callbacks{SASL_CB_LIST_END, nullptr, nullptr};
/// A logging callback that drops every message. Without it, the library writes to syslog.
sasl_callback_t discard_log();

/// Takes ownership of a new connection and turns off SASL's security layer (encryption and signing), which ZooKeeper's
/// protocol cannot carry.
Connection adopt(sasl_conn_t* connection);

/// Converts the result of one of the library's start or step functions.
SaslExchange::Step step_of(int outcome, sasl_conn_t* connection, const char* token, unsigned size);

}  // namespace rookery::security::cyrus

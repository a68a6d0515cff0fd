#pragma once

// What both ends need to call Cyrus SASL.

#include <sasl/sasl.h>

#include <memory>
#include <mutex>
#include <string>

#include "base/sasl_exchange.hpp"

namespace rookery::security::cyrus {

inline constexpr const char* digest_mechanism = "DIGEST-MD5";
inline constexpr const char* kerberos_mechanism = "GSSAPI";
/// ZooKeeper fixes both for DIGEST-MD5, whatever the server is called.
inline constexpr const char* digest_service = "zookeeper";
inline constexpr const char* digest_host = "zk-sasl-md5";

/// Held around every call, since the library's mechanisms share state between connections.
[[nodiscard]] std::unique_lock<std::recursive_mutex> lock();

struct Dispose {
  void operator()(sasl_conn_t* connection) const;
};
using Connection = std::unique_ptr<sasl_conn_t, Dispose>;

/// The library's table holds functions of all types as one.
template <class Function>
sasl_callback_t callback(unsigned long id, Function* function) {
  return {id, reinterpret_cast<int (*)()>(reinterpret_cast<void (*)()>(function)), nullptr};
}
inline constexpr sasl_callback_t end_of_callbacks{SASL_CB_LIST_END, nullptr, nullptr};
/// Keeps the library from writing to syslog.
sasl_callback_t silence();

/// Owns a new connection, and has it agree to no security layer, which ZooKeeper's protocol cannot carry.
Connection adopt(sasl_conn_t* connection);

SaslExchange::Step step_of(int outcome, sasl_conn_t* connection, const char* token, unsigned size);

}  // namespace rookery::security::cyrus

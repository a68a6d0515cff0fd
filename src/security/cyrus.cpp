#include "security/cyrus.hpp"

#include "base/check.hpp"

namespace rookery::security::cyrus {
namespace {

int drop_message(void* /*context*/, int /*level*/, const char* /*message*/) { return SASL_OK; }

}  // namespace

std::unique_lock<std::recursive_mutex> lock() {
  static std::recursive_mutex mutex;
  return std::unique_lock(mutex);
}

void Dispose::operator()(sasl_conn_t* connection) const {
  const auto held = lock();
  sasl_dispose(&connection);
}

sasl_callback_t discard_log() { return callback(SASL_CB_LOG, drop_message); }

Connection adopt(sasl_conn_t* connection) {
  const sasl_security_properties_t no_layer{};
  ROOKERY_CHECK(connection != nullptr && sasl_setprop(connection, SASL_SEC_PROPS, &no_layer) == SASL_OK);
  return Connection(connection);
}

SaslExchange::Step step_of(int outcome, sasl_conn_t* connection, const char* token, unsigned size) {
  using Status = SaslExchange::Step::Status;
  if (outcome != SASL_OK && outcome != SASL_CONTINUE) return {.problem = sasl_errdetail(connection)};
  return {outcome == SASL_OK ? Status::done : Status::more, token == nullptr ? "" : std::string(token, size)};
}

}  // namespace rookery::security::cyrus

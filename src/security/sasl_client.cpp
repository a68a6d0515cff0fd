#include <array>

#include "security/cyrus.hpp"
#include "security/sasl.hpp"

namespace rookery::security {
namespace {

class Exchange final : public SaslExchange {
 public:
  struct Login {
    const char* mechanism;
    std::string service;
    std::string host;
    std::string user;
    std::string password;
  };

  explicit Exchange(Login login) : login_(std::move(login)) {}

  Step step(std::string_view token) override {
    const auto held = cyrus::lock();
    const bool is_first = !connection_;
    if (is_first && !open()) return {.problem = "Cyrus SASL does not start"};
    const std::string terminated(token);
    const char* reply = nullptr;
    unsigned size = 0;
    for (sasl_interact_t* questions = nullptr;; answer(questions)) {
      const int outcome =
          is_first ? sasl_client_start(connection_.get(), login_.mechanism, &questions, &reply, &size, nullptr)
                   : sasl_client_step(connection_.get(), terminated.c_str(), static_cast<unsigned>(token.size()),
                                      &questions, &reply, &size);
      if (outcome != SASL_INTERACT) return cyrus::step_of(outcome, connection_.get(), reply, size);
    }
  }

 private:
  bool open() {
    static const bool is_ready = sasl_client_init(nullptr) == SASL_OK;
    sasl_conn_t* connection = nullptr;
    if (!is_ready || sasl_client_new(login_.service.c_str(), login_.host.c_str(), nullptr, nullptr, questions_allowed(),
                                     SASL_SUCCESS_DATA, &connection) != SASL_OK) {
      return false;
    }
    connection_ = cyrus::adopt(connection);
    return true;
  }

  /// For a callback that is listed without a function, the library returns SASL_INTERACT to ask the caller for the
  /// value.
  static const sasl_callback_t* questions_allowed() {
    static const std::array callbacks{cyrus::discard_log(), sasl_callback_t{SASL_CB_USER},
                                      sasl_callback_t{SASL_CB_AUTHNAME}, sasl_callback_t{SASL_CB_PASS},
                                      cyrus::end_of_callbacks};
    return callbacks.data();
  }

  void answer(sasl_interact_t* question) const {
    for (; question->id != SASL_CB_LIST_END; ++question) {
      std::string_view text = "";  // NOLINT(readability-redundant-string-init): the library takes null for no answer
      if (question->id == SASL_CB_AUTHNAME) text = login_.user;
      if (question->id == SASL_CB_PASS) text = login_.password;
      question->result = text.data();
      question->len = static_cast<unsigned>(text.size());
    }
  }

  Login login_;
  cyrus::Connection connection_;
};

}  // namespace

std::unique_ptr<SaslExchange> start_login(const SaslOptions& options, const std::string& host) {
  if (options.mechanism == SaslOptions::Mechanism::kerberos)
    return std::make_unique<Exchange>(Exchange::Login{cyrus::kerberos_mechanism, options.service, host});
  return std::make_unique<Exchange>(Exchange::Login{cyrus::digest_mechanism, cyrus::digest_service, cyrus::digest_host,
                                                    options.user, options.password});
}

}  // namespace rookery::security

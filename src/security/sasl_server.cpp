#include <fmt/core.h>
#include <sasl/sasl.h>
#include <sasl/saslplug.h>

#include <array>

#include "base/check.hpp"
#include "security/cyrus.hpp"
#include "security/keytab.hpp"
#include "security/sasl.hpp"

namespace rookery::security {
namespace {

/// The largest token that the server accepts. Even Kerberos tickets from Active Directory are smaller.
constexpr std::size_t max_token_bytes = 64 << 10;
constexpr const char* plugin_name = "rookery";

/// The settings of the SaslServer that is running a step on this thread. The library has one password plugin for the
/// whole process, so the plugin cannot hold the settings itself.
thread_local const SaslSettings* current_settings = nullptr;

int look_up_password(void* /*context*/, sasl_server_params_t* parameters, unsigned flags, const char* user,
                     unsigned size) {
  if ((flags & SASL_AUXPROP_AUTHZID) != 0 || current_settings->kerberos) return SASL_OK;
  const auto found = current_settings->passwords.find(std::string_view(user, size));
  if (found == current_settings->passwords.end()) return SASL_NOUSER;
  const std::string& password = found->second;
  return parameters->utils->prop_set(parameters->propctx, SASL_AUX_PASSWORD, password.c_str(),
                                     static_cast<int>(password.size()));
}

int make_plugin(const sasl_utils_t* /*utils*/, int /*most_version*/, int* version, sasl_auxprop_plug_t** made,
                const char* /*name*/) {
  static std::string name = plugin_name;
  static sasl_auxprop_plug_t plugin{.auxprop_lookup = look_up_password, .name = name.data()};
  *version = SASL_AUXPROP_PLUG_VERSION;
  *made = &plugin;
  return SASL_OK;
}

int get_option(void* /*context*/, const char* /*plugin*/, const char* option, const char** value, unsigned* size) {
  if (std::string_view(option) != "auxprop_plugin") return SASL_FAIL;
  *value = plugin_name;
  if (size != nullptr) *size = static_cast<unsigned>(std::string_view(plugin_name).size());
  return SASL_OK;
}

/// A client may ask to act as another user (SASL's authorization id), and the Java client puts its own principal there.
/// This callback accepts any such request, because Rookery uses only the name that the client authenticated as.
int ignore_wanted_name(sasl_conn_t* /*connection*/, void* /*context*/, const char* /*wanted*/, unsigned /*size*/,
                       const char* /*proved*/, unsigned /*size*/, const char* /*realm*/, unsigned /*size*/,
                       propctx* /*properties*/) {
  return SASL_OK;
}

cyrus::Connection open_connection() {
  static const std::array callbacks{cyrus::discard_log(), cyrus::callback(SASL_CB_GETOPT, get_option),
                                    cyrus::callback(SASL_CB_PROXY_POLICY, ignore_wanted_name), cyrus::end_of_callbacks};
  const auto held = cyrus::lock();
  static const bool is_ready = sasl_server_init(callbacks.data(), nullptr) == SASL_OK &&
                               sasl_auxprop_add_plugin(plugin_name, make_plugin) == SASL_OK;
  if (!is_ready) throw Failure("Cyrus SASL does not start");
  sasl_conn_t* connection = nullptr;
  // Without SASL_SUCCESS_DATA the server would wait for one more token than ZooKeeper's clients send.
  sasl_server_new(cyrus::digest_service, cyrus::digest_host, nullptr, nullptr, nullptr, callbacks.data(),
                  SASL_SUCCESS_DATA, &connection);
  return cyrus::adopt(connection);
}

bool is_installed(std::string_view mechanism) {
  const auto held = cyrus::lock();
  const cyrus::Connection connection = open_connection();
  const char* list = nullptr;
  return sasl_listmech(connection.get(), nullptr, " ", " ", " ", &list, nullptr, nullptr) == SASL_OK &&
         std::string_view(list).find(fmt::format(" {} ", mechanism)) != std::string_view::npos;
}

}  // namespace

class SaslServer::Exchange final : public SaslExchange {
 public:
  explicit Exchange(const SaslServer& server) : settings_(server.settings_), keytab_(server.keytab_.get()) {}

  Step step(std::string_view token) override {
    if (token.size() > max_token_bytes) return {.problem = "its token is longer than 64 KiB"};
    const auto held = cyrus::lock();
    current_settings = &settings_;
    const std::string terminated(token);
    const auto size = static_cast<unsigned>(token.size());
    const char* reply = nullptr;
    unsigned reply_size = 0;
    int outcome = SASL_FAIL;
    if (connection_) {
      outcome = sasl_server_step(connection_.get(), terminated.c_str(), size, &reply, &reply_size);
    } else {
      connection_ = open_connection();
      if (keytab_ != nullptr) sasl_setprop(connection_.get(), SASL_GSS_CREDS, keytab_->credentials());
      const char* mechanism = keytab_ != nullptr ? cyrus::kerberos_mechanism : cyrus::digest_mechanism;
      outcome = sasl_server_start(connection_.get(), mechanism, token.empty() ? nullptr : terminated.c_str(), size,
                                  &reply, &reply_size);
    }
    Step result = cyrus::step_of(outcome, connection_.get(), reply, reply_size);
    if (result.status == Step::Status::done) result.name = proved_name();
    return result;
  }

 private:
  std::string proved_name() const {
    const void* found = nullptr;
    ROOKERY_CHECK(sasl_getprop(connection_.get(), SASL_AUTHUSER, &found) == SASL_OK);
    std::string name = static_cast<const char*>(found);
    // The library strips the default realm, so a name that still has a realm is from another realm. Such a name is kept
    // whole, because a shortened one could be mistaken for a user of our realm.
    if (keytab_ == nullptr || name.find('@') != std::string::npos) return name;
    if (settings_.removes_host) name = name.substr(0, name.find('/'));
    return settings_.removes_realm ? name : fmt::format("{}@{}", name, keytab_->default_realm());
  }

  const SaslSettings& settings_;
  const Keytab* keytab_;
  cyrus::Connection connection_;
};

SaslServer::SaslServer(SaslSettings settings) : settings_(std::move(settings)) {
  if (settings_.kerberos) keytab_ = std::make_unique<Keytab>(*settings_.kerberos);
  const char* mechanism = keytab_ ? cyrus::kerberos_mechanism : cyrus::digest_mechanism;
  if (!is_installed(mechanism)) {
    throw Failure(fmt::format("Cyrus SASL has no {}: install the package libsasl2-modules{}", mechanism,
                              keytab_ ? "-gssapi-mit" : ""));
  }
}

SaslServer::~SaslServer() = default;

std::unique_ptr<SaslExchange> SaslServer::start() const { return std::make_unique<Exchange>(*this); }

}  // namespace rookery::security

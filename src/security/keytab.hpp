#pragma once

#include <string>

#include "security/settings.hpp"

struct gss_cred_id_struct;

namespace rookery::security {

/// A server's Kerberos keys. The Kerberos library reads the keytab at each login, so new keys need no restart.
class Keytab {
 public:
  /// Throws Failure if the file has no key for the principal.
  explicit Keytab(const KerberosSettings& settings);
  Keytab(const Keytab&) = delete;
  Keytab& operator=(const Keytab&) = delete;
  ~Keytab();

  gss_cred_id_struct* credentials() const { return credentials_; }
  /// The default realm in krb5.conf, or an empty string if there is none.
  const std::string& default_realm() const { return default_realm_; }

 private:
  gss_cred_id_struct* credentials_ = nullptr;
  std::string default_realm_;
};

}  // namespace rookery::security

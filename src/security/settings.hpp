#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

namespace rookery::security {

/// A PEM or PKCS12 file that holds certificates, and possibly a private key.
struct KeyStore {
  std::filesystem::path location;
  std::string password;
  std::filesystem::path password_file;  ///< passwordPath. If it is set, `password` is ignored.
};

enum class ClientAuth { need, want, none };

struct TlsSettings {
  KeyStore key_store;
  KeyStore trust_store;
  bool verifies_servers = true;  ///< hostnameVerification
  bool verifies_clients = true;  ///< clientHostnameVerification. It has an effect only if `verifies_servers` is set.
  ClientAuth client_auth = ClientAuth::need;  ///< clientAuth. It applies only to the client port.
  bool allows_tls12 = true;                   ///< enabledProtocols. It applies only to the client port.
};

struct KerberosSettings {
  std::filesystem::path keytab;
  std::string principal;  ///< "*" stands for any principal in the keytab.
};

/// The server's settings for SASL logins. As in ZooKeeper, the server offers one mechanism: Kerberos if it has a
/// keytab, and DIGEST-MD5 otherwise.
struct SaslSettings {
  std::map<std::string, std::string, std::less<>> passwords;
  std::optional<KerberosSettings> kerberos;
  bool removes_host = false;   ///< kerberos.removeHostFromPrincipal
  bool removes_realm = false;  ///< kerberos.removeRealmFromPrincipal

  bool is_on() const { return kerberos || !passwords.empty(); }
};

}  // namespace rookery::security

#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

namespace rookery::security {

/// A file of certificates, perhaps with a private key, in PEM or PKCS12.
struct KeyStore {
  std::filesystem::path location;
  std::string password;
  std::filesystem::path password_file;  ///< passwordPath; it wins over the password.
};

enum class ClientAuth { need, want, none };

struct TlsSettings {
  KeyStore key_store;
  KeyStore trust_store;
  bool verifies_servers = true;               ///< hostnameVerification
  bool verifies_clients = true;               ///< clientHostnameVerification; only together with the former.
  ClientAuth client_auth = ClientAuth::need;  ///< clientAuth; only on the client port.
  bool allows_tls12 = true;                   ///< enabledProtocols; only on the client port.
};

struct KerberosSettings {
  std::filesystem::path keytab;
  std::string principal;  ///< "*" is any in the keytab.
};

/// Whom a server lets in by SASL. As in ZooKeeper, it offers one mechanism: Kerberos if it can, or else DIGEST-MD5.
struct SaslSettings {
  std::map<std::string, std::string, std::less<>> passwords;
  std::optional<KerberosSettings> kerberos;
  bool removes_host = false;   ///< kerberos.removeHostFromPrincipal
  bool removes_realm = false;  ///< kerberos.removeRealmFromPrincipal

  bool is_on() const { return kerberos || !passwords.empty(); }
};

}  // namespace rookery::security

#pragma once

#include <openssl/pkcs12.h>
#include <openssl/ssl.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "security/settings.hpp"

namespace rookery::security {

/// The private keys and certificates in a key store or a trust store. On an error, every function throws a Failure that
/// names the setting.
class Credentials {
 public:
  /// Reads the store's file. `setting` is the prefix of the store's keys in zoo.cfg, such as "ssl.keyStore".
  Credentials(const KeyStore& store, std::string setting);

  /// Makes `context` present the certificate of the store's first private key, with its chain.
  void present_in(SSL_CTX* context) const;
  /// Makes `context` trust the certificates that ZooKeeper would trust in the same file.
  void trust_in(SSL_CTX* context) const;

 private:
  template <class T>
  using Owned = std::unique_ptr<T, void (*)(T*)>;

  struct Certificate {
    Owned<X509> x509;
    bool is_marked_trusted = false;  ///< True for what keytool lists as a trustedCertEntry.
  };

  void read_pem();
  void read_pkcs12();
  void read_bags(const STACK_OF(PKCS12_SAFEBAG) * bags, const char* password);
  void add_key(const PKCS8_PRIV_KEY_INFO* encoded);

  std::vector<X509*> chain() const;
  bool has_key_of(const X509* certificate) const;

  Owned<BIO> open() const;
  [[noreturn]] void reject(std::string_view reason) const;
  [[noreturn]] void reject_password() const;
  void require(long outcome) const;

  std::string setting_;
  std::string file_;
  std::string password_;
  std::string bytes_;
  bool is_pem_ = false;
  std::vector<Owned<EVP_PKEY>> keys_;
  std::vector<Certificate> certificates_;
};

}  // namespace rookery::security

#include "security/credentials.hpp"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <algorithm>

#include "base/check.hpp"
#include "base/file.hpp"
#include "base/log.hpp"
#include "security/tls_context.hpp"

namespace rookery::security {
namespace {

/// Java marks each trusted entry of a PKCS12 file with this attribute. OpenSSL 3.0 has no name for it.
constexpr const char* java_trust_oid = "2.16.840.1.113894.746875.1.1";

bool is_marked_trusted(const PKCS12_SAFEBAG* bag) {
  const std::unique_ptr<ASN1_OBJECT, decltype(&ASN1_OBJECT_free)> mark(OBJ_txt2obj(java_trust_oid, 1),
                                                                       ASN1_OBJECT_free);
  ROOKERY_CHECK(mark != nullptr);
  return X509at_get_attr_by_OBJ(PKCS12_SAFEBAG_get0_attrs(bag), mark.get(), -1) >= 0;
}

bool is_for_key(const X509* certificate, const EVP_PKEY* key) {
  const bool matches = X509_check_private_key(certificate, key) == 1;
  ERR_clear_error();
  return matches;
}

void free_safes(STACK_OF(PKCS7) * safes) { sk_PKCS7_pop_free(safes, PKCS7_free); }
void free_bags(STACK_OF(PKCS12_SAFEBAG) * bags) { sk_PKCS12_SAFEBAG_pop_free(bags, PKCS12_SAFEBAG_free); }

}  // namespace

Credentials::Credentials(const KeyStore& store, std::string setting)
    : setting_(std::move(setting)),
      file_(store.location.string()),
      password_(store.password_file.empty() ? store.password : read_secret(store.password_file)) {
  if (file_.empty()) throw Failure(fmt::format("{}.location is not set: name a PEM or PKCS12 file", setting_));
  bytes_ = read_small_file(file_);
  // The format is detected from the contents, as Java does, because keytool writes PKCS12 even to a file named *.jks.
  if (bytes_.starts_with("\xfe\xed\xfe\xed")) {
    reject(
        fmt::format("it is in Java's JKS format; convert it with `keytool -importkeystore -srckeystore {0} "
                    "-destkeystore {0}.p12 -deststoretype PKCS12`",
                    file_));
  }
  is_pem_ = bytes_.find("-----BEGIN ") != std::string::npos;
  is_pem_ ? read_pem() : read_pkcs12();
  if (certificates_.empty()) reject("it holds no certificate");
}

void Credentials::present_in(SSL_CTX* context) const {
  if (keys_.empty()) reject(fmt::format("it holds no private key, or {}.password does not open it", setting_));
  const std::vector<X509*> shown = chain();
  require(SSL_CTX_use_certificate(context, shown.front()));
  for (std::size_t at = 1; at < shown.size(); ++at) require(SSL_CTX_add1_chain_cert(context, shown[at]));
  if (SSL_CTX_use_PrivateKey(context, keys_.front().get()) != 1 || SSL_CTX_check_private_key(context) != 1)
    reject("its private key is not that of its first certificate");
}

void Credentials::trust_in(SSL_CTX* context) const {
  // In a PKCS12 file that has a private key, the certificates without Java's trust attribute are that key's chain.
  // Trusting them would let in everyone who has a certificate from the same authority. In a PEM file, ZooKeeper trusts
  // every certificate.
  const bool trusts_all = is_pem_ || keys_.empty();
  X509_STORE* trusted = SSL_CTX_get_cert_store(context);
  for (const auto& [x509, is_marked] : certificates_) {
    if (trusts_all || is_marked || has_key_of(x509.get())) require(X509_STORE_add_cert(trusted, x509.get()));
  }
  X509_STORE_set_flags(trusted, X509_V_FLAG_PARTIAL_CHAIN);  // As in Java, a trusted certificate need not be a root.

  const bool has_chain = certificates_.size() > keys_.size();
  if (!trusts_all && has_chain && std::ranges::none_of(certificates_, &Certificate::is_marked_trusted)) {
    log::warning(
        "{0}.location={1} has no trusted entry, so only its key's own certificate is trusted. To trust an authority, "
        "run `keytool -importcert -alias ca -file CA.pem -keystore {1}`, or name CA.pem itself as the trust store",
        setting_, file_);
  }
}

/// Returns the certificates to present, starting with our own. A PEM file lists exactly this chain, in order. A PKCS12
/// file has no order and may also hold unrelated trusted certificates, so its chain is found by following the issuers.
std::vector<X509*> Credentials::chain() const {
  std::vector<X509*> all;
  all.reserve(certificates_.size());
  for (const Certificate& certificate : certificates_) all.push_back(certificate.x509.get());
  if (is_pem_) return all;

  const auto own = std::ranges::find_if(all, [this](const X509* one) { return is_for_key(one, keys_.front().get()); });
  if (own == all.end()) reject("it holds no certificate for its private key");
  std::vector<X509*> found{*own};
  for (std::size_t next = 0; next < found.size(); ++next) {
    for (X509* candidate : all) {
      const auto is_same = [&](const X509* known) { return X509_cmp(known, candidate) == 0; };
      if (X509_check_issued(candidate, found[next]) == X509_V_OK && std::ranges::none_of(found, is_same))
        found.push_back(candidate);
    }
  }
  return found;
}

bool Credentials::has_key_of(const X509* certificate) const {
  return std::ranges::any_of(keys_, [&](const auto& key) { return is_for_key(certificate, key.get()); });
}

void Credentials::read_pem() {
  const Owned<BIO> input = open();
  while (X509* certificate = PEM_read_bio_X509(input.get(), nullptr, nullptr, password_.data()))
    certificates_.push_back({{certificate, X509_free}});
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) reject(take_openssl_error());
  if (EVP_PKEY* key = PEM_read_bio_PrivateKey(open().get(), nullptr, nullptr, password_.data()))
    keys_.emplace_back(key, EVP_PKEY_free);
  ERR_clear_error();
}

/// PKCS12_parse would be shorter, but it drops the attribute that marks an entry as trusted, and returns only one key.
void Credentials::read_pkcs12() {
  const Owned<PKCS12> archive(d2i_PKCS12_bio(open().get(), nullptr), PKCS12_free);
  if (!archive) reject("it is neither PEM nor PKCS12");
  const auto opens_with = [&](const char* password) {
    return PKCS12_mac_present(archive.get()) == 0 || PKCS12_verify_mac(archive.get(), password, -1) == 1;
  };
  // PKCS12 derives different keys from a null password and from an empty one, and tools write both kinds of file.
  const char* password = password_.empty() && opens_with(nullptr) ? nullptr : password_.c_str();
  if (!opens_with(password)) reject_password();

  const Owned<STACK_OF(PKCS7)> safes(PKCS12_unpack_authsafes(archive.get()), free_safes);
  if (!safes) reject(take_openssl_error());
  for (int at = 0; at < sk_PKCS7_num(safes.get()); ++at) {
    PKCS7* safe = sk_PKCS7_value(safes.get(), at);
    if (!PKCS7_type_is_data(safe) && !PKCS7_type_is_encrypted(safe)) continue;
    const Owned<STACK_OF(PKCS12_SAFEBAG)> bags(
        PKCS7_type_is_data(safe) ? PKCS12_unpack_p7data(safe) : PKCS12_unpack_p7encdata(safe, password, -1), free_bags);
    if (!bags) reject_password();
    read_bags(bags.get(), password);
  }
}

void Credentials::read_bags(const STACK_OF(PKCS12_SAFEBAG) * bags, const char* password) {
  for (int at = 0; at < sk_PKCS12_SAFEBAG_num(bags); ++at) {
    const PKCS12_SAFEBAG* bag = sk_PKCS12_SAFEBAG_value(bags, at);
    const int kind = PKCS12_SAFEBAG_get_nid(bag);
    if (kind == NID_keyBag) {
      add_key(PKCS12_SAFEBAG_get0_p8inf(bag));
    } else if (kind == NID_pkcs8ShroudedKeyBag) {
      const Owned<PKCS8_PRIV_KEY_INFO> decrypted(PKCS12_decrypt_skey(bag, password, -1), PKCS8_PRIV_KEY_INFO_free);
      if (!decrypted) reject_password();
      add_key(decrypted.get());
    } else if (kind == NID_certBag && PKCS12_SAFEBAG_get_bag_nid(bag) == NID_x509Certificate) {
      Owned<X509> certificate(PKCS12_SAFEBAG_get1_cert(bag), X509_free);
      if (!certificate) reject(take_openssl_error());
      certificates_.push_back({std::move(certificate), is_marked_trusted(bag)});
    } else if (kind == NID_safeContentsBag) {
      read_bags(PKCS12_SAFEBAG_get0_safes(bag), password);
    }
  }
}

void Credentials::add_key(const PKCS8_PRIV_KEY_INFO* encoded) {
  Owned<EVP_PKEY> key(EVP_PKCS82PKEY(encoded), EVP_PKEY_free);
  if (!key) reject(take_openssl_error());
  keys_.push_back(std::move(key));
}

Credentials::Owned<BIO> Credentials::open() const {
  return {BIO_new_mem_buf(bytes_.data(), static_cast<int>(bytes_.size())), BIO_free_all};
}

void Credentials::reject(std::string_view reason) const {
  ERR_clear_error();
  throw Failure(fmt::format("{}.location={}: {}", setting_, file_, reason));
}

void Credentials::reject_password() const {
  const std::string cause = ERR_peek_error() == 0 ? "" : fmt::format(" ({})", take_openssl_error());
  reject(fmt::format("it does not open{}; check {}.password", cause, setting_));
}

void Credentials::require(long outcome) const {
  if (outcome != 1) reject(take_openssl_error());
}

}  // namespace rookery::security

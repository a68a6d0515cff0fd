#include "security/subject.hpp"

#include <fmt/core.h>
#include <openssl/x509.h>

#include <algorithm>
#include <array>

namespace rookery::security {
namespace {

/// Returns the keyword that Java prints for this type of attribute, or an empty string if Java has none. Java prints
/// other attributes as a numeric OID and a hexadecimal value.
std::string_view keyword_of(const ASN1_OBJECT* type) {
  constexpr std::array by_short_name{NID_commonName,       NID_countryName,
                                     NID_localityName,     NID_stateOrProvinceName,
                                     NID_organizationName, NID_organizationalUnitName,
                                     NID_domainComponent,  NID_userId};
  const int id = OBJ_obj2nid(type);
  if (id == NID_streetAddress) return "STREET";
  return std::ranges::count(by_short_name, id) > 0 ? OBJ_nid2sn(id) : "";
}

/// Copies bytes that OpenSSL allocated, and frees them.
std::string take(unsigned char* bytes, int size) {
  std::string copy(bytes, bytes + std::max(size, 0));
  OPENSSL_free(bytes);
  return copy;
}

std::string escaped(std::string_view value) {
  constexpr std::string_view special = R"(,=+<>#;"\)";
  const std::size_t first = value.find_first_not_of(" \r");
  const std::size_t last = value.find_last_not_of(" \r");
  std::string text;
  for (std::size_t at = 0; at < value.size(); ++at) {
    if (value[at] == '\0') {
      text += "\\00";
      continue;
    }
    if (at < first || at > last || special.find(value[at]) != std::string_view::npos) text += '\\';
    text += value[at];
  }
  return text;
}

std::string text_of(const X509_NAME_ENTRY* attribute) {
  const ASN1_OBJECT* type = X509_NAME_ENTRY_get_object(attribute);
  const ASN1_STRING* value = X509_NAME_ENTRY_get_data(attribute);
  const std::string_view keyword = keyword_of(type);
  unsigned char* bytes = nullptr;
  if (const int size = keyword.empty() ? -1 : ASN1_STRING_to_UTF8(&bytes, value); size >= 0)
    return fmt::format("{}={}", keyword, escaped(take(bytes, size)));

  std::string number(std::max(OBJ_obj2txt(nullptr, 0, type, 1), 0), '\0');
  OBJ_obj2txt(number.data(), static_cast<int>(number.size()) + 1, type, 1);
  std::string text = fmt::format("{}=#", keyword.empty() ? number : keyword);
  const int size = i2d_ASN1_PRINTABLE(value, &bytes);
  for (const char byte : take(bytes, size)) text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return text;
}

}  // namespace

std::string subject_of(const X509* certificate) {
  const X509_NAME* name = X509_get_subject_name(certificate);
  // Java prints the relative distinguished names (RDNs) from last to first, but keeps the order of the attributes
  // within each RDN.
  std::string subject;
  std::string part;
  for (int at = X509_NAME_entry_count(name) - 1; at >= 0; --at) {
    const X509_NAME_ENTRY* attribute = X509_NAME_get_entry(name, at);
    part.insert(0, text_of(attribute) + (part.empty() ? "" : "+"));
    if (at > 0 && X509_NAME_ENTRY_set(X509_NAME_get_entry(name, at - 1)) == X509_NAME_ENTRY_set(attribute)) continue;
    subject += part + (at > 0 ? "," : "");
    part.clear();
  }
  return subject;
}

}  // namespace rookery::security

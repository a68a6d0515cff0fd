#include "security/keytab.hpp"

#include <fmt/core.h>
#include <gssapi/gssapi_ext.h>
#include <gssapi/gssapi_krb5.h>

#include "base/check.hpp"

namespace rookery::security {
namespace {

std::string text_of(OM_uint32 kerberos_error) {
  OM_uint32 ignored = 0;
  OM_uint32 position = 0;
  gss_buffer_desc text{};
  gss_display_status(&ignored, kerberos_error, GSS_C_MECH_CODE, GSS_C_NO_OID, &position, &text);
  std::string copy(static_cast<const char*>(text.value), text.length);
  gss_release_buffer(&ignored, &text);
  return copy;
}

std::string read_default_realm() {
  krb5_context context = nullptr;
  if (krb5_init_context(&context) != 0) throw Failure("cannot read krb5.conf, or the file that KRB5_CONFIG names");
  char* realm = nullptr;
  std::string copy = krb5_get_default_realm(context, &realm) == 0 ? realm : "";
  krb5_free_default_realm(context, realm);
  krb5_free_context(context);
  return copy;
}

}  // namespace

Keytab::Keytab(const KerberosSettings& settings) : default_realm_(read_default_realm()) {
  OM_uint32 error = 0;
  OM_uint32 outcome = GSS_S_COMPLETE;
  gss_name_t name = GSS_C_NO_NAME;
  std::string principal = settings.principal;
  if (principal != "*") {
    gss_buffer_desc text{principal.size(), principal.data()};
    outcome = gss_import_name(&error, &text, GSS_KRB5_NT_PRINCIPAL_NAME, &name);
  }
  const std::string file = "FILE:" + settings.keytab.string();
  gss_key_value_element_desc place{"keytab", file.c_str()};
  const gss_key_value_set_desc store{1, &place};
  if (outcome == GSS_S_COMPLETE) {
    outcome = gss_acquire_cred_from(&error, name, GSS_C_INDEFINITE, gss_mech_set_krb5, GSS_C_ACCEPT, &store,
                                    &credentials_, nullptr, nullptr);
  }
  OM_uint32 ignored = 0;
  gss_release_name(&ignored, &name);
  if (outcome != GSS_S_COMPLETE)
    throw Failure(fmt::format("cannot serve as {} from {}: {}", principal, settings.keytab.string(), text_of(error)));
}

Keytab::~Keytab() {
  OM_uint32 ignored = 0;
  gss_release_cred(&ignored, &credentials_);
}

}  // namespace rookery::security

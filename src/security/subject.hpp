#pragma once

#include <string>

struct x509_st;

namespace rookery::security {

/// Formats a certificate's subject as Java's X500Principal does. ZooKeeper's x509 ACLs name a client in this form.
std::string subject_of(const x509_st* certificate);

}  // namespace rookery::security

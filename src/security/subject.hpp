#pragma once

#include <string>

struct x509_st;

namespace rookery::security {

/// A certificate's subject as Java's X500Principal spells it, which is how ZooKeeper's x509 ACLs name a client.
std::string subject_of(const x509_st* certificate);

}  // namespace rookery::security

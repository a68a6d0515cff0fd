#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include <memory>
#include <string>

#include "member/watch/address_use.hpp"
#include "rookery/types.hpp"

namespace rookery::member {

/// What each client address holds on this member. It must outlive all the records that it has handed out.
class Addresses {
 public:
  /// The record lasts for as long as a connection, a session or a shared value refers to it.
  std::shared_ptr<watch::AddressUse> find_or_add(const std::string& address) {
    std::weak_ptr<watch::AddressUse>& known = by_address_[address];
    if (std::shared_ptr<watch::AddressUse> use = known.lock()) return use;
    const auto forget = [this, address](watch::AddressUse* unused) {
      by_address_.erase(address);
      delete unused;
    };
    std::shared_ptr<watch::AddressUse> use(new watch::AddressUse, forget);
    known = use;
    return use;
  }

  /// A session counts against the first address from which this member has seen it, until the session ends.
  void on_session_attached(SessionId session, const std::shared_ptr<watch::AddressUse>& address) {
    const bool is_new = by_session_.try_emplace(session, address).second;
    if (is_new) ++address->sessions;
  }
  void on_session_ended(SessionId session) {
    if (const auto owner = by_session_.extract(session)) --owner.mapped()->sessions;
  }

 private:
  absl::flat_hash_map<std::string, std::weak_ptr<watch::AddressUse>> by_address_;
  absl::btree_map<SessionId, std::shared_ptr<watch::AddressUse>> by_session_;
};

}  // namespace rookery::member

#pragma once

#include <map>
#include <string>
#include <string_view>

#include "simulation/oracle.hpp"
#include "support/wire_client.hpp"

namespace rookery::test {

/// What one client has seen so far: its latest zxid, and its watches. Each `check_` method compares one more reply or
/// event with the oracle and with that past, and then adds it to the past.
class ClientView {
 public:
  /// `who` names the client in violations.
  ClientView(const Oracle& oracle, std::string who, Zxid last_zxid = {})
      : oracle_(oracle), who_(std::move(who)), last_zxid_(last_zxid) {}

  Zxid last_zxid() const { return last_zxid_; }

  /// Adds a one-shot data watch, which the first change after `since` must fire.
  void add_watch(std::string_view path, Zxid since) { watches_[std::string(path)] = since; }
  void clear_watches() { watches_.clear(); }

  /// The zxid must be committed (P2), must not go backwards (P5), and must not overtake a watch's event (P4).
  void check_reply(Zxid zxid);
  /// A reply to getData must show the node as it was at the reply's zxid (P5).
  void check_read(const std::string& path, bool sets_watch, const Message& reply);
  /// The client must have a watch on the path, and the node must have changed since the watch was set (P4).
  void check_event(const std::string& path);

 private:
  const Oracle& oracle_;
  std::string who_;
  Zxid last_zxid_;
  std::map<std::string, Zxid> watches_;  ///< By path, the `since` of each watch.
};

}  // namespace rookery::test

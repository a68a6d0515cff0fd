#include "offline/records.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "member/state/checkpoint.hpp"
#include "member/state/state.pb.h"

namespace rookery::offline {
namespace {

namespace pb = state::pb;

void write_counters(const ZooKeeperState& zookeeper, const VisitRecord& visit) {
  pb::StateRecord record;
  record.set_last_zxid(to_int(zookeeper.last_zxid));
  record.set_last_node_id(zookeeper.tree->last_id());
  // The top byte of a session's id is the member's id, and the rest is a serial number. New sessions count on from the
  // highest serial number of any member.
  for (const auto& [id, timeout] : zookeeper.session_timeouts)
    record.set_last_session_serial(std::max(record.last_session_serial(), id << 8 >> 8));
  visit(Table::state, 0, record.SerializeAsString());
}

void write_acls(const state::Tree& tree, const VisitRecord& visit) {
  absl::btree_map<std::uint64_t, const state::SharedAcl*> used;
  tree.for_each([&](const state::Node& node) { used.try_emplace(node.acl->id, node.acl); });
  for (const auto& [id, acl] : used) {
    pb::AclRecord record;
    record.set_encoded(acl->encoded);
    visit(Table::acls, id, record.SerializeAsString());
  }
}

void write_sessions(const ZooKeeperState& zookeeper, const VisitRecord& visit) {
  for (const auto& [id, timeout] : zookeeper.session_timeouts) {
    pb::SessionRecord record;
    record.set_password(password_of(static_cast<SessionId>(id)));
    record.set_timeout_ms(timeout);
    record.set_attach(1);
    visit(Table::sessions, id, record.SerializeAsString());
  }
}

void write_nodes(const state::Tree& tree, const VisitRecord& visit, const Progress& progress) {
  std::vector<std::pair<std::uint64_t, const state::Node*>> by_id;
  by_id.reserve(tree.node_count());
  tree.for_each([&](const state::Node& node) { by_id.emplace_back(node.id, &node); });
  std::ranges::sort(by_id);

  pb::NodeRecord record;
  std::string value;
  for (std::size_t done = 0; done < by_id.size(); ++done) {
    const auto [id, node] = by_id[done];
    state::fill_record(record, *node);
    record.SerializeToString(&value);
    visit(Table::nodes, id, value);
    progress("Converting the nodes", done, by_id.size());
  }
}

}  // namespace

std::string password_of(SessionId session) {
  // The password is the first 16 bytes from a java.util.Random whose seed is the id XOR a constant.
  constexpr std::uint64_t multiplier = 0x5deece66d;
  std::uint64_t seed = static_cast<std::uint64_t>(session) ^ 0xb3415c00 ^ multiplier;
  std::string password;
  while (password.size() < wire::password_bytes) {
    seed = seed * multiplier + 11;
    for (int shift = 16; shift < 48; shift += 8) password += static_cast<char>(seed >> shift);
  }
  return password;
}

void write_records(const ZooKeeperState& zookeeper, const VisitRecord& visit, const Progress& progress) {
  write_counters(zookeeper, visit);
  write_acls(*zookeeper.tree, visit);
  write_sessions(zookeeper, visit);
  write_nodes(*zookeeper.tree, visit, progress);
}

}  // namespace rookery::offline

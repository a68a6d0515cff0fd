#include "support/zookeeper_model.hpp"

#include "offline/compression.hpp"
#include "rookery/path.hpp"

namespace rookery::test {
namespace {

using namespace std::string_literals;
using wire::encode;

Acl acl_of(std::int32_t permissions) { return {{permissions, {"world", "anyone"}}}; }

std::int64_t time_of(Zxid zxid) { return 1'700'000'000'000 + to_int(zxid); }

}  // namespace

ZooKeeperModel::ZooKeeperModel(std::uint64_t seed) : random_(seed) {
  for (const char* path : {"/", "/zookeeper", "/zookeeper/quota", "/zookeeper/config"}) nodes[path] = {};
}

void ZooKeeperModel::run(std::size_t transactions) {
  for (; transactions > 0; --transactions) {
    const std::int64_t session = 0x0100'18bc'fe56'0000 + static_cast<std::int64_t>(random_() % 3);
    const Operation operation = transact(session);
    const std::string trailer = random_() % 2 == 0 ? encode(2, digest()) : "";
    payloads.push_back(encode(session, 1, zxid(), time_of(zxid()), operation.type) + operation.body + trailer);
  }
}

std::uint64_t ZooKeeperModel::digest() const {
  std::uint64_t sum = 0;
  for (const auto& [path, node] : nodes) {
    if (path.starts_with("/zookeeper/")) continue;
    const auto& [czxid, mzxid, ctime, mtime, version, created, aversion, owner, pzxid] = node.stat;
    sum += offline::crc_sum((path == "/" ? "" : path) + node.data +
                            encode(czxid, mzxid, pzxid, ctime, mtime, version, created, aversion, owner));
  }
  return sum;
}

ZooKeeperModel::Operation ZooKeeperModel::transact(std::int64_t session) {
  if (sessions.insert(session).second) return {-10, encode(30'000)};
  const std::uint64_t choice = random_() % 20;
  if (choice == 0) {
    std::vector<std::string> owned;
    for (const auto& [path, node] : nodes) {
      if (node.stat.owner == session) owned.push_back(path);
    }
    for (const std::string& path : owned) remove(path);
    sessions.erase(session);
    return {-11, encode(owned)};
  }
  if (choice == 1) {
    const Operation undone{1, encode("/never"s, ""s, open_acl(), false, 99)};
    return {14, encode(std::vector{undone, {-1, encode(Error::no_node)}})};
  }
  if (choice < 5) return {14, encode(std::vector{change_node(session), change_node(session)})};
  return change_node(session);
}

ZooKeeperModel::Operation ZooKeeperModel::change_node(std::int64_t session) {
  std::string path = "/";
  do {
    path = child_path(path, random_() % 2 == 0 ? "a" : "b");
    if (!nodes.contains(path)) return create(path, session);
  } while (path.size() < 6 && offline::kind_of(nodes[path].stat.owner) != state::NodeKind::ephemeral &&
           random_() % 2 == 0);

  Node& node = nodes[path];
  if (random_() % 8 != 0) {
    while (!children_of(path).empty()) path = children_of(path).front();
    remove(path);
    return {2, encode(path)};
  }
  if (random_() % 2 == 0) {
    node.permissions = static_cast<std::int32_t>(1 + random_() % 31);
    return {7, encode(path, acl_of(node.permissions), ++node.stat.aversion)};
  }
  node.data = std::to_string(random_());
  node.stat.mzxid = zxid();
  node.stat.mtime = time_of(zxid());
  return {5, encode(path, node.data, ++node.stat.version)};
}

ZooKeeperModel::Operation ZooKeeperModel::create(const std::string& path, std::int64_t session) {
  offline::StoredStat& parent = nodes[std::string(parent_of(path))].stat;
  parent.pzxid = zxid();
  ++parent.created;
  Node& node = nodes[path] = {std::to_string(random_() % 1'000),
                              static_cast<std::int32_t>(1 + random_() % 31),
                              {zxid(), zxid(), time_of(zxid()), time_of(zxid()), 0, 0, 0, 0, zxid()}};
  const std::string start = encode(path, node.data, acl_of(node.permissions));
  switch (random_() % 5) {
    case 0:
      node.stat.owner = offline::container_owner;
      return {19, start + encode(parent.created)};
    case 1:
      node.stat.owner = offline::ttl_owner | 5'000;
      return {21, start + encode(parent.created, std::int64_t{5'000})};
    case 2:
      node.stat.owner = session;
      return {15, start + encode(true, parent.created)};
    default:
      return {1, start + encode(false, parent.created)};
  }
}

void ZooKeeperModel::remove(const std::string& path) {
  nodes[std::string(parent_of(path))].stat.pzxid = zxid();
  nodes.erase(path);
}

std::vector<std::string> ZooKeeperModel::children_of(const std::string& path) const {
  std::vector<std::string> children;
  for (const auto& [other, node] : nodes) {
    if (is_in_scope(other, path, Scope::children)) children.push_back(other);
  }
  return children;
}

std::string ZooKeeperModel::snapshot_body(std::size_t fuzz) {
  std::string body = "ZKSN" + encode(2, std::int64_t{-1}, static_cast<std::int32_t>(sessions.size()));
  for (const std::int64_t session : sessions) body += encode(session, 30'000);
  std::set<std::int32_t> used;
  for (const auto& [path, node] : nodes) used.insert(node.permissions);
  body += encode(static_cast<std::int32_t>(used.size()));
  for (const std::int32_t permissions : used) body += encode(std::int64_t{permissions}, acl_of(permissions));

  for (std::vector<std::string> due{"/"}; !due.empty();) {
    const std::string path = std::move(due.back());
    due.pop_back();
    run(random_() % (fuzz + 1));
    if (!nodes.contains(path)) continue;
    const Node& node = nodes[path];
    body += encode(path == "/" ? ""s : path, node.data, std::int64_t{node.permissions}, node.stat);
    for (std::string& child : children_of(path)) due.push_back(std::move(child));
  }
  return body + encode("/"s);
}

std::string sealed(const std::string& snapshot_body) {
  return snapshot_body + encode(std::uint64_t{offline::adler_sum(snapshot_body)}, "/"s);
}

std::string log_file(const std::vector<std::string>& payloads) {
  std::string file = "ZKLG" + encode(2, std::int64_t{0});
  for (const std::string& payload : payloads) file += encode(std::uint64_t{offline::adler_sum(payload)}, payload, 'B');
  return file + std::string(100, '\0');
}

}  // namespace rookery::test

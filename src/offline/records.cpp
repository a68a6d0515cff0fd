#include "offline/records.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "member/state/quota.hpp"
#include "member/state/state.pb.h"
#include "rookery/path.hpp"

namespace rookery::offline {
namespace {

namespace pb = state::pb;
using state::NodeKind;

/// For each node, it and all below it; nothing for one that is erased.
std::vector<state::Growth> totals_of(const Image& image) {
  std::vector<state::Growth> totals(image.size());
  for (Image::Index index = image.size(); index-- > 0;) {
    const Image::Node& node = image[index];
    if (node.is_erased) continue;
    totals[index].nodes += 1;
    totals[index].data_bytes += static_cast<std::int64_t>(node.data.size());
    if (index == 0) continue;
    totals[node.parent].nodes += totals[index].nodes;
    totals[node.parent].data_bytes += totals[index].data_bytes;
  }
  return totals;
}

void refuse_inconsistency(const Image& image) {
  const auto refuse = [&](Image::Index index, std::string_view fault) {
    throw Failure(fmt::format("ZooKeeper's data is inconsistent: {} {}", image.path_of(index), fault));
  };
  for (const std::string_view own : {state::quota_root_path, state::config_path}) {
    for (Image::Index index = image.find(own); index != Image::none; index = image[index].parent) {
      if (image[index].stat.owner != 0) refuse(index, "is not persistent");
    }
  }
  for (Image::Index index = 0; index < image.size(); ++index) {
    const Image::Node& node = image[index];
    if (node.is_erased) continue;
    if (node.acl == 0) refuse(index, "has an ACL that neither the snapshot nor the log holds");
    if (index > 0 && kind_of(image[node.parent].stat.owner) == NodeKind::ephemeral)
      refuse(index, "is below an ephemeral node");
  }
}

void recount_quotas(Image& image) {
  const std::vector<state::Growth> totals = totals_of(image);
  const Image::Index quota_root = image.find(state::quota_root_path);
  // The nodes under /zookeeper/quota mirror those that they count.
  absl::flat_hash_map<Image::Index, Image::Index> mirrored{{quota_root, 0}};
  for (Image::Index index = quota_root + 1; index < image.size(); ++index) {
    Image::Node& node = image[index];
    const auto parent = mirrored.find(node.parent);
    if (node.is_erased || parent == mirrored.end()) continue;
    const Image::Index counted = parent->second;
    mirrored[index] = image.child(counted, node.name);
    if (node.name != state::quota_usage_name || node.parent == quota_root) continue;
    node.data.assign(state::usage_text(counted == Image::none ? state::Growth{} : totals[counted]));
  }
}

void fill(pb::NodeRecord& record, const Image::Node& node, bool has_children) {
  const StoredStat& stat = node.stat;
  const NodeKind kind = kind_of(stat.owner);
  record.Clear();
  record.set_parent(node.parent == Image::none ? 0 : node.parent + 1);
  record.set_name(node.name);
  if (const wire::Bytes data = node.data.bytes()) record.mutable_data()->assign(*data);
  record.set_acl(node.acl);
  record.set_kind(static_cast<std::uint32_t>(kind));
  record.set_owner_or_ttl(kind == NodeKind::ephemeral ? stat.owner : stat.owner & ttl_bits);
  record.set_czxid(to_int(stat.czxid));
  record.set_mzxid(to_int(stat.mzxid));
  record.set_ctime(stat.ctime);
  record.set_mtime(stat.mtime);
  record.set_version(stat.version);
  record.set_aversion(stat.aversion);
  if (!has_children && stat.created == 0 && stat.pzxid == stat.czxid) return;
  record.mutable_family()->set_created(static_cast<std::uint32_t>(stat.created));  // It may have turned negative.
  record.mutable_family()->set_pzxid(to_int(stat.pzxid));
}

void write_counters(const Image& image, const VisitRecord& visit) {
  pb::StateRecord record;
  record.set_last_zxid(to_int(image.last_zxid));
  record.set_last_node_id(image.size());
  // New sessions count on from the highest, whichever member's id is in the top byte.
  for (const auto& [id, timeout] : image.session_timeouts)
    record.set_last_session_serial(std::max(record.last_session_serial(), id << 8 >> 8));
  visit(Table::state, 0, record.SerializeAsString());
}

void write_acls(const Image& image, const VisitRecord& visit) {
  std::vector<const std::string*> encoded(image.acls().size() + 1);
  for (const auto& [acl, id] : image.acls()) encoded[id] = &acl;
  std::vector<bool> is_used(encoded.size());
  for (Image::Index index = 0; index < image.size(); ++index) {
    if (!image[index].is_erased) is_used[image[index].acl] = true;
  }
  for (std::uint64_t id = 1; id < encoded.size(); ++id) {
    if (!is_used[id]) continue;
    pb::AclRecord record;
    record.set_encoded(*encoded[id]);
    visit(Table::acls, id, record.SerializeAsString());
  }
}

void write_sessions(const Image& image, const VisitRecord& visit) {
  for (const auto& [id, timeout] : image.session_timeouts) {
    pb::SessionRecord record;
    record.set_password(password_of(static_cast<SessionId>(id)));
    record.set_timeout_ms(timeout);
    record.set_attach(1);
    visit(Table::sessions, id, record.SerializeAsString());
  }
}

}  // namespace

std::string password_of(SessionId session) {
  // The first bytes of a java.util.Random, seeded with the id and a constant.
  constexpr std::uint64_t multiplier = 0x5deece66d;
  std::uint64_t seed = static_cast<std::uint64_t>(session) ^ 0xb3415c00 ^ multiplier;
  std::string password;
  while (password.size() < wire::password_bytes) {
    seed = seed * multiplier + 11;
    for (int shift = 16; shift < 48; shift += 8) password += static_cast<char>(seed >> shift);
  }
  return password;
}

std::size_t settle(Image& image) {
  image.plant();
  // It lists ZooKeeper's servers, which clients would follow. The new ensemble puts its own there.
  image[image.find(state::config_path)].data.assign("");
  for (Image::Index index = 1; index < image.size(); ++index) {
    if (image[image[index].parent].is_erased) image.erase(index);
  }
  refuse_inconsistency(image);

  std::size_t dropped = 0;
  for (Image::Index index = 0; index < image.size(); ++index) {
    const Image::Node& node = image[index];
    if (node.is_erased || kind_of(node.stat.owner) != NodeKind::ephemeral) continue;
    if (image.session_timeouts.contains(node.stat.owner)) continue;
    image.erase(index);
    ++dropped;
  }
  recount_quotas(image);
  return dropped;
}

std::size_t write_records(const Image& image, const VisitRecord& visit, const Progress& progress) {
  write_counters(image, visit);
  write_acls(image, visit);
  write_sessions(image, visit);
  const std::vector<state::Growth> totals = totals_of(image);
  pb::NodeRecord record;
  std::string value;
  for (Image::Index index = 0; index < image.size(); ++index) {
    if (image[index].is_erased) continue;
    fill(record, image[index], totals[index].nodes > 1);
    record.SerializeToString(&value);
    visit(Table::nodes, index + 1, value);
    progress("Converting the nodes", index, image.size());
  }
  return totals.front().nodes;
}

}  // namespace rookery::offline

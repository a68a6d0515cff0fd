#include "watch/block.hpp"

#include <absl/hash/hash.h>

#include <algorithm>

namespace rookery::watch {
namespace {

/// A summary tells paths apart by this many components, which bounds the work for a deep one.
constexpr int summary_depth = 12;
constexpr std::size_t summary_probes = 6;

/// Calls `visit` with each ancestor of `path` but the root, and last with `path`, down to the summary's depth.
template <class Visit>
void for_each_prefix(std::string_view path, Visit&& visit) {
  std::size_t end = 0;
  for (int depth = 0; depth < summary_depth && end < path.size(); ++depth) {
    end = std::min(path.find('/', end + 1), path.size());
    visit(path.substr(0, end));
  }
}

Summary::Key hash(std::string_view prefix) { return Summary::Key{absl::Hash<std::string_view>()(prefix)}; }

std::size_t probe(Summary::Key key, std::size_t number) {
  const auto bits = static_cast<std::size_t>(key);
  return bits + number * (bits >> 32 | 1);
}

}  // namespace

const state::Node* Record::node_in(const state::Tree& tree) const {
  if (type == ChangeType::removed) return nullptr;  // A multi can make its successor, with the same czxid.
  const state::Node* node = tree.find(path);
  return node != nullptr && node->czxid == stat().czxid ? node : nullptr;
}

Block::Block(Buffer stored) : bytes_(std::move(stored)) {
  const std::string_view bytes = bytes_.view();
  ROOKERY_CHECK(bytes.size() >= sizeof(std::uint32_t));
  record_bytes_ = wire::load<std::uint32_t>(bytes.end() - sizeof(std::uint32_t));
  wire::Reader trailer(bytes.substr(record_bytes_));
  trailer(acls_);
  ROOKERY_CHECK(trailer.ok());
  for (const std::string& acl : acls_) acl_bytes_ += acl.size();
}

void Block::append(const state::Change& change, Zxid zxid) {
  const wire::Change encoded{zxid, change.type, change.path, change.stat, change.data};
  wire::write(bytes_, index_of(change.acl), index_of(change.old_acl),
              static_cast<std::int32_t>(wire::encoded_size(encoded)), encoded);
  record_bytes_ = bytes_.size();
}

void Block::seal() {
  wire::write(bytes_, acls_, static_cast<std::uint32_t>(record_bytes_));
  if (bytes_.size() < bytes_.capacity() / 2) bytes_.shrink();
  acl_indexes_ = {};
}

std::int32_t Block::index_of(const state::SharedAcl* acl) {
  if (acl == nullptr || acl->is_public()) return public_acl;
  const auto [entry, is_new] = acl_indexes_.emplace(acl->id, static_cast<std::int32_t>(acls_.size()));
  if (is_new) {
    acls_.push_back(acl->encoded);
    acl_bytes_ += acl->encoded.size();
  }
  return entry->second;
}

Summary::Summary(const Block& block) {
  const auto add = [this](std::string_view prefix) {
    const Key key = hash(prefix);
    for (std::size_t number = 0; number < summary_probes; ++number) bits_.set(probe(key, number) % bits_.size());
  };
  add("/");
  Record record;
  for (std::size_t offset = 0; offset < block.record_bytes();) {
    offset += block.read(offset, record);
    for_each_prefix(record.path, add);
  }
}

Summary::Key Summary::key_of(std::string_view root) {
  std::string_view deepest;
  for_each_prefix(root, [&](std::string_view prefix) { deepest = prefix; });
  return hash(deepest);
}

bool Summary::may_hold(Key key) const {
  for (std::size_t number = 0; number < summary_probes; ++number) {
    if (!bits_.test(probe(key, number) % bits_.size())) return false;
  }
  return true;
}

}  // namespace rookery::watch

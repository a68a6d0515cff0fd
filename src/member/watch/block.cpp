#include "member/watch/block.hpp"

namespace rookery::watch {

const state::Node* Record::node_in(const state::Tree& tree) const {
  // Comparing czxids would not do for a removal: one multi can create a node, remove it and create it again.
  if (type == ChangeType::removed) return nullptr;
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
  page_contents_ = trailer.rest().substr(0, trailer.rest().size() - sizeof(std::uint32_t));
}

std::shared_ptr<Block> Block::make_page(const std::vector<std::string>& acls, std::string_view contents) {
  Buffer stored;
  wire::write(stored, acls, wire::Raw{contents}, std::uint32_t{0});
  stored.shrink();
  return std::make_shared<Block>(std::move(stored));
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

}  // namespace rookery::watch

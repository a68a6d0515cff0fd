#include "member/watch/block.hpp"

namespace rookery::watch {
namespace {

/// The trailer holds the number of ACLs, each ACL with its length, and the size of the records.
std::size_t trailer_bytes(std::size_t acls, std::size_t acl_bytes) {
  return (acls + 2) * sizeof(std::int32_t) + acl_bytes;
}

}  // namespace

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
  const auto acls = trailer.read<wire::List<std::string_view>>();
  ROOKERY_CHECK(trailer.ok());
  for (const std::string_view acl : acls) {
    acls_.emplace_back(std::make_shared<state::SharedAcl>(acl))->prepare();
    acl_bytes_ += acl.size();
  }
  page_contents_ = trailer.rest().substr(0, trailer.rest().size() - sizeof(std::uint32_t));
}

std::shared_ptr<Block> Block::make_page(Acls acls, std::string_view contents) {
  auto page = std::make_shared<Block>(std::size_t{0});
  page->acls_ = std::move(acls);
  for (const auto& acl : page->acls_) page->acl_bytes_ += acl->encoded.size();
  page->write_trailer(contents);
  return page;
}

void Block::append(const state::Change& change, Zxid zxid, bool leaves_gap) {
  const wire::Change encoded{zxid, change.type, change.path, change.stat, change.data};
  const std::int32_t acl = index_of(change.acl);
  const std::int32_t old_acl = index_of(change.old_acl);
  const auto length = static_cast<std::int32_t>(wire::encoded_size(encoded));
  // A record that outgrows the block is the block's last. Room for the trailer is made along with it, so that sealing
  // does not copy a large value a second time.
  const std::size_t size = wire::encoded_size(acl, old_acl, length) + length;
  if (bytes_.size() + size > bytes_.capacity()) bytes_.reserve(size + trailer_bytes(acls_.size(), acl_bytes_));
  if (leaves_gap) {
    const std::size_t data_bytes = change.data.value_or("").size();
    wire::write(bytes_, acl, old_acl, length, zxid, change.type, change.path, change.stat,
                static_cast<std::int32_t>(data_bytes));
    bytes_.extend(data_bytes);
  } else {
    wire::write(bytes_, acl, old_acl, length, encoded);
  }
  record_bytes_ = bytes_.size();
}

void Block::seal() {
  write_trailer({});
  if (bytes_.size() < bytes_.capacity() / 2) bytes_.shrink();
  acl_indexes_ = {};
}

void Block::write_trailer(std::string_view page_contents) {
  bytes_.reserve(trailer_bytes(acls_.size(), acl_bytes_) + page_contents.size());
  wire::write(bytes_, static_cast<std::int32_t>(acls_.size()));
  for (const auto& acl : acls_) wire::write(bytes_, acl->encoded);
  const std::size_t contents_start = bytes_.size();
  wire::write(bytes_, wire::Raw{page_contents}, static_cast<std::uint32_t>(record_bytes_));
  if (!page_contents.empty()) page_contents_ = bytes_.view().substr(contents_start, page_contents.size());
}

std::int32_t Block::index_of(const state::SharedAcl* acl) {
  if (acl == nullptr || acl->is_public()) return public_acl;
  const auto [entry, is_new] = acl_indexes_.emplace(acl, static_cast<std::int32_t>(acls_.size()));
  if (is_new) {
    acls_.push_back(acl->shared_from_this());
    acl_bytes_ += acl->encoded.size();
  }
  return entry->second;
}

}  // namespace rookery::watch

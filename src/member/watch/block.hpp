#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/buffer.hpp"
#include "member/state/change.hpp"
#include "member/state/tree.hpp"
#include "wire/stream.hpp"

namespace rookery::watch {

class Block;

/// The zxids above `after`, up to and including `last`.
struct ZxidRange {
  Zxid after{};
  Zxid last{};

  bool contains(Zxid zxid) const { return zxid > after && zxid <= last; }
  bool is_empty() const { return last <= after; }
};

/// One change in the history. It points into its block.
struct Record {
  Zxid zxid{};
  ChangeType type{};
  std::string_view path;
  std::string_view encoded;  ///< A wire::Change with its data, ready to send.
  const Block* block = nullptr;
  std::int32_t acl = 0;
  std::int32_t old_acl = 0;

  /// `encoded` up to its data.
  std::string_view head() const { return {encoded.data(), path.data() + path.size() + wire::stat_bytes}; }
  Stat stat() const { return wire::Reader({path.data() + path.size(), wire::stat_bytes}).read<Stat>(); }

  /// The node that this change is about, if it still exists.
  const state::Node* node_in(const state::Tree& tree) const;
  /// By the node's ACL at the time and, if it still exists, by its ACL now.
  bool is_readable(const state::Caller& reader, const state::Tree& tree) const;
  /// By the ACL that this change replaced.
  bool was_readable(const state::Caller& reader) const;
};

/// A run of changes, and the ACLs that they were made under.
///
/// Stored, in jute: the records, the list of ACLs, and an int with the size of the records. A record is two indexes
/// into that list, for the ACL and the one it replaced, and a buffer that holds a wire::Change.
///
/// A page of the index of removals is a block without records, whose contents follow the list of ACLs.
class Block {
 public:
  static constexpr std::int32_t public_acl = -1;  ///< As an index: anyone could read the node.

  explicit Block(std::size_t expected_bytes) { bytes_.reserve(expected_bytes); }
  explicit Block(Buffer stored);
  static std::shared_ptr<Block> make_page(const std::vector<std::string>& acls, std::string_view contents);

  void append(const state::Change& change, Zxid zxid);
  /// Nothing may be appended afterwards.
  void seal();

  std::size_t record_bytes() const { return record_bytes_; }
  std::size_t size() const { return record_bytes_ + acl_bytes_; }
  const Buffer& stored() const { return bytes_; }
  const std::vector<std::string>& acls() const { return acls_; }
  std::string_view page_contents() const { return page_contents_; }

  /// Reads the record at `offset`, and returns its size.
  std::size_t read(std::size_t offset, Record& record) const {
    wire::Reader reader(bytes_.view().substr(offset));
    reader(record.acl, record.old_acl, record.encoded);
    wire::Reader(record.encoded)(record.zxid, record.type, record.path);
    record.block = this;
    return wire::encoded_size(record.acl, record.old_acl, record.encoded);
  }

  template <class Visit>
  void for_each(Visit&& visit) const {
    Record record;
    for (std::size_t offset = 0; offset < record_bytes_;) {
      offset += read(offset, record);
      visit(record);
    }
  }

  static bool lets_read(std::span<const std::string> acls, std::int32_t acl, const state::Caller& reader) {
    return acl == public_acl || state::permits(wire::AclList(acls[acl]), reader, permission::read);
  }
  bool lets_read(std::int32_t acl, const state::Caller& reader) const { return lets_read(acls_, acl, reader); }

 private:
  std::int32_t index_of(const state::SharedAcl* acl);

  Buffer bytes_;
  std::size_t record_bytes_ = 0;
  std::vector<std::string> acls_;
  std::size_t acl_bytes_ = 0;
  std::string_view page_contents_;
  absl::flat_hash_map<std::uint64_t, std::int32_t> acl_indexes_;  ///< By id, until sealed.
};

inline bool Record::is_readable(const state::Caller& reader, const state::Tree& tree) const {
  if (!block->lets_read(acl, reader)) return false;
  if (zxid > tree.last_restriction()) return true;
  const state::Node* node = node_in(tree);
  return node == nullptr || node->acl->permits(reader, permission::read);
}

inline bool Record::was_readable(const state::Caller& reader) const { return block->lets_read(old_acl, reader); }

}  // namespace rookery::watch

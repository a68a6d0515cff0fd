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
#include "member/watch/work_meter.hpp"
#include "wire/stream.hpp"

namespace rookery::watch {

class Block;

/// The ACLs that the records of a block, or the entries of the index of removals, refer to by their positions.
using Acls = std::vector<std::shared_ptr<const state::SharedAcl>>;

/// The zxids above `after`, up to and including `last`.
struct ZxidRange {
  Zxid after{};
  Zxid last{};

  bool contains(Zxid zxid) const { return zxid > after && zxid <= last; }
  bool is_empty() const { return last <= after; }
};

/// One change in the history. A record points into its block, and is valid only until the block grows or is freed.
struct Record {
  Zxid zxid{};
  ChangeType type{};
  std::string_view path;
  std::string_view encoded;  ///< A wire::Change with its data, ready to send.
  const Block* block = nullptr;
  std::int32_t acl = 0;      ///< The node's ACL at the time, as an index into the block's list of ACLs.
  std::int32_t old_acl = 0;  ///< For a setACL, the ACL that was replaced.

  /// The part of `encoded` that comes before the node's data.
  std::string_view without_data() const { return {encoded.data(), path.data() + path.size() + wire::stat_bytes}; }
  Stat stat() const { return wire::Reader({path.data() + path.size(), wire::stat_bytes}).read<Stat>(); }

  /// Returns the node that was changed, or null if it has been removed, even if another node now has its path.
  const state::Node* node_in(const state::Tree& tree) const;
  /// Whether `reader` may see this change. The node's ACL at the time must allow it to read. So must the node's
  /// present ACL, if the node still exists.
  bool is_readable(const state::Caller& reader, const state::Tree& tree) const;
  /// For a setACL: whether the ACL that was replaced allowed `reader` to read the node.
  bool was_readable(const state::Caller& reader) const;
  /// The most work that `is_readable` takes, in the units of WorkMeter.
  std::size_t check_work(const state::Caller& reader, const state::Tree& tree) const;
};

/// Consecutive changes of the history, with the ACLs that their nodes had. The history is saved, loaded and trimmed in
/// whole blocks.
///
/// A stored block is encoded in jute. It holds the records, then the list of ACLs, and last an int with the total size
/// of the records. A record holds the index of the node's ACL in that list, the index of the ACL that was replaced, and
/// a buffer with a wire::Change.
///
/// The RemovalIndex stores its pages as blocks too. A page has no records, and its contents follow the list of ACLs.
class Block {
 public:
  /// Takes the place of an index for any ACL that lets everyone read. Such ACLs are not stored.
  static constexpr std::int32_t public_acl = -1;

  explicit Block(std::size_t expected_bytes) { bytes_.reserve(expected_bytes); }
  /// Also compiles the long ACLs, so that the core thread does not have to.
  explicit Block(Buffer stored);
  static std::shared_ptr<Block> make_page(Acls acls, std::string_view contents);

  /// If `leaves_gap`, the change's data is not copied. It belongs at the end of the record, and `fill` must put it
  /// there.
  void append(const state::Change& change, Zxid zxid, bool leaves_gap = false);
  void fill(std::size_t offset, std::string_view piece) { piece.copy(bytes_.data() + offset, piece.size()); }
  /// Completes the stored form of the block. Nothing may be appended afterwards.
  void seal();

  std::size_t record_bytes() const { return record_bytes_; }
  std::size_t size() const { return record_bytes_ + acl_bytes_; }
  const Buffer& stored() const { return bytes_; }
  const Acls& acls() const { return acls_; }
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

  static bool lets_read(const Acls& acls, std::int32_t acl, const state::Caller& reader) {
    return acl == public_acl || acls[acl]->permits(reader, permission::read);
  }
  bool lets_read(std::int32_t acl, const state::Caller& reader) const { return lets_read(acls_, acl, reader); }

 private:
  std::int32_t index_of(const state::SharedAcl* acl);
  void write_trailer(std::string_view page_contents);

  Buffer bytes_;
  std::size_t record_bytes_ = 0;
  Acls acls_;
  std::size_t acl_bytes_ = 0;
  std::string_view page_contents_;
  /// Maps an ACL to its index in `acls_`. It is empty once the block is sealed.
  absl::flat_hash_map<const state::SharedAcl*, std::int32_t> acl_indexes_;
};

inline bool Record::is_readable(const state::Caller& reader, const state::Tree& tree) const {
  if (!block->lets_read(acl, reader)) return false;
  if (zxid > tree.last_restriction()) return true;
  const state::Node* node = node_in(tree);
  return node == nullptr || node->acl->permits(reader, permission::read);
}

inline std::size_t Record::check_work(const state::Caller& reader, const state::Tree& tree) const {
  const std::size_t own_acl = acl == Block::public_acl ? 0 : WorkMeter::for_private_acl(reader);
  if (zxid > tree.last_restriction()) return own_acl;
  return own_acl + WorkMeter::for_path(path) + WorkMeter::for_private_acl(reader);
}

inline bool Record::was_readable(const state::Caller& reader) const { return block->lets_read(old_acl, reader); }

}  // namespace rookery::watch

#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <compare>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <memory_resource>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/durable.hpp"
#include "member/watch/block.hpp"
#include "member/watch/summary.hpp"
#include "member/watch/work.hpp"

namespace rookery::watch {

namespace pb {
class RecentRemovals;
class RemovalRun;
}  // namespace pb

/// An index by path of the removals in the history. The tree knows when each existing node last changed, and this
/// index knows it for the nodes that are gone.
///
/// It is a log-structured tree that never merges. Recent removals are in a sorted table in memory, where a path that
/// is removed again takes no more room. A full table is written out as a run of pages, of which only a summary and the
/// first path of each page stay in memory. The pages are blocks of the history, placed after the changes that they
/// index, so they are saved, cached and trimmed with those.
///
/// The first page of a run holds the run's list of ACLs. Each later page holds, in jute, the prefix that its paths
/// share and then its entries in order. An entry is the rest of a path, a zxid and an index into the list of ACLs.
class Removals {
 public:
  struct Pages {
    /// Pages that are stored one after the other must get consecutive numbers.
    std::function<BlockNumber(std::shared_ptr<Block>)> store;
    std::function<std::shared_ptr<Block>(BlockNumber, Work&)> fetch;
  };

  /// A search, which can be put aside between slices.
  class Search {
   public:
    static Search at(std::string_view path) { return {std::string(path), false, Summary::key_of_node(path)}; }
    static Search below(std::string_view root);

   private:
    friend class Removals;

    Search(std::string text, bool is_prefix, Summary::Key key)
        : text_(std::move(text)), is_prefix_(is_prefix), key_(key) {}
    bool matches(std::string_view path) const { return is_prefix_ ? path.starts_with(text_) : path == text_; }

    std::string text_;
    bool is_prefix_;
    Summary::Key key_;
    BlockNumber next_page_ = 0;
  };
  using Visit = absl::FunctionRef<void(std::string_view path, Zxid)>;

  /// The table in memory is written out when it holds `table_bytes`.
  Removals(std::size_t table_bytes, Pages pages) : table_bytes_(table_bytes), pages_(std::move(pages)) {}

  /// `acl` is the last one that the node had.
  void add(std::string_view path, Zxid zxid, const state::SharedAcl& acl);
  /// For a removal that is older than those added so far.
  void add(const Record& record);

  /// Visits the removals in `range` of nodes that `reader` could read, in no order. A removal may be left out if a
  /// later one of the same path is in the index. `visit` may narrow `range`. False if the slice has ended first.
  bool find(Search& search, const ZxidRange& range, const state::Caller& reader, Work& work, Visit visit) const;

  /// False only if the search would find no removal above `after`. It reads no page.
  bool may_find(const Search& search, Zxid after) const;

  /// The history has dropped the blocks up to `number`, and the changes up to `floor`.
  void forget(BlockNumber number, Zxid floor);

  /// May store pages, so it must come before the checkpoint takes the new blocks.
  void save_table(pb::RecentRemovals& record);
  void load_table(const pb::RecentRemovals& record);
  bool starts_run(BlockNumber page) const { return run_at(page) != nullptr; }
  void save_run(BlockNumber first_page, pb::RemovalRun& record) const;
  void load_run(BlockNumber first_page, const pb::RemovalRun& record);

 private:
  struct Entry;

  struct Table {
    /// The ACL is part of the key, because a reader that may not hear of a node's removal may have known an earlier
    /// node at that path.
    struct Key {
      mutable std::string_view path;  ///< Mutable only so that `insert` can point it at a copy of the same bytes.
      std::int32_t acl = Block::public_acl;

      std::strong_ordering operator<=>(const Key&) const = default;
    };

    std::pmr::monotonic_buffer_resource paths;
    absl::btree_map<Key, Zxid> entries;
    std::vector<std::string> acls;
    absl::flat_hash_map<std::string, std::int32_t> acl_by_content;
    absl::flat_hash_map<std::uint64_t, std::int32_t> acl_by_id;  ///< Saves hashing a large ACL for each removal.
    std::size_t bytes = 0;
    Zxid last_zxid{};

    absl::btree_map<Key, Zxid>::iterator last_inserted = entries.end();

    std::int32_t intern(std::string_view acl);
    void insert(const Entry& entry);
  };

  struct Run {
    BlockNumber first_page = 0;
    Zxid first_zxid{};
    Zxid last_zxid{};
    Summary summary;
    std::vector<std::string> fences;  ///< The start of the first path on each page of entries.

    BlockNumber page_at(std::size_t fence) const { return first_page + 1 + fence; }
  };

  static std::shared_ptr<Block> make_page(std::span<const Entry> entries);
  void write_run();
  const Run* run_at(BlockNumber first_page) const;
  bool find_in(const Run& run, Search& search, const ZxidRange& range, const state::Caller& reader, Work& work,
               Visit visit) const;

  std::size_t table_bytes_;
  Pages pages_;
  std::unique_ptr<Table> table_ = std::make_unique<Table>();
  std::deque<Run> runs_;
};

}  // namespace rookery::watch

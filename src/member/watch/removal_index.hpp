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
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/durable.hpp"
#include "member/watch/block.hpp"
#include "member/watch/path_filter.hpp"
#include "member/watch/work_meter.hpp"

namespace rookery::watch {

namespace pb {
class RecentRemovals;
class RemovalRun;
}  // namespace pb

/// Finds the removals in the history by path. The tree records when each existing node last changed, and this index
/// records when each missing node was removed.
///
/// The index is an LSM tree without compaction. Recent removals are in a sorted memtable, where a path that is removed
/// again takes no more room. A full memtable is written out as a sorted run of pages. Only a Bloom filter of the run
/// and the first path of each page stay in memory. The pages are blocks of the history, placed after the changes that
/// they index, so the history saves, caches and trims them together with those changes.
///
/// The first page of a run holds the run's list of ACLs. Each later page holds, in jute, the prefix that its paths
/// share and then its entries in order. An entry is the rest of a path, a zxid and an index into the list of ACLs.
class RemovalIndex {
 public:
  /// How the index reaches its pages in the history.
  struct Pages {
    /// Pages that are stored one after the other must get consecutive numbers.
    std::function<BlockNumber(std::shared_ptr<Block>)> store;
    /// If the page is not in memory, starts a background read, ends the slice and returns null.
    std::function<std::shared_ptr<Block>(BlockNumber, WorkMeter&)> fetch;
    std::function<void(BlockNumber)> read_ahead;
  };

  /// What a search looks for and how far it has got, so that `find` can continue in a later slice.
  class Search {
   public:
    static Search at(std::string_view path) { return {std::string(path), false, PathFilter::key_of_node(path)}; }
    static Search below(std::string_view root);

   private:
    friend class RemovalIndex;

    Search(std::string text, bool is_prefix, PathFilter::Key key)
        : text_(std::move(text)), is_prefix_(is_prefix), key_(key) {}
    bool matches(std::string_view path) const { return is_prefix_ ? path.starts_with(text_) : path == text_; }

    std::string text_;
    bool is_prefix_;
    PathFilter::Key key_;
    BlockNumber next_page_ = 0;  ///< Earlier pages have been searched.
    /// The page `next_page_`, if a slice has ended in its middle, and the entries that are left on it. Keeping the page
    /// means that the search never needs two pages to be in the cache at the same time.
    std::shared_ptr<Block> page_;
    std::string_view unread_;
    /// The path and the ACL at which the search goes on in the memtable, if a slice has ended there.
    std::optional<std::pair<std::string, std::int32_t>> next_recent_;
  };
  using Visit = absl::FunctionRef<void(std::string_view path, Zxid)>;

  /// The memtable is written out as a run when the encoded size of its entries reaches `memtable_bytes`.
  RemovalIndex(std::size_t memtable_bytes, Pages pages) : memtable_bytes_(memtable_bytes), pages_(std::move(pages)) {}

  /// Adds a removal that has just happened. `acl` is the last ACL that the node had.
  void add(std::string_view path, Zxid zxid, const state::SharedAcl& acl);
  /// Adds a removal from a block that release 0.2.0 wrote. It may be older than the removals added so far.
  void add(const Record& record);

  /// Visits the removals in `range` of nodes that `reader` could read, in any order. A removal may be left out if the
  /// index has a later one of the same path. `visit` may narrow `range`. Returns false if the slice ends first, which
  /// it does when a page is not in memory. Call again with the same `search` to continue.
  bool find(Search& search, const ZxidRange& range, const state::Caller& reader, WorkMeter& work, Visit visit) const;

  /// Returns false only if the search would find no removal with a zxid above `after`. Reads no page.
  bool may_find(const Search& search, Zxid after) const;

  /// Called when the history has dropped the blocks up to `number`, and with them the changes up to `floor`.
  void forget(BlockNumber number, Zxid floor);

  /// This may store pages, so it must be called before the checkpoint collects the history's new blocks.
  void save_memtable(pb::RecentRemovals& record);
  void load_memtable(const pb::RecentRemovals& record);
  bool starts_run(BlockNumber page) const { return run_at(page) != nullptr; }
  void save_run(BlockNumber first_page, pb::RemovalRun& record) const;
  void load_run(BlockNumber first_page, const pb::RemovalRun& record);

 private:
  struct Entry;

  struct Memtable {
    /// The ACL is part of the key, so a removal never replaces an earlier one that had another ACL. A client that may
    /// not read the later node must still learn that the earlier node at that path was removed.
    struct Key {
      mutable std::string_view path;  ///< Mutable only so that `insert` can point it at a copy of the same bytes.
      std::int32_t acl = Block::public_acl;

      std::strong_ordering operator<=>(const Key&) const = default;
    };

    std::pmr::monotonic_buffer_resource paths;
    absl::btree_map<Key, Zxid> entries;
    Acls acls;
    absl::flat_hash_map<std::size_t, std::int32_t> acl_by_hash;
    std::size_t entry_bytes = 0;
    std::size_t acl_bytes = 0;
    Zxid last_zxid{};

    absl::btree_map<Key, Zxid>::iterator last_inserted = entries.end();

    std::int32_t intern(const state::SharedAcl& acl);
    std::int32_t add_acl(std::shared_ptr<const state::SharedAcl> acl);
    void insert(const Entry& entry);
  };

  struct Run {
    BlockNumber first_page = 0;
    Zxid first_zxid{};
    Zxid last_zxid{};
    PathFilter filter;
    std::vector<std::string> fences;  ///< Fence pointers: the first path on each page of entries, up to 512 bytes.

    BlockNumber page_at(std::size_t fence) const { return first_page + 1 + fence; }
  };

  static std::shared_ptr<Block> make_page(std::span<const Entry> entries);
  void write_run();
  const Run* run_at(BlockNumber first_page) const;
  bool find_in(const Run& run, Search& search, const ZxidRange& range, const state::Caller& reader, WorkMeter& work,
               Visit visit) const;
  bool find_on_page(const Run& run, Search& search, const ZxidRange& range, const state::Caller& reader,
                    WorkMeter& work, Visit visit) const;
  bool find_in_memtable(Search& search, const ZxidRange& range, const state::Caller& reader, WorkMeter& work,
                        Visit visit) const;

  std::size_t memtable_bytes_;
  Pages pages_;
  std::unique_ptr<Memtable> memtable_ = std::make_unique<Memtable>();
  std::deque<Run> runs_;
};

}  // namespace rookery::watch

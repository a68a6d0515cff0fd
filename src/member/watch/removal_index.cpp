#include "member/watch/removal_index.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "member/watch/history.pb.h"

namespace rookery::watch {
namespace {

constexpr std::size_t largest_page_bytes = 16 * limits::kib;
/// A page's fence is the first path on that page. Fences stay in memory, so they are cut to this length. A search for a
/// longer path may read more pages than it needs.
constexpr std::size_t fence_bytes = 512;
/// Probing the filters of this many runs is one unit of work.
constexpr std::size_t probes_per_work = 8;
/// A search has this many of the following pages read while it works on one.
constexpr std::size_t pages_ahead = 16;
constexpr std::size_t most_old_acl_bytes = 4 * limits::mib;

}  // namespace

struct RemovalIndex::Entry {
  std::string_view path;
  Zxid zxid{};
  std::int32_t acl = Block::public_acl;

  static void fields(auto& self, auto& visit) { visit(self.path, self.zxid, self.acl); }
};

RemovalIndex::Search RemovalIndex::Search::below(std::string_view root) {
  return {root == "/" ? std::string(root) : std::string(root) + '/', true, PathFilter::key_of_descendants(root)};
}

std::int32_t RemovalIndex::Memtable::intern(const state::SharedAcl& acl) {
  const auto known = acl_by_hash.find(acl.hash);
  if (known == acl_by_hash.end()) return add_acl(acl.shared_from_this());
  std::shared_ptr<const state::SharedAcl>& kept = acls[known->second];
  if (kept.get() == &acl) return known->second;
  if (kept->encoded != acl.encoded) return add_acl(acl.shared_from_this());
  kept = acl.shared_from_this();  // The next removal with this ACL is then recognised without comparing the bytes.
  return known->second;
}

std::int32_t RemovalIndex::Memtable::add_acl(std::shared_ptr<const state::SharedAcl> acl) {
  const auto index = static_cast<std::int32_t>(acls.size());
  acl_by_hash[acl->hash] = index;
  acl_bytes += acl->encoded.size();
  acls.push_back(std::move(acl));
  return index;
}

void RemovalIndex::Memtable::insert(const Entry& entry) {
  last_zxid = std::max(last_zxid, entry.zxid);
  // Removals in bulk usually come in the order of their paths, as when a subtree is deleted or a queue is consumed.
  // The hint then saves the search. A wrong hint costs two comparisons.
  const std::size_t size_before = entries.size();
  last_inserted = entries.try_emplace(last_inserted, Key{entry.path, entry.acl}, entry.zxid);
  if (entries.size() == size_before) {
    last_inserted->second = std::max(last_inserted->second, entry.zxid);
    return;
  }
  auto* copy = static_cast<char*>(paths.allocate(entry.path.size(), 1));
  entry.path.copy(copy, entry.path.size());
  last_inserted->first.path = {copy, entry.path.size()};
  entry_bytes += wire::encoded_size(entry);
}

/// The ACLs have a larger bound than the entries. Otherwise each removal of a node with a large ACL would write a run
/// with a copy of that ACL.
void RemovalIndex::add(std::string_view path, Zxid zxid, const state::SharedAcl& acl) {
  memtable_->insert({path, zxid, acl.is_public() ? Block::public_acl : memtable_->intern(acl)});
  if (memtable_->entry_bytes >= memtable_bytes_ || memtable_->acl_bytes >= most_old_acl_bytes) write_run();
}

/// No checkpoint need follow the indexing of old blocks, so their ACLs have a bound of their own.
void RemovalIndex::add(const Record& record) {
  const bool is_public = record.acl == Block::public_acl;
  memtable_->insert(
      {record.path, record.zxid, is_public ? record.acl : memtable_->intern(*record.block->acls()[record.acl])});
  if (memtable_->entry_bytes >= memtable_bytes_ || memtable_->acl_bytes >= most_old_acl_bytes) write_run();
}

/// The entries are sorted, so the prefix that the first and the last share is common to all of them.
std::shared_ptr<Block> RemovalIndex::make_page(std::span<const Entry> entries) {
  const std::string_view first = entries.front().path;
  const std::string_view prefix(first.begin(), std::ranges::mismatch(first, entries.back().path).in1);
  Buffer contents;
  contents.reserve(largest_page_bytes);
  wire::write(contents, prefix);
  for (const Entry& entry : entries)
    wire::write(contents, Entry{entry.path.substr(prefix.size()), entry.zxid, entry.acl});
  return Block::make_page({}, contents.view());
}

void RemovalIndex::write_run() {
  const std::unique_ptr<Memtable> memtable = std::exchange(memtable_, std::make_unique<Memtable>());
  const BlockNumber first_page = pages_.store(Block::make_page(memtable->acls, {}));
  const std::size_t page_bytes = std::min(largest_page_bytes, memtable_bytes_ / 4);
  PathFilter::Builder filter(memtable->entries.size());
  std::vector<std::string> fences;
  Zxid first_zxid = memtable->last_zxid;
  std::vector<Entry> page;
  for (auto next = memtable->entries.begin(); next != memtable->entries.end();) {
    page.clear();
    for (std::size_t bytes = 0; (page.empty() || bytes < page_bytes) && next != memtable->entries.end(); ++next) {
      const auto& [key, zxid] = *next;
      page.push_back({key.path, zxid, key.acl});
      bytes += wire::encoded_size(page.back());
      filter.add(key.path);
      first_zxid = std::min(first_zxid, zxid);
    }
    fences.emplace_back(page.front().path.substr(0, fence_bytes));
    pages_.store(make_page(page));
  }
  runs_.push_back({first_page, first_zxid, memtable->last_zxid, std::move(filter).finish(), std::move(fences)});
}

/// The memtable is searched last. If it is written out between two slices, the search finds its entries in the new run.
/// The memtable that takes its place then holds nothing in `range`.
bool RemovalIndex::find(Search& search, const ZxidRange& range, const state::Caller& reader, WorkMeter& work,
                        Visit visit) const {
  for (const Run& run : runs_) {
    if (run.last_zxid <= range.after || run.first_zxid > range.last) continue;
    if (run.filter.may_contain(search.key_) && !find_in(run, search, range, reader, work, visit)) return false;
  }
  const bool is_done = memtable_->last_zxid <= range.after || find_in_memtable(search, range, reader, work, visit);
  work.add(runs_.size() / probes_per_work);
  return is_done;
}

bool RemovalIndex::find_in(const Run& run, Search& search, const ZxidRange& range, const state::Caller& reader,
                           WorkMeter& work, Visit visit) const {
  if (run.page_at(run.fences.size()) <= search.next_page_) return true;
  // Matches can be on the last page that starts before the search text, and on the pages whose fences match.
  const std::string_view start = std::string_view(search.text_).substr(0, fence_bytes);
  const auto before = static_cast<std::size_t>(
      std::ranges::partition_point(run.fences, [&](std::string_view fence) { return fence < start; }) -
      run.fences.begin());
  const auto may_match = [&](std::size_t index) {
    if (index >= run.fences.size()) return false;
    return index < before || run.fences[index] == start || search.matches(run.fences[index]);
  };

  for (std::size_t index = before == 0 ? 0 : before - 1; may_match(index); ++index) {
    if (run.page_at(index) < search.next_page_) continue;
    if (work.is_slice_over()) return false;
    if (!search.page_ || search.next_page_ != run.page_at(index)) {
      search.next_page_ = run.page_at(index);
      search.page_ = pages_.fetch(search.next_page_, work);
      for (std::size_t later = index + 1; later <= index + pages_ahead && may_match(later); ++later)
        pages_.read_ahead(run.page_at(later));
      if (!search.page_) return false;
      wire::Reader contents(search.page_->page_contents());
      contents.read<std::string_view>();
      search.unread_ = contents.rest();
    }
    if (!find_on_page(run, search, range, reader, work, visit)) return false;
    search.page_.reset();
    ++search.next_page_;
  }
  return true;
}

bool RemovalIndex::find_on_page(const Run& run, Search& search, const ZxidRange& range, const state::Caller& reader,
                                WorkMeter& work, Visit visit) const {
  std::shared_ptr<Block> acls;
  std::string path(wire::Reader(search.page_->page_contents()).read<std::string_view>());
  const std::size_t prefix_size = path.size();
  for (wire::Reader entries(search.unread_); !entries.rest().empty(); work.add(1)) {
    search.unread_ = entries.rest();
    const auto entry = entries.read<Entry>();
    ROOKERY_CHECK(entries.ok());
    if (!range.contains(entry.zxid)) continue;
    path.resize(prefix_size);
    path += entry.path;
    if (!search.matches(path)) continue;
    if (entry.acl != Block::public_acl) {
      if (!acls) acls = pages_.fetch(run.first_page, work);
      if (!acls) return false;
      if (!work.lets_read(*acls->acls()[entry.acl], reader)) continue;
    }
    visit(path, entry.zxid);
  }
  return true;
}

bool RemovalIndex::find_in_memtable(Search& search, const ZxidRange& range, const state::Caller& reader,
                                    WorkMeter& work, Visit visit) const {
  const auto& resumed = search.next_recent_;
  const Memtable::Key first = resumed ? Memtable::Key{resumed->first, resumed->second} : Memtable::Key{search.text_};
  for (auto next = memtable_->entries.lower_bound(first);
       next != memtable_->entries.end() && search.matches(next->first.path); ++next) {
    const auto& [key, zxid] = *next;
    if (work.is_slice_over()) {
      search.next_recent_.emplace(key.path, key.acl);
      return false;
    }
    work.add(1);
    if (range.contains(zxid) && (key.acl == Block::public_acl || work.lets_read(*memtable_->acls[key.acl], reader)))
      visit(key.path, zxid);
  }
  return true;
}

bool RemovalIndex::may_find(const Search& search, Zxid after) const {
  const auto may_contain = [&](const Run& run) { return run.last_zxid > after && run.filter.may_contain(search.key_); };
  if (std::ranges::any_of(runs_, may_contain)) return true;
  const auto first = memtable_->entries.lower_bound({search.text_});
  return memtable_->last_zxid > after && first != memtable_->entries.end() && search.matches(first->first.path);
}

void RemovalIndex::forget(BlockNumber number, Zxid floor) {
  while (!runs_.empty() && runs_.front().first_page <= number) runs_.pop_front();
  if (!memtable_->entries.empty() && memtable_->last_zxid <= floor) memtable_ = std::make_unique<Memtable>();
}

/// Every checkpoint stores the whole memtable again, so a large memtable is written out as a run instead. A small one
/// is not, because each run makes every search slower, and even a quiet server takes a checkpoint every minute.
void RemovalIndex::save_memtable(pb::RecentRemovals& record) {
  if (memtable_->entry_bytes + memtable_->acl_bytes > memtable_bytes_ / 2) write_run();
  Buffer entries;
  for (const auto& [key, zxid] : memtable_->entries) wire::write(entries, Entry{key.path, zxid, key.acl});
  record.mutable_entries()->assign(entries.view());
  for (const auto& acl : memtable_->acls) record.add_acls(acl->encoded);
}

void RemovalIndex::load_memtable(const pb::RecentRemovals& record) {
  for (const std::string& acl : record.acls()) memtable_->add_acl(std::make_shared<state::SharedAcl>(acl));
  for (wire::Reader entries(record.entries()); !entries.rest().empty();) {
    memtable_->insert(entries.read<Entry>());
    ROOKERY_CHECK(entries.ok());
  }
}

const RemovalIndex::Run* RemovalIndex::run_at(BlockNumber first_page) const {
  const auto run = std::ranges::lower_bound(runs_, first_page, {}, &Run::first_page);
  return run != runs_.end() && run->first_page == first_page ? &*run : nullptr;
}

void RemovalIndex::save_run(BlockNumber first_page, pb::RemovalRun& record) const {
  ROOKERY_CHECK(starts_run(first_page));
  const Run& run = *run_at(first_page);
  record.set_first_zxid(to_int(run.first_zxid));
  record.set_last_zxid(to_int(run.last_zxid));
  record.mutable_filter()->Add(run.filter.words().begin(), run.filter.words().end());
  record.mutable_fences()->Add(run.fences.begin(), run.fences.end());
}

void RemovalIndex::load_run(BlockNumber first_page, const pb::RemovalRun& record) {
  runs_.push_back({first_page,
                   Zxid{record.first_zxid()},
                   Zxid{record.last_zxid()},
                   PathFilter({record.filter().begin(), record.filter().end()}),
                   {record.fences().begin(), record.fences().end()}});
}

}  // namespace rookery::watch

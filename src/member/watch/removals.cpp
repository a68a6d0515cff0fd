#include "member/watch/removals.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "member/watch/history.pb.h"

namespace rookery::watch {
namespace {

constexpr std::size_t largest_page_bytes = 16 * limits::kib;
/// Fences stay in memory, so a very long path is cut short. A search then reads a few pages too many.
constexpr std::size_t fence_bytes = 512;
constexpr std::size_t summaries_per_work = 8;

}  // namespace

struct Removals::Entry {
  std::string_view path;
  Zxid zxid{};
  std::int32_t acl = Block::public_acl;

  static void fields(auto& self, auto& visit) { visit(self.path, self.zxid, self.acl); }
};

Removals::Search Removals::Search::below(std::string_view root) {
  return {root == "/" ? std::string(root) : std::string(root) + '/', true, Summary::key_of_descendants(root)};
}

std::int32_t Removals::Table::intern(std::string_view acl) {
  const auto [place, is_new] = acl_by_content.emplace(acl, static_cast<std::int32_t>(acls.size()));
  if (is_new) {
    acls.emplace_back(acl);
    bytes += acl.size();
  }
  return place->second;
}

void Removals::Table::insert(const Entry& entry) {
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
  bytes += wire::encoded_size(entry);
}

void Removals::add(std::string_view path, Zxid zxid, const state::SharedAcl& acl) {
  std::int32_t index = Block::public_acl;
  if (!acl.is_public()) {
    const auto [place, is_new] = table_->acl_by_id.try_emplace(acl.id);
    if (is_new) {
      place->second = table_->intern(acl.encoded);
      table_->bytes += sizeof(*place);
    }
    index = place->second;
  }
  table_->insert({path, zxid, index});
  if (table_->bytes >= table_bytes_) write_run();
}

void Removals::add(const Record& record) {
  const bool is_public = record.acl == Block::public_acl;
  table_->insert({record.path, record.zxid, is_public ? record.acl : table_->intern(record.block->acls()[record.acl])});
  if (table_->bytes >= table_bytes_) write_run();
}

/// The entries are sorted, so the prefix that the first and the last share is common to all of them.
std::shared_ptr<Block> Removals::make_page(std::span<const Entry> entries) {
  const std::string_view first = entries.front().path;
  const std::string_view prefix(first.begin(), std::ranges::mismatch(first, entries.back().path).in1);
  Buffer contents;
  contents.reserve(largest_page_bytes);
  wire::write(contents, prefix);
  for (const Entry& entry : entries)
    wire::write(contents, Entry{entry.path.substr(prefix.size()), entry.zxid, entry.acl});
  return Block::make_page({}, contents.view());
}

void Removals::write_run() {
  const std::unique_ptr<Table> table = std::exchange(table_, std::make_unique<Table>());
  const BlockNumber first_page = pages_.store(Block::make_page(table->acls, {}));
  const std::size_t page_bytes = std::min(largest_page_bytes, table_bytes_ / 4);
  Summary::Builder summary(table->entries.size());
  std::vector<std::string> fences;
  Zxid first_zxid = table->last_zxid;
  std::vector<Entry> page;
  for (auto next = table->entries.begin(); next != table->entries.end();) {
    page.clear();
    for (std::size_t bytes = 0; bytes < page_bytes && next != table->entries.end(); ++next) {
      const auto& [key, zxid] = *next;
      page.push_back({key.path, zxid, key.acl});
      bytes += wire::encoded_size(page.back());
      summary.add(key.path);
      first_zxid = std::min(first_zxid, zxid);
    }
    fences.emplace_back(page.front().path.substr(0, fence_bytes));
    pages_.store(make_page(page));
  }
  runs_.push_back({first_page, first_zxid, table->last_zxid, std::move(summary).finish(), std::move(fences)});
}

/// The table comes last and is searched in one go, because between two slices it may turn into a run.
bool Removals::find(Search& search, const ZxidRange& range, const state::Caller& reader, Work& work,
                    Visit visit) const {
  work.add(runs_.size() / summaries_per_work);
  for (const Run& run : runs_) {
    if (run.last_zxid <= range.after || run.first_zxid > range.last) continue;
    if (run.summary.may_hold(search.key_) && !find_in(run, search, range, reader, work, visit)) return false;
  }
  if (table_->last_zxid <= range.after) return true;
  for (auto next = table_->entries.lower_bound({search.text_});
       next != table_->entries.end() && search.matches(next->first.path); ++next) {
    const auto& [key, zxid] = *next;
    work.add(1);
    if (range.contains(zxid) && Block::lets_read(table_->acls, key.acl, reader)) visit(key.path, zxid);
  }
  return true;
}

bool Removals::find_in(const Run& run, Search& search, const ZxidRange& range, const state::Caller& reader, Work& work,
                       Visit visit) const {
  std::shared_ptr<Block> acls;
  const auto is_readable = [&](const Entry& entry) {
    if (entry.acl == Block::public_acl) return true;
    if (!acls) acls = pages_.fetch(run.first_page, work);
    return acls->lets_read(entry.acl, reader);
  };

  // Matches can be on the last page that starts before the text, and on those whose fences match.
  const std::string_view start = std::string_view(search.text_).substr(0, fence_bytes);
  const auto before = static_cast<std::size_t>(
      std::ranges::partition_point(run.fences, [&](std::string_view fence) { return fence < start; }) -
      run.fences.begin());
  for (std::size_t index = before == 0 ? 0 : before - 1; index < run.fences.size(); ++index) {
    if (index >= before && run.fences[index] != start && !search.matches(run.fences[index])) break;
    if (run.page_at(index) < search.next_page_) continue;
    if (work.is_slice_over()) return false;
    search.next_page_ = run.page_at(index) + 1;

    const std::shared_ptr<Block> page = pages_.fetch(run.page_at(index), work);
    wire::Reader entries(page->page_contents());
    std::string path(entries.read<std::string_view>());
    const std::size_t prefix_size = path.size();
    for (; !entries.rest().empty(); work.add(1)) {
      const auto entry = entries.read<Entry>();
      ROOKERY_CHECK(entries.ok());
      if (!range.contains(entry.zxid)) continue;
      path.resize(prefix_size);
      path += entry.path;
      if (search.matches(path) && is_readable(entry)) visit(path, entry.zxid);
    }
  }
  return true;
}

bool Removals::may_find(const Search& search, Zxid after) const {
  const auto may_hold = [&](const Run& run) { return run.last_zxid > after && run.summary.may_hold(search.key_); };
  if (std::ranges::any_of(runs_, may_hold)) return true;
  const auto first = table_->entries.lower_bound({search.text_});
  return table_->last_zxid > after && first != table_->entries.end() && search.matches(first->first.path);
}

void Removals::forget(BlockNumber number, Zxid floor) {
  while (!runs_.empty() && runs_.front().first_page <= number) runs_.pop_front();
  if (table_->bytes > 0 && table_->last_zxid <= floor) table_ = std::make_unique<Table>();
}

/// Each checkpoint writes the table anew, so a large table becomes a run. A small one does not, because every search
/// pays for each run, and a quiet server makes a checkpoint every minute.
void Removals::save_table(pb::RecentRemovals& record) {
  if (table_->bytes > table_bytes_ / 8) write_run();
  Buffer entries;
  for (const auto& [key, zxid] : table_->entries) wire::write(entries, Entry{key.path, zxid, key.acl});
  record.mutable_entries()->assign(entries.view());
  record.mutable_acls()->Add(table_->acls.begin(), table_->acls.end());
}

void Removals::load_table(const pb::RecentRemovals& record) {
  for (const std::string& acl : record.acls()) table_->intern(acl);
  for (wire::Reader entries(record.entries()); !entries.rest().empty();) {
    table_->insert(entries.read<Entry>());
    ROOKERY_CHECK(entries.ok());
  }
}

const Removals::Run* Removals::run_at(BlockNumber first_page) const {
  const auto run = std::ranges::lower_bound(runs_, first_page, {}, &Run::first_page);
  return run != runs_.end() && run->first_page == first_page ? &*run : nullptr;
}

void Removals::save_run(BlockNumber first_page, pb::RemovalRun& record) const {
  const Run& run = *run_at(first_page);
  record.set_first_zxid(to_int(run.first_zxid));
  record.set_last_zxid(to_int(run.last_zxid));
  record.mutable_summary()->Add(run.summary.words().begin(), run.summary.words().end());
  record.mutable_fences()->Add(run.fences.begin(), run.fences.end());
}

void Removals::load_run(BlockNumber first_page, const pb::RemovalRun& record) {
  runs_.push_back({first_page,
                   Zxid{record.first_zxid()},
                   Zxid{record.last_zxid()},
                   Summary({record.summary().begin(), record.summary().end()}),
                   {record.fences().begin(), record.fences().end()}});
}

}  // namespace rookery::watch

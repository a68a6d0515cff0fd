#include "member/watch/event_feeder.hpp"

#include "rookery/path.hpp"

namespace rookery::watch {
namespace {

/// In the units of WorkMeter.
constexpr std::size_t slice_work = 4'096;
constexpr std::size_t path_bytes_per_unit = 64;

}  // namespace

std::size_t EventFeeder::feed(EventRange& range, Buffer& out, std::size_t enough_bytes) {
  if (!history_.holds(range.begin)) {
    stop_ = Stop::lost;
    return 0;
  }
  std::size_t events = 0;
  Scan scan(history_, range.begin, {});
  Parent parent;  // A burst of changes often has one parent, so its watches are looked up once.
  while (range.begin < range.end && out.size() < enough_bytes && work_ < slice_work) {
    const Record* next = scan.peek();
    if (next == nullptr) {
      stop_ = Stop::awaits_block;
      break;
    }
    const Record record = *next;
    scan.advance();
    range.begin = scan.cursor();
    work_ += 1 + record.path.size() / path_bytes_per_unit;
    const bool skips_node = std::exchange(range.begins_at_parent, false);
    if (record.type == ChangeType::acl_changed) continue;

    if (record.path == "/") {
      parent = {};
    } else if (parent_of(record.path) != parent.path) {
      parent = describe_parent_of(record.path, range.number);
    }
    const bool is_watched = parent.has_watch_above || kinds_on(record.path, range.number) != 0;
    if (!skips_node && is_watched && record.block->lets_read(record.acl, watcher_.caller)) {
      write_event(out, record.zxid, event_for(record.type), record.path);
      ++events;
    }
    // The history does not store the parent's ACL. No check is needed, because `Table::notify` ends the range whenever
    // that ACL withholds an event.
    const bool skips_parent = range.begin == range.end && range.ends_before_parent;
    if (!skips_parent && parent.is_watched && record.type != ChangeType::data_changed) {
      write_event(out, record.zxid, EventType::children_changed, parent.path);
      ++events;
    }
  }
  return events;
}

/// Returns the persistent and recursive watches that were on `path` at the time of that range.
Kinds EventFeeder::kinds_on(std::string_view path, std::uint32_t range) const {
  const std::optional<Kinds> earlier = watcher_.journal ? watcher_.journal->kinds_in(range, path) : std::nullopt;
  return (earlier ? *earlier : table_.kinds_of(watcher_, path)) & kind::lasting;
}

EventFeeder::Parent EventFeeder::describe_parent_of(std::string_view path, std::uint32_t range) {
  Parent parent{parent_of(path)};
  parent.is_watched = (kinds_on(parent.path, range) & kind::persistent) != 0;
  const auto look_at = [&](std::string_view root) {
    if (parent.has_watch_above) return;
    work_ += 1 + root.size() / path_bytes_per_unit;
    parent.has_watch_above = (kinds_on(root, range) & kind::recursive) != 0;
  };
  table_.recursive_roots().for_each_above(path, look_at);
  if (watcher_.journal) watcher_.journal->recursive().for_each_above(path, look_at);
  return parent;
}

}  // namespace rookery::watch

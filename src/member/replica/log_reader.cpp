#include "member/replica/log_reader.hpp"

#include <algorithm>
#include <memory>

#include "base/limits.hpp"

namespace rookery::replica {
namespace {

/// A read ends once it has this many bytes, and the next one starts when the window holds fewer.
constexpr std::size_t read_bytes = 4 * limits::mib;
constexpr std::size_t max_entries_per_read = 1'024;

std::size_t bytes_of(const LogEntry& entry) { return entry.payload->size() + entry_overhead_bytes; }

}  // namespace

const LogEntry* LogReader::find(DiskId consumer, LogIndex index) const {
  if (const LogEntry& entry = log_.peek(index); entry.payload) return &entry;
  const auto found = windows_.find(consumer);
  if (found == windows_.end()) return nullptr;
  const Window& window = found->second;
  return index >= window.first && index < window.end() ? &window.entries[index - window.first] : nullptr;
}

void LogReader::seek(DiskId consumer, LogIndex next) {
  Window& window = windows_[consumer];
  window.move_to(next);
  if (!window.reading_from && window.bytes < read_bytes && is_freed(window.end())) start_read(consumer, window);
}

void LogReader::forget(DiskId consumer) {
  if (const auto found = windows_.find(consumer); found != windows_.end()) found->second.move_to(0);
}

std::optional<LogIndex> LogReader::first_being_read() const {
  std::optional<LogIndex> first;
  for (const auto& [consumer, window] : windows_) {
    if (window.reading_from && (!first || *window.reading_from < *first)) first = window.reading_from;
  }
  return first;
}

void LogReader::Window::move_to(LogIndex next) {
  // If `next` is outside the window, this empties the window.
  for (; !entries.empty() && first != next; ++first) {
    bytes -= bytes_of(entries.front());
    entries.pop_front();
  }
  first = next;
}

bool LogReader::is_freed(LogIndex index) const {
  return index >= log_.first() && index <= log_.last() && !log_.peek(index).payload;
}

void LogReader::start_read(DiskId consumer, Window& window) {
  const LogIndex from = window.end();
  std::size_t count = 1;
  while (count < max_entries_per_read && is_freed(from + count)) ++count;
  window.reading_from = from;

  const auto entries = std::make_shared<std::vector<LogEntry>>();
  jobs_.run_in_background(
      Resource::log_volume,
      [&disk = disk_, from, count, entries] {
        for (std::size_t bytes = 0; entries->size() < count && bytes < read_bytes;)
          bytes += bytes_of(entries->emplace_back(disk.read_entry(from + entries->size())));
      },
      [this, consumer, entries] { finish_read(consumer, std::move(*entries)); });
}

void LogReader::finish_read(DiskId consumer, std::vector<LogEntry> entries) {
  Window& window = windows_.at(consumer);
  // If the consumer has moved elsewhere meanwhile, the entries are of no use.
  if (window.reading_from == window.end()) {
    for (LogEntry& entry : entries) window.bytes += bytes_of(window.entries.emplace_back(std::move(entry)));
  }
  window.reading_from.reset();
  on_read_(consumer);
}

}  // namespace rookery::replica

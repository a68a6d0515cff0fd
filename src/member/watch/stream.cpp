#include "member/watch/stream.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/limits.hpp"
#include "member/watch/descendant_search.hpp"

namespace rookery::watch {
namespace {

using namespace std::chrono_literals;
using wire::BatchKind;

/// One batch of a stream with a rate limit holds as many changes as the limit allows in this time.
constexpr Millis rate_burst = 50ms;
constexpr std::size_t quick_look_nodes = 512;
/// The work of visiting one node of the initial contents, and of sending one batch, in the units of WorkMeter.
constexpr std::size_t node_work = 8;
constexpr std::size_t batch_work = 32;

/// Returns the type that a reader is sent when two changes of one node are merged into one.
ChangeType merged(ChangeType earlier, ChangeType later) {
  if (later == ChangeType::added || later == ChangeType::removed) return later;
  return earlier == ChangeType::acl_changed || earlier == ChangeType::removed ? later : earlier;
}

/// Whether a quick look at the tree and the index of removals shows that nothing in scope has changed since
/// `request.after`. If so, the stream can start at the head (the newest end) of the history. If not, it has to probe
/// the Bloom filter of each history block since then.
bool is_known_unchanged(const StreamRequest& request, const state::Tree& tree, const History& history) {
  const Zxid after = *request.after;
  if (!history.is_indexed_back_to(after)) return false;
  // The tree does not record when an ACL was set.
  const auto is_unchanged = [after](const state::Node& node) { return node.mzxid <= after && node.aversion == 0; };
  const state::Node* root = tree.find(request.path);
  if (request.scope != Scope::children) {
    if (root != nullptr && !is_unchanged(*root)) return false;
    if (history.removals().may_find(RemovalIndex::Search::at(request.path), after)) return false;
    if (request.scope == Scope::node) return true;
  }
  if (history.removals().may_find(RemovalIndex::Search::below(request.path), after)) return false;

  WorkMeter work;
  work.begin_slice(quick_look_nodes);
  bool are_unchanged = true;
  const bool has_seen_all = DescendantSearch(request.path).resume(tree, work, [&](const state::Node& node) {
    are_unchanged = are_unchanged && is_unchanged(node);
    return request.scope == Scope::subtree;
  });
  return has_seen_all && are_unchanged;
}

}  // namespace

/// The changes of one batch.
class Stream::Selection {
 public:
  Selection(bool merges, bool with_data) : merges_(merges), with_data_(with_data) {}

  void add(const Record& record, ChangeType type) {
    const bool keeps_data = with_data_ && type != ChangeType::removed;
    Item item{keeps_data ? record.encoded : record.without_data(), record.path, type, keeps_data};
    if (merges_) {
      const auto [place, is_new] = places_.emplace(record.path, items_.size());
      if (!is_new) {
        Item& earlier = items_[place->second];
        place->second = items_.size();
        item.type = merged(earlier.type, type);
        bytes_ -= earlier.encoded.size();
        earlier.encoded = {};
        --count_;
      }
    }
    items_.push_back(item);
    bytes_ += item.encoded.size();
    ++count_;
  }

  std::size_t count() const { return count_; }
  std::size_t bytes() const { return bytes_; }

  void write(Buffer& out) const {
    out.reserve(bytes_ + count_ * sizeof(std::int32_t));
    for (const Item& item : items_) {
      if (item.encoded.empty()) continue;
      const auto zxid = wire::load<Zxid>(item.encoded.data());
      if (item.type == ChangeType::removed) {
        // The record may be a setACL that hid the node from this reader, so only the czxid of its Stat is sent.
        const auto czxid = wire::load<Zxid>(item.path.end());
        wire::write(out, wire::Change{zxid, item.type, item.path, {.czxid = czxid}});
        continue;
      }
      wire::write(out, zxid, item.type, wire::Raw{item.encoded.substr(wire::encoded_size(zxid, item.type))});
      if (!item.has_data) wire::write(out, wire::Bytes());
    }
  }

 private:
  struct Item {
    std::string_view encoded;  ///< Empty once a later change has taken its place.
    std::string_view path;
    ChangeType type;
    bool has_data;
  };

  bool merges_;
  bool with_data_;
  std::vector<Item> items_;
  absl::flat_hash_map<std::string_view, std::size_t> places_;
  std::size_t count_ = 0;
  std::size_t bytes_ = 0;
};

Stream::Stream(StreamRequest request, Watcher& watcher, const state::Machine& machine, History& history, Instant now)
    : request_(std::move(request)),
      watcher_(watcher),
      machine_(machine),
      history_(history),
      filter_keys_(PathFilter::keys_of(request_.path, request_.scope)),
      cursor_(history.head()),
      position_(request_.after.value_or(machine.last_zxid())),
      is_resuming_(request_.after.has_value()),
      last_sent_(now),
      window_ends_(now),
      rate_limited_until_(now) {
  if (request_.after && !is_known_unchanged(request_, machine.tree(), history))
    cursor_ = history.block_after(*request_.after);
  if (request_.contents) contents_.emplace(request_.path, request_.scope);
  grant(request_.credit);
}

void Stream::grant(std::uint64_t credit) {
  constexpr std::int64_t plenty = std::int64_t{1} << 60;
  credit_ = std::min(credit_ + static_cast<std::int64_t>(std::min<std::uint64_t>(credit, plenty)), plenty);
}

void Stream::wake(Cursor cursor, Zxid zxid) {
  cursor_ = cursor;
  position_ = Zxid{to_int(zxid) - 1};
}

Instant Stream::held_until() const { return std::max(window_ends_, rate_limited_until_); }

std::optional<Instant> Stream::due() const {
  if (credit_ <= 0) return std::nullopt;
  const Instant mark = last_sent_ + request_.progress;
  if (!cursor_) return mark;
  const bool has_position = !contents_ && !is_mid_transaction_;
  if (awaits_disk_) return has_position ? std::optional(mark) : std::nullopt;
  return has_position ? std::min(mark, held_until()) : held_until();
}

Stream::State Stream::run(Instant now, std::size_t& work) {
  work += batch_work;
  awaits_disk_ = false;
  if (cursor_ && !history_.holds(*cursor_)) {
    end_batch(begin_batch(), BatchKind::changes, now, Error::compacted);
    return State::ended;
  }
  if (credit_ > 0) {
    if (cursor_ && now >= held_until()) send_changes(now, work);
    if (!cursor_) position_ = machine_.last_zxid();
    const bool has_position = !contents_ && !is_mid_transaction_;
    const bool is_mark_due = now >= last_sent_ + request_.progress || (is_resuming_ && !cursor_);
    if (has_position && is_mark_due) end_batch(begin_batch(), BatchKind::changes, now);
  }
  if (!cursor_) return State::caught_up;
  const bool is_held = credit_ <= 0 || now < held_until();
  if (is_held) awaits_disk_ = false;
  return is_held ? State::held : awaits_disk_ ? State::loading : State::ready;
}

void Stream::send_changes(Instant now, std::size_t& work) {
  const std::uint32_t rate = request_.max_changes_per_second;
  const std::size_t most_changes = rate == 0 ? std::numeric_limits<std::size_t>::max() : rate * rate_burst / 1s + 1;
  const bool signals = request_.delivery == Delivery::signal && !contents_;

  Scan scan(history_, *cursor_, filter_keys_);
  Selection selection(request_.delivery == Delivery::latest, request_.with_data);
  // A signal says only that something has changed, so after one change the stream skips to the head.
  const bool at_head = select(scan, selection, signals ? 1 : most_changes) || (signals && selection.count() > 0);
  awaits_disk_ = !at_head && scan.awaits_disk();
  work += scan.work();
  const bool finishes_transaction = is_mid_transaction_;
  position_ = at_head ? machine_.last_zxid() : std::max(position_, scan.passed());
  is_mid_transaction_ = last_selected_ > position_;
  cursor_ = scan.cursor();

  std::size_t changes = selection.count();
  BatchKind kind = is_mid_transaction_ ? BatchKind::partial : signals ? BatchKind::signal : BatchKind::changes;
  const std::size_t start = begin_batch();
  if (!signals) selection.write(watcher_.output.frame_buffer());
  if (contents_) {
    // The walk continues only when the reader has been sent every change to the nodes that the walk has passed. So the
    // nodes that the reader holds always show the tree at one zxid.
    const bool is_loaded = at_head && write_contents(start, changes, most_changes, work);
    kind = is_loaded ? BatchKind::loaded : BatchKind::contents;
    if (is_loaded) contents_.reset();
  }
  if (at_head && !contents_) cursor_.reset();

  if (changes == 0 && kind != BatchKind::loaded && (!finishes_transaction || is_mid_transaction_)) {
    return watcher_.output.drop_frame(start);
  }
  end_batch(start, kind, now);
  if (!cursor_ && request_.delivery != Delivery::every) window_ends_ = now + request_.window;
  // A stream that runs late may make up for the delay, but by no more than one `rate_burst`.
  if (rate != 0)
    rate_limited_until_ =
        std::max(rate_limited_until_, now - rate_burst) + std::chrono::nanoseconds(1s) * changes / rate;
}

/// Selects the changes for one batch, and returns true if the scan reached the head. A batch ends between two
/// transactions if it can. To finish a transaction, it may grow to twice the usual limits.
bool Stream::select(Scan& scan, Selection& selection, std::size_t most_changes) {
  const bool is_window = request_.delivery == Delivery::latest;
  const std::size_t enough_bytes = is_window ? limits::window_bytes : limits::paced_output_bytes;
  const std::size_t enough_work = is_window ? limits::scan_records : WorkMeter::slice;
  for (const Record* record = scan.peek(); record != nullptr; scan.advance(), record = scan.peek()) {
    const bool starts_transaction = record->zxid != last_selected_;
    const std::size_t factor = starts_transaction ? 1 : 2;
    if (selection.bytes() >= factor * enough_bytes || scan.work() >= factor * enough_work) return false;
    // The reader buffers partial batches until a batch ends between transactions. So a batch that completes a split
    // transaction must not start the next transaction. Otherwise a series of large transactions would be buffered
    // without limit.
    if (is_mid_transaction_ && starts_transaction) return false;
    const bool is_full = selection.count() >= most_changes || std::cmp_greater_equal(selection.bytes(), credit_);
    if (!is_window && starts_transaction && is_full) return false;

    if (record->zxid <= position_ || !is_in_scope(record->path, request_.path, request_.scope)) continue;
    if (contents_ && !contents_->has_passed(record->path)) continue;
    scan.add_work(record->check_work(watcher_.caller, machine_.tree()));
    if (const auto type = visible_type(*record)) {
      selection.add(*record, *type);
      last_selected_ = record->zxid;
    }
  }
  return !scan.awaits_disk();
}

/// Returns the type with which the reader sees this change, or nothing if the reader may not see it. A setACL that
/// hides a node from the reader appears as a removal, and one that reveals a node appears as an addition.
std::optional<ChangeType> Stream::visible_type(const Record& record) const {
  const state::Caller& reader = watcher_.caller;
  if (record.type == ChangeType::acl_changed) {
    const bool could_read = record.was_readable(reader);
    if (could_read && !record.block->lets_read(record.acl, reader)) return ChangeType::removed;
    if (!could_read && record.is_readable(reader, machine_.tree())) return ChangeType::added;
  }
  if (!record.is_readable(reader, machine_.tree())) return std::nullopt;
  return record.type;
}

/// Appends nodes of the initial contents to the batch that begins at `start`. Returns true once the walk has ended.
bool Stream::write_contents(std::size_t start, std::size_t& changes, std::size_t most_changes, std::size_t& work) {
  const state::Caller& reader = watcher_.caller;
  Buffer& out = watcher_.output.frame_buffer();
  const std::size_t enough = start + std::min<std::size_t>(limits::paced_output_bytes, credit_);
  const std::size_t enough_work = work + WorkMeter::slice;
  for (const auto* node = contents_->resume(machine_.tree(), reader); node != nullptr;
       node = contents_->next(*node, reader)) {
    if (node->acl->permits(reader, permission::read)) {
      const wire::Bytes data = request_.with_data ? node->data.bytes() : std::nullopt;
      wire::write(out, wire::Change{node->mzxid, ChangeType::added, contents_->path(), node->stat(), data});
      ++changes;
    }
    work += node_work + WorkMeter::for_bytes(contents_->path().size());
    if (!node->acl->is_public()) work += WorkMeter::for_private_acl(reader);
    if (work >= enough_work || out.size() >= enough || changes >= most_changes) return false;
  }
  return true;
}

/// Leaves room for the headers, which `end_batch` fills in. Returns the offset of the batch in the output.
std::size_t Stream::begin_batch() {
  const std::size_t start = watcher_.output.begin_frame();
  watcher_.output.frame_buffer().extend(wire::encoded_size(wire::ReplyHeader{}, wire::BatchHeader{}));
  return start;
}

void Stream::end_batch(std::size_t start, BatchKind kind, Instant now, Error error) {
  Buffer& out = watcher_.output.frame_buffer();
  wire::fill(out.data() + start + wire::length_bytes, wire::ReplyHeader{wire::xid::stream, machine_.last_zxid(), error},
             wire::BatchHeader{request_.id, kind, position_});
  watcher_.output.end_frame(start);
  credit_ -= static_cast<std::int64_t>(out.size() - start);
  last_sent_ = now;
  is_resuming_ = is_resuming_ && cursor_.has_value();
}

}  // namespace rookery::watch

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "rookery/feed.hpp"

namespace rookery {

struct StreamOptions {
  Scope scope = Scope::subtree;
  Delivery delivery = Delivery::every;

  // With neither of these the stream starts now.
  bool contents = false;      ///< Start with the nodes that there are, and go on with all changes.
  std::optional<Zxid> after;  ///< Start with the first change that has a higher zxid.
  /// With `after`: if the history begins later, start there and not with `compacted`. `position()` then tells where,
  /// until the first batch is read. So `{.after = Zxid{}, .or_oldest = true}` gives all that is kept.
  bool or_oldest = false;

  bool with_data = false;
  Millis window{};                           ///< For latest and signal. The server cuts a very large one short.
  Millis progress{1'000};                    ///< A progress mark comes after this long without a batch.
  std::uint32_t max_changes_per_second = 0;  ///< 0 is no limit.

  std::size_t buffer_bytes = 4 << 20;             ///< With this much unread, the server waits for the reader.
  std::size_t max_transaction_bytes = 256 << 20;  ///< A larger transaction ends the stream with `reply_too_large`.
};

struct Change {
  Zxid zxid{};  ///< For a node of the contents, its mzxid.
  ChangeType type{};
  std::string path;
  Stat stat;         ///< After the change. A removal tells only the czxid.
  std::string data;  ///< Empty unless asked for.
};

enum class BatchType {
  changes,   ///< Whole transactions, in order. Without any, a progress mark.
  contents,  ///< Part of the contents: additions, and changes to what was added so far.
  loaded,    ///< The last part. Applied in order, the parts give exactly the nodes at `position`.
  restart,   ///< The connection broke before `loaded`. Forget the parts so far: the contents start again.
  signal,    ///< Something changed up to `position`.
};

struct Batch {
  BatchType type = BatchType::changes;
  Zxid position{};     ///< With this batch the reader has everything up to here. Zero for contents and restart.
  Zxid server_zxid{};  ///< The server's last zxid when it sent the batch.
  std::vector<Change> changes;

  /// Nothing newer had happened when it was sent. A stream that starts `after` a zxid gets such a batch as soon as it
  /// has caught up, if only a progress mark.
  bool is_current() const { return position == server_zxid; }
};

/// Every change in a part of the tree, in order, once, with no gap: across reconnects, new sessions and restarts of
/// the server. Any error but a read's own timeout or cancellation ends it; `compacted` says that the server no longer
/// has the changes that come next.
///
/// The contents leave out what lies below a node that the reader may not read. If that node becomes readable, it is
/// `added` with a Stat that has children, which is the cue to list them.
class Stream : public Feed<Batch> {
 public:
  using Feed::Feed;

  /// Of the last batch handed to the reader, or where the stream started: what to pass as `after` to go on from
  /// here. Empty until the contents are loaded.
  std::optional<Zxid> position() const;

  /// The server's last zxid, as of the newest batch that has arrived, read or not.
  Zxid server_zxid() const;
};

}  // namespace rookery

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

  // Set at most one of the next two. With neither, the stream starts with the next change.
  bool contents = false;      ///< Deliver the existing nodes first, and then all changes.
  std::optional<Zxid> after;  ///< Start with the first change that has a higher zxid.
  /// If the server's history begins later than `after`, start there instead of failing with `compacted`. Until the
  /// first batch is read, `Stream::position` then tells where the stream starts. So `{.after = Zxid{}, .or_oldest =
  /// true}` delivers the whole history.
  bool or_oldest = false;

  bool with_data = false;
  /// The merge window for `latest` and `signal` delivery. The server shortens a very long one.
  Millis window{};
  Millis progress{1'000};                    ///< A progress mark comes after this long without a batch.
  std::uint32_t max_changes_per_second = 0;  ///< 0 is no limit.

  std::size_t buffer_bytes = 4 << 20;             ///< The server stops sending while this many bytes are unread.
  std::size_t max_transaction_bytes = 256 << 20;  ///< A larger transaction ends the stream with `reply_too_large`.
};

struct Change {
  Zxid zxid{};  ///< For a node of the initial contents, this is its mzxid.
  ChangeType type{};
  std::string path;
  Stat stat;         ///< The Stat after the change. For a removal, only `czxid` is set.
  std::string data;  ///< Empty unless `with_data` is set.
};

enum class BatchType {
  changes,   ///< Whole transactions, in order. A batch without changes is a progress mark.
  contents,  ///< A part of the initial contents: added nodes, and changes to nodes of earlier parts.
  /// The last part of the contents. All parts, applied in order, give exactly the nodes at `position`.
  loaded,
  /// The connection broke before `loaded`. Discard the parts so far, because the contents start again.
  restart,
  signal,  ///< Something changed up to `position`.
};

struct Batch {
  BatchType type = BatchType::changes;
  /// With this batch, the reader has every change up to this zxid. Zero for `contents` and `restart`.
  Zxid position{};
  Zxid server_zxid{};  ///< The server's last zxid when it sent the batch.
  std::vector<Change> changes;

  /// Whether the server had nothing newer when it sent this batch. A stream that starts `after` a zxid gets such a
  /// batch as soon as it has caught up, even if the batch is only a progress mark.
  bool is_current() const { return position == server_zxid; }
};

/// Delivers the changes in a part of the tree in order, once each and without gaps. It resumes by itself across
/// reconnects, new sessions and restarts of the server. Any error ends the stream, except the timeout or cancellation
/// of a single read. `compacted` means that the server no longer has the next changes. Feed describes ownership and
/// threads.
///
/// The initial contents leave out the descendants of a node that the reader may not read. If that node becomes
/// readable, it arrives as `added` with `num_children` above zero, and the reader must list the children itself.
class Stream : public Feed<Batch> {
 public:
  using Feed::Feed;

  /// The position of the last batch that the reader took, or else the position at which the stream started. Pass it as
  /// `after` to continue from here in a new stream. Empty until the initial contents are loaded.
  std::optional<Zxid> position() const;

  /// The server's last zxid when it sent the newest batch that has arrived, even if that batch is still unread.
  Zxid server_zxid() const;
};

}  // namespace rookery

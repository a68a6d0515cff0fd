#pragma once

// The client's open streams: the position at which each resumes, and the credit that it has granted. It does no I/O.

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/address.hpp"
#include "client/mailbox.hpp"
#include "rookery/stream.hpp"
#include "wire/records.hpp"

namespace rookery::client {

/// The mailbox of a stream. Credit limits its size: the server may send only `buffer_bytes` minus the unread batches.
class StreamBox final : public Mailbox<Batch> {
 public:
  /// `stream_id` must be unique among the streams of one client.
  StreamBox(std::shared_ptr<Loop> loop, std::uint64_t stream_id, std::string server_path, const StreamOptions& how);

  const std::uint64_t id;
  const std::string path;
  const StreamOptions options;
  std::atomic<Zxid> server_zxid{};

  std::size_t unread_bytes() const;
  /// Credit is granted in amounts of at least this size, so that grants are rare.
  std::size_t credit_step() const { return options.buffer_bytes / 4 + 1; }
  std::optional<Zxid> position() const;
  void start_at(Zxid position);

 private:
  bool admit(std::deque<Item>& queued, Item& item) override;
  bool on_taken(const Item& item) override;

  std::size_t unread_bytes_ = 0;
  std::size_t read_since_wake_ = 0;
  std::optional<Zxid> position_;
};

class StreamTable {
 public:
  explicit StreamTable(Chroot chroot) : chroot_(std::move(chroot)) {}

  /// Starts to track a stream, once the server has answered the request that first opened it.
  void add(const std::shared_ptr<StreamBox>& box, Zxid position);
  /// Records which ensemble the stream's positions belong to. The request that reopens the stream names that ensemble.
  void set_ensemble(std::uint64_t id, std::uint64_t ensemble);
  /// Handles one batch, which uses up `frame_bytes` of credit. Returns false if the batch is malformed.
  bool receive(const wire::ReplyHeader& header, wire::Reader body, std::size_t frame_bytes, Generation generation);
  /// Queues a grant of credit if the reader has freed enough space, or a close if the stream has ended.
  void review(std::uint64_t id);
  void end(std::uint64_t id, Error reason);

  /// Returns the requests that `review` has queued.
  std::vector<std::string> take_requests() { return std::exchange(requests_, {}); }
  /// For a new connection, returns the request that resumes each stream, by the stream's id.
  std::map<std::uint64_t, std::string> reopen(Generation generation);

 private:
  struct Entry {
    std::shared_ptr<StreamBox> box;
    /// The position of the last whole batch in the mailbox. The reader gets that batch even if the connection breaks.
    std::optional<Zxid> position;
    std::uint64_t ensemble = 0;
    bool has_contents = false;  ///< Some of the initial contents have arrived, but not all.
    std::int64_t credit = 0;    ///< The credit granted so far, minus the bytes received.
    /// The changes of a transaction whose last batch has not arrived yet.
    std::vector<Change> partial;
    std::size_t partial_bytes = 0;
  };

  static std::int64_t room(const Entry& entry);

  Chroot chroot_;
  std::map<std::uint64_t, Entry> entries_;
  std::vector<std::string> requests_;
};

}  // namespace rookery::client

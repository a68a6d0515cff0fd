#pragma once

// The open streams: where each resumes, and how much credit it has. No I/O.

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

/// Its bound is the credit: the server may send what `buffer_bytes` leaves after the unread batches.
class StreamBox final : public Mailbox<Batch> {
 public:
  StreamBox(std::shared_ptr<Loop> loop, std::string server_path, const StreamOptions& how);

  const std::uint64_t id;
  const std::string path;
  const StreamOptions options;
  std::atomic<Zxid> server_zxid{};

  std::size_t unread_bytes() const;
  /// Credit goes back in pieces of this size.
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

  /// The server has answered the request that first opened `box`.
  void add(const std::shared_ptr<StreamBox>& box, Zxid position);
  /// The stream's positions are those of this ensemble from now on.
  void set_ensemble(std::uint64_t id, std::uint64_t ensemble);
  /// False if the batch is malformed. `frame_bytes` is what it costs in credit.
  bool receive(const wire::ReplyHeader& header, wire::Reader body, std::size_t frame_bytes, Generation generation);
  /// The reader has made room, or has cancelled.
  void review(std::uint64_t id);
  void end(std::uint64_t id, Error reason);

  /// Requests that return credit and close streams.
  std::vector<std::string> take_requests() { return std::exchange(requests_, {}); }
  /// For a new connection: by stream, the request that opens it where it stopped.
  std::map<std::uint64_t, std::string> reopen(Generation generation);

 private:
  struct Entry {
    std::shared_ptr<StreamBox> box;
    /// Of the last whole batch in the box, which the reader gets whatever happens to the connection.
    std::optional<Zxid> position;
    std::uint64_t ensemble = 0;
    bool has_contents = false;  ///< Some, and not yet all.
    std::int64_t credit = 0;    ///< What the server has left once all that was sent has arrived.
    std::vector<Change> partial;
    std::size_t partial_bytes = 0;
  };

  static std::int64_t room(const Entry& entry);

  Chroot chroot_;
  std::map<std::uint64_t, Entry> entries_;
  std::vector<std::string> requests_;
};

}  // namespace rookery::client

#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "base/buffer.hpp"
#include "base/check.hpp"
#include "base/time.hpp"
#include "member/replica/ticket.hpp"
#include "wire/records.hpp"

namespace rookery::member {

/// A client's unanswered requests, in order: the writes that are on their way through the log, and the reads behind
/// them. They are encoded into one buffer, so that queuing a request allocates nothing.
class RequestQueue {
 public:
  struct Request {
    bool is_write = false;
    wire::RequestHeader header;
    std::uint32_t promised_bytes = 0;
    std::int64_t arrived_ns = 0;
    replica::Ticket ticket;  ///< Only a write has one.
    std::string_view body;   ///< Only a read has one. It is valid until the next request is pushed.

    static void fields(auto& self, auto& visit) {
      visit(self.is_write, self.header, self.promised_bytes, self.arrived_ns, self.ticket, self.body);
    }
    std::chrono::nanoseconds age(Instant now) const { return now - Instant(std::chrono::nanoseconds(arrived_ns)); }
  };

  void push_write(wire::RequestHeader header, replica::Ticket ticket, std::size_t body_bytes, Instant arrived) {
    constexpr std::size_t reply_bytes = 128;
    ++writes_in_flight_;
    largest_write_ = std::max(largest_write_, body_bytes);
    push({true, header, static_cast<std::uint32_t>(reply_bytes + body_bytes), nanoseconds_of(arrived), ticket});
  }

  void push_read(wire::RequestHeader header, std::string_view body, std::size_t reply_bytes, Instant arrived) {
    // The minimum limits how many reads can be queued, in case their nodes grow before the reads run.
    constexpr std::size_t least_reply_bytes = 256;
    const std::size_t promised = std::max(reply_bytes, least_reply_bytes) + body.size();
    promised_read_bytes_ += promised;
    push({false, header, static_cast<std::uint32_t>(promised), nanoseconds_of(arrived), {}, body});
  }

  /// Removes the first request, which must be the write that was given `ticket`.
  Request pop_write(replica::Ticket ticket) {
    const Request write = pop();
    ROOKERY_CHECK(write.is_write && write.ticket == ticket);
    end_write();
    return write;
  }

  bool starts_with_read() const { return !empty() && !wire::Reader(requests_.view()).read<bool>(); }
  Request pop_read() {
    ROOKERY_CHECK(starts_with_read());
    const Request read = pop();
    promised_read_bytes_ -= read.promised_bytes;
    return read;
  }
  Request front() const { return wire::Reader(requests_.view()).read<Request>(); }

  /// Drops the requests of a client that has gone. Its writes stay in flight until `end_write` is called for each.
  void drop_requests() {
    requests_ = Buffer();
    promised_bytes_ = 0;
    promised_read_bytes_ = 0;
  }
  void end_write() {
    ROOKERY_CHECK(writes_in_flight_ > 0);
    --writes_in_flight_;
    if (writes_in_flight_ == 0) largest_write_ = 0;
  }

  bool empty() const { return requests_.empty(); }
  std::size_t writes_in_flight() const { return writes_in_flight_; }
  /// The memory that answering all of the requests is expected to take.
  std::size_t promised_bytes() const { return promised_bytes_; }
  /// The size of the largest write in flight. A read that waits behind that write may return as much data.
  std::size_t largest_write() const { return largest_write_; }

  std::size_t size_bytes() const { return requests_.size(); }
  /// Includes the replies to the queued reads, since those may have to be made whether or not there is room.
  std::size_t held_bytes() const { return requests_.capacity() + promised_read_bytes_; }
  void free_if_idle() {
    if (requests_.empty()) requests_.shrink();
  }

 private:
  static std::int64_t nanoseconds_of(Instant time) { return time.time_since_epoch().count(); }

  void push(const Request& request) {
    wire::write(requests_, request);
    promised_bytes_ += request.promised_bytes;
  }

  Request pop() {
    wire::Reader reader(requests_.view());
    const auto request = reader.read<Request>();
    ROOKERY_CHECK(reader.ok());
    requests_.consume(requests_.size() - reader.rest().size());
    promised_bytes_ -= request.promised_bytes;
    return request;
  }

  Buffer requests_;
  std::size_t writes_in_flight_ = 0;
  std::size_t promised_bytes_ = 0;
  std::size_t promised_read_bytes_ = 0;
  std::size_t largest_write_ = 0;
};

}  // namespace rookery::member

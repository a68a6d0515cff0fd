#pragma once

// The requests that a member answers from its own state. Their rows in wire/operations.def are the ROOKERY_READ rows.

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

#include "member/requests/client_session.hpp"
#include "member/requests/read_context.hpp"
#include "member/service.hpp"
#include "wire/records.hpp"

namespace rookery::member {

/// Appends the whole reply to the client's output, and sets the read's watch in the same step. With `is_short_of_room`,
/// the reply refers to node data of 1 KiB or more instead of copying it. The usual threshold is 32 KiB.
void answer_read(Service& service, ClientSession& client, wire::RequestHeader header, std::string_view body,
                 bool is_short_of_room = false);

/// A read whose reply is made in slices. No command may be applied until it is done.
class LongRead {
 public:
  LongRead(const Service& service, wire::RequestHeader header, std::string_view body, std::size_t expected_bytes);

  /// Does one slice. Returns true once it has appended the reply to the client's output.
  bool resume(Service& service, ClientSession& client);
  std::size_t held_bytes() const { return body_.size() + std::max(frame_.capacity(), expected_bytes_); }

 private:
  wire::OpCode op_;
  std::string body_;
  std::size_t expected_bytes_;
  Buffer frame_;
  std::size_t error_offset_ = 0;
  ReadProgress progress_;
};

/// Estimates how many bytes the reply would have now. For a search among siblings, it counts the bytes of their names.
/// A value that is among `shared_values` does not count.
std::size_t estimate_read(const Service& service, const watch::Watcher& watcher, wire::OpCode op, std::string_view body,
                          const watch::SharedValues* shared_values = nullptr);

/// Whether the read could see a part of a transaction that has paused.
bool must_await_transaction(const Service& service, wire::OpCode op, std::string_view body);

/// Whether the body of an open_stream asks to start at a zxid that this member has not reached yet.
bool starts_ahead(const Service& service, std::string_view body);

}  // namespace rookery::member

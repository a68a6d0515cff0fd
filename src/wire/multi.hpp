#pragma once

// The framing of multi and multi_read. A request and its reply are both a series of parts that ends with
// `end_of_multi`. Each part starts with a MultiHeader.

#include <string_view>

#include "wire/records.hpp"

namespace rookery::wire {

struct MultiHeader {
  OpCode op = OpCode::error;
  bool done = false;
  Error error = Error::system_error;  ///< Requests leave this field at -1.

  static void fields(auto& self, auto& visit) { visit(self.op, self.done, self.error); }
};

inline constexpr MultiHeader end_of_multi{.done = true};

/// Writes a result of the type `error`. When a multi fails, all its results have that type, and the parts before the
/// failed one get the code `ok`.
inline void write_error_part(Buffer& out, Error error) { write(out, MultiHeader{OpCode::error, false, error}, error); }

/// Given the results of a multi, returns the error of the part that failed, or `ok` if the multi has succeeded.
Error failure_of_multi(std::string_view results);

/// Calls `read_part(op, reader)` for each part of a request. That function must read the part's body, or else fail the
/// reader. Returns false if the request is malformed.
template <class ReadPart>
bool for_each_part(std::string_view request, ReadPart&& read_part) {
  Reader reader(request);
  for (;;) {
    const auto header = reader.read<MultiHeader>();
    if (header.done || !reader.ok()) return reader.ok();
    read_part(header.op, reader);
  }
}

}  // namespace rookery::wire

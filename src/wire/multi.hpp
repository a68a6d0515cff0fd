#pragma once

// multi and multi_read: in both directions, parts that each start with a header, and then `end_of_multi`.

#include <cstdint>
#include <string_view>
#include <variant>
#include <vector>

#include "wire/records.hpp"

namespace rookery::wire {

struct MultiHeader {
  OpCode op = OpCode::error;
  bool done = false;
  Error error = Error::system_error;  ///< Requests leave it at -1.

  static void fields(auto& self, auto& visit) { visit(self.op, self.done, self.error); }
};

inline constexpr MultiHeader end_of_multi{.done = true};

/// A result that is an error, `ok` included: that is what the parts before a failed one get.
inline void write_error_part(Buffer& out, Error error) { write(out, MultiHeader{OpCode::error, false, error}, error); }

/// The error of the part at fault, given the results of a multi. It is `ok` if the multi has succeeded.
Error failure_of_multi(std::string_view results);

/// A request on one node, alone or as a part of a multi. A create without a time to live has -1 there.
struct Operation {
  OpCode op{};
  std::variant<CreateTtlRequest, VersionRequest, SetDataRequest, SetAclRequest, ReadRequest> request;
};

/// Fails `reader` if `op` is not a request on one node.
Operation read_operation(Reader& reader, OpCode op);

/// Fills `parts` from the body of `op`, which is multi or multi_read. False if it holds what `op` does not take.
bool decode_multi(OpCode op, std::string_view body, std::vector<Operation>& parts);

}  // namespace rookery::wire

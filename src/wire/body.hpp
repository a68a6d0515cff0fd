#pragma once

// Decodes the body of a request into the type that its row in operations.def names.

#include <string_view>
#include <type_traits>

#include "base/proto.hpp"
#include "wire/jute.hpp"

namespace rookery::wire {

/// For a request that has no arguments. Any bytes after its header are ignored.
struct NoBody {
  static void fields(auto& /*self*/, auto& visit) { visit(); }
};

/// `Body` is a jute value, a protobuf message, or Raw for a handler that decodes the bytes itself. A malformed body
/// fails `reader`. Only a jute value can be a part of a multi, because the other two extend to the end of the frame.
template <class Body>
Body read_body(Reader& reader) {
  if constexpr (std::is_same_v<Body, Raw>) {
    return {reader.rest()};
  } else if constexpr (requires(Body message) { message.ByteSizeLong(); }) {
    Body message;
    if (!parse(message, reader.rest())) reader.fail();
    return message;
  } else {
    return reader.read<Body>();
  }
}

}  // namespace rookery::wire

#pragma once

// Helpers that parse protobuf messages from string views, and serialize them into a Buffer or a RecordSet.

#include <cstdint>
#include <string_view>

#include "base/check.hpp"
#include "base/durable.hpp"

namespace rookery {

template <class Message>
[[nodiscard]] bool parse(Message& message, std::string_view bytes) {
  return message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

/// Parses bytes that Rookery itself wrote and that a checksum has protected since. A failure is a bug, so it aborts.
template <class Message>
Message parse_own(std::string_view bytes) {
  Message message;
  ROOKERY_CHECK(parse(message, bytes));
  return message;
}

template <class Message>
void append(Buffer& out, const Message& message) {
  message.SerializeWithCachedSizesToArray(reinterpret_cast<std::uint8_t*>(out.extend(message.ByteSizeLong())));
}

template <class Message>
void put_record(RecordSet& records, Table table, std::uint64_t id, const Message& message) {
  message.SerializeWithCachedSizesToArray(
      reinterpret_cast<std::uint8_t*>(records.put(table, id, message.ByteSizeLong())));
}

}  // namespace rookery

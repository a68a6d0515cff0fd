#pragma once

// Protobuf messages to and from our views and records.

#include <cstdint>
#include <string_view>

#include "base/check.hpp"
#include "base/durable.hpp"

namespace rookery {

template <class Message>
[[nodiscard]] bool parse(Message& message, std::string_view bytes) {
  return message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

/// For bytes that Rookery wrote and a checksum has guarded since.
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

#pragma once

// Encodes and decodes the messages of wire/extension.proto, so that callers need not include protobuf.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "rookery/members.hpp"
#include "rookery/operations.hpp"
#include "rookery/status.hpp"

namespace rookery::client {

/// Parses the data of the node `wire::extensions_path`, which is a list of names separated by spaces.
Features parse_features(std::string_view names);

std::string open_stream_frame(std::uint64_t id, std::string_view path, const StreamOptions& options,
                              std::uint64_t credit, std::uint64_t ensemble = 0);
std::string grant_credit_frame(std::uint64_t id, std::uint64_t credit);
std::string close_stream_frame(std::uint64_t id);
std::string list_page_frame(std::string_view path, std::string_view after, const PageOptions& options);
std::string watch_predecessor_frame(std::string_view path, std::string_view contains);
std::string change_members_frame(const op::ChangeMembers& change);
std::string hand_over_frame(std::uint64_t to);

struct StreamStart {
  Zxid position{};
  std::uint64_t ensemble = 0;
};

// Each `parse_` function returns nothing if the body is malformed.
std::optional<StreamStart> parse_stream_opened(std::string_view body);
std::optional<Page> parse_page(std::string_view body);
std::optional<std::string> parse_predecessor(std::string_view body);
/// When a Rookery server refuses a request at one of its limits, it sends an error code that stock clients know, and
/// appends the exact code to the frame. Returns the exact code if `rest` holds one, and otherwise `sent`.
Error exact_error(Error sent, std::string_view rest);

std::optional<Members> parse_members(std::string_view body);
std::optional<MembersChanged> parse_members_changed(std::string_view body);

}  // namespace rookery::client

#pragma once

// The common requests, encoded. Any other is `Request{op, wire::encode(record)}`.

#include <string>
#include <string_view>
#include <vector>

#include "wire/records.hpp"

namespace rookery::test {

struct Request {
  wire::OpCode op{};
  std::string body;
};

namespace request {

Request create(std::string_view path, wire::Bytes data = "", CreateMode mode = CreateMode::persistent,
               const Acl& acl = open_acl());
Request remove(std::string_view path, std::int32_t version = any_version);
Request check(std::string_view path, std::int32_t version = any_version);
Request set_data(std::string_view path, wire::Bytes data, std::int32_t version = any_version);
Request set_acl(std::string_view path, const Acl& acl);
Request multi(const std::vector<Request>& parts);
Request exists(std::string_view path, bool watch = false);
Request get_data(std::string_view path, bool watch = false);
Request get_children(std::string_view path, bool watch = false);
Request add_watch(std::string_view path, wire::AddWatchMode mode);
inline Request ping() { return {wire::OpCode::ping}; }
inline Request close_session() { return {wire::OpCode::close_session}; }

}  // namespace request
}  // namespace rookery::test

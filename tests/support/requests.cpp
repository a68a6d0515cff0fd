#include "support/requests.hpp"

#include "wire/multi.hpp"

namespace rookery::test::request {

using wire::encode;
using wire::OpCode;

Request create(std::string_view path, wire::Bytes data, CreateMode mode, const Acl& acl) {
  return {OpCode::create, encode(path, data, acl, mode)};
}

Request remove(std::string_view path, std::int32_t version) { return {OpCode::remove, encode(path, version)}; }
Request check(std::string_view path, std::int32_t version) { return {OpCode::check, encode(path, version)}; }

Request set_data(std::string_view path, wire::Bytes data, std::int32_t version) {
  return {OpCode::set_data, encode(path, data, version)};
}

Request set_acl(std::string_view path, const Acl& acl) { return {OpCode::set_acl, encode(path, acl, any_version)}; }

Request multi(const std::vector<Request>& parts) {
  std::string body;
  for (const Request& part : parts) body += encode(wire::MultiHeader{part.op}) + part.body;
  return {OpCode::multi, body + encode(wire::end_of_multi)};
}

Request exists(std::string_view path, bool watch) { return {OpCode::exists, encode(path, watch)}; }
Request get_data(std::string_view path, bool watch) { return {OpCode::get_data, encode(path, watch)}; }
Request get_children(std::string_view path, bool watch) { return {OpCode::get_children, encode(path, watch)}; }
Request add_watch(std::string_view path, wire::AddWatchMode mode) { return {OpCode::add_watch, encode(path, mode)}; }

}  // namespace rookery::test::request

#pragma once

#include <string>
#include <string_view>

#include "base/result.hpp"
#include "member/service.hpp"

namespace rookery::member {

/// A read being answered. A handler adds the body of the reply to `out`, or returns an error.
struct Request {
  Service& service;
  watch::Watcher& watcher;
  std::string_view body;
  Buffer& out = watcher.output.frame_buffer();

  Result<const state::Node*> open(std::string_view path, std::int32_t permissions = permission::read) const {
    const state::Node* node = service.machine.tree().find(path);
    if (node == nullptr) return Error::no_node;
    if (!node->acl->permits(watcher.caller, permissions)) return Error::no_auth;
    return node;
  }

  Error set_watch(std::string_view path, watch::Kinds kinds) const {
    return service.watches.add(watcher, path, kinds) ? Error::ok : service.allowance.refusal();
  }
};

// In extensions.cpp.
Error open_stream(const Request& request);
Error grant_credit(const Request& request);
Error close_stream(const Request& request);
Error list_page(const Request& request);
Error watch_predecessor(const Request& request);
/// The node among whose children that request looks; empty if it is invalid.
std::string queue_of(std::string_view body);

}  // namespace rookery::member

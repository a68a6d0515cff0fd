#pragma once

// Validates and encodes operations. This runs on the caller's thread, not on the I/O thread.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/address.hpp"
#include "client/streams.hpp"
#include "client/watches.hpp"
#include "rookery/members.hpp"
#include "rookery/operations.hpp"
#include "rookery/status.hpp"
#include "wire/frame.hpp"

namespace rookery::client {

/// Encodes a request with its length prefix. Its xid is zero until `append_request` fills it in.
template <class... Fields>
std::string request_frame(wire::OpCode op, const Fields&... fields) {
  const wire::RequestHeader header{0, op};
  return wire::encode(static_cast<std::int32_t>(wire::encoded_size(header, fields...)), header, fields...);
}

/// The xid that the protocol fixes for the request in `frame`. Only a ping and an `auth` request have one.
std::optional<std::int32_t> reserved_xid(std::string_view frame);

/// Appends a frame from `request_frame` to `output`, and fills in its xid.
void append_request(Buffer& output, std::string_view frame, std::int32_t xid);

/// The bytes of a set_watches2 request besides its paths: a header (8), a zxid (8), five counts (20) and a flag (1).
inline constexpr std::size_t set_watches_overhead = 37;

/// An encoded operation, with all that the session needs to know about it.
struct Request {
  std::string frame;
  Error refusal = Error::ok;    ///< If this is not `ok`, the request fails with it and is not sent.
  Error tolerated = Error::ok;  ///< A server error that counts as success, as `no_node` does for Exists.
  bool is_write = false;
  /// The feature that the server must have, if any. Without it the request fails with `unsupported`.
  bool Features::* needs = nullptr;

  // The session records the following when the request succeeds, so that it can restore them on a new connection.
  std::shared_ptr<WatchBox> watch;
  WatchKey watch_key;
  std::string watch_parent;  ///< For WatchPredecessor, whose reply names the watched node: that node's parent.
  std::shared_ptr<StreamBox> stream;
  bool is_auth = false;
};

Request encode(const op::Create& create, const Chroot& chroot);
Request encode(const op::Remove& remove, const Chroot& chroot);
Request encode(const op::Set& set, const Chroot& chroot);
Request encode(const op::Get& get, const Chroot& chroot);
Request encode(const op::GetChildren& list, const Chroot& chroot);
Request encode(const op::Exists& exists, const Chroot& chroot);
Request encode(const op::GetAcl& get, const Chroot& chroot);
Request encode(const op::Sync& sync, const Chroot& chroot);
Request encode(const op::CountDescendants& count, const Chroot& chroot);
Request encode(const op::GetEphemerals& get, const Chroot& chroot);
Request encode(const op::SetAcl& set, const Chroot& chroot);
Request encode(const op::Multi& multi, const Chroot& chroot);
Request encode(const op::MultiRead& multi, const Chroot& chroot);
Request encode(const op::AddWatch& add, const Chroot& chroot);
Request encode(const op::IsWatched& ask, const Chroot& chroot);
Request encode(const op::AddAuth& add, const Chroot& chroot);
Request encode(const op::WhoAmI& ask, const Chroot& chroot);
Request encode(const op::GetConfig& get, const Chroot& chroot);
Request encode(const op::Reconfig& reconfig, const Chroot& chroot);
Request encode(const op::OpenStream& open, std::shared_ptr<StreamBox> box);
Request encode(const op::ListPage& list, const Chroot& chroot);
Request encode(const op::WatchPredecessor& find, const Chroot& chroot);
Request encode(const op::ListMembers& list, const Chroot& chroot);
Request encode(const op::ChangeMembers& change, const Chroot& chroot);
Request encode(const op::HandOver& ask, const Chroot& chroot);

std::string auth_frame(const Credentials& credentials);
std::vector<std::string> auth_frames(const std::vector<Credentials>& all);

}  // namespace rookery::client

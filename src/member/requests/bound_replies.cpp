#include "member/requests/bound_replies.hpp"

#include "wire/multi.hpp"

namespace rookery::member {
namespace {

/// The Java, C, Go and kazoo clients all know these two codes, and none of them retries after either. ZooKeeper never
/// sends APIError, so that code cannot be mistaken for another failure.
Error stock_code_for(Bound bound) { return bound == Bound::acl_bytes ? Error::invalid_acl : Error::api_error; }

/// The results of a failed multi, with `to` in place of `from`.
std::string with_error_replaced(std::string_view results, Error from, Error to) {
  Buffer replaced;
  wire::Reader reader(results);
  while (!reader.read<wire::MultiHeader>().done) {
    const auto error = reader.read<Error>();
    ROOKERY_CHECK(reader.ok());
    wire::write_error_part(replaced, error == from ? to : error);
  }
  wire::write(replaced, wire::end_of_multi);
  return std::string(replaced.view());
}

}  // namespace

std::optional<Bound> bound_of(Error error) {
  switch (error) {
    case Error::tree_full:
      return Bound::tree_bytes;
    case Error::sequence_exhausted:
      return Bound::sequence_number;
    case Error::acl_too_large:
      return Bound::acl_bytes;
    case Error::reply_refused:
      return Bound::reply_bytes;
    case Error::connection_watches_full:
      return Bound::connection_watch_bytes;
    case Error::watches_full:
      return Bound::watch_bytes;
    default:
      return std::nullopt;
  }
}

std::optional<BoundReply> reply_at_bound(Service& service, const ClientSession& client, wire::OpCode op, Error error,
                                         std::string_view body) {
  const bool has_results = op == wire::OpCode::multi && error == Error::ok;
  const Error exact = has_results ? wire::failure_of_multi(body) : error;
  const std::optional<Bound> bound = bound_of(exact);
  if (!bound) return std::nullopt;
  service.bounds.note_refusal(*bound, client.peer.address, service.now.steady);

  const Error stock = stock_code_for(*bound);
  BoundReply reply = has_results ? BoundReply{Error::ok, with_error_replaced(body, exact, stock)} : BoundReply{stock};
  if (client.knows_extensions) reply.body += wire::encode(exact);
  return reply;
}

}  // namespace rookery::member

#pragma once

// What the client port and the peer port have in common. Only for files that include Asio anyway.

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <string>
#include <tuple>

namespace rookery::net {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;
using TcpSocket = asio::basic_stream_socket<tcp, asio::io_context::executor_type>;

/// An IPv4 client of a socket that takes both kinds keeps its dotted address, which is what ACLs name.
inline std::string text_of(const asio::ip::address& address) {
  if (address.is_v4()) return address.to_string();
  if (address.to_v6().is_v4_mapped())
    return asio::ip::make_address_v4(asio::ip::v4_mapped, address.to_v6()).to_string();
  return asio::ip::address_v6(address.to_v6().to_bytes()).to_string();
}

/// Of both kinds, where the kernel has both.
inline tcp::endpoint every_interface(asio::io_context& io, std::uint16_t port) {
  error_code error;
  std::ignore = TcpSocket(io).open(tcp::v6(), error);
  return {error ? tcp::v4() : tcp::v6(), port};
}

/// A negative `backlog` is the system's maximum. Throws boost::system::system_error.
inline void listen_on(tcp::acceptor& acceptor, const tcp::endpoint& endpoint, int backlog = -1) {
  acceptor.open(endpoint.protocol());
  acceptor.set_option(tcp::acceptor::reuse_address(true));
  if (endpoint.address().is_v6()) acceptor.set_option(asio::ip::v6_only(false));
  acceptor.bind(endpoint);
  acceptor.listen(backlog < 0 ? std::numeric_limits<int>::max() : backlog);
}

/// Makes a connected socket send at once and never block. Returns its other end.
inline tcp::endpoint prepare(TcpSocket& socket, error_code& error) {
  tcp::endpoint peer = socket.remote_endpoint(error);
  if (!error) std::ignore = socket.non_blocking(true, error);
  if (!error) std::ignore = socket.set_option(tcp::no_delay(true), error);
  return peer;
}

}  // namespace rookery::net

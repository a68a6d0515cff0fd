#include "server/rehearsal.hpp"

#include <algorithm>
#include <set>
#include <vector>

#include "net/asio_tcp.hpp"
#include "security/sasl.hpp"
#include "server/admin_token.hpp"
#include "server/clients/http_port.hpp"
#include "server/clients/listener.hpp"
#include "server/peers/peer_links.hpp"

namespace rookery::server {
using namespace net;
namespace {

std::vector<std::uint16_t*> own_ports(config::Config& config) {
  std::vector<std::uint16_t*> ports;
  if (config.has_plain_port) ports.push_back(&config.client_port);
  if (config.secure_port) ports.push_back(&*config.secure_port);
  if (config.http.port) ports.push_back(&*config.http.port);
  for (ServerLine& line : config.settings.servers) {
    if (line.id == config.settings.member) ports.push_back(&line.peer_port);
  }
  return ports;
}

bool can_bind(asio::io_context& io, std::uint16_t port) {
  const tcp::endpoint endpoint = every_interface(io, port);
  tcp::acceptor probe(io, endpoint.protocol());
  probe.set_option(tcp::acceptor::reuse_address(true));
  if (endpoint.address().is_v6()) probe.set_option(asio::ip::v6_only(false));
  error_code error;
  return !probe.bind(endpoint, error);
}

/// If the rehearsal listened on the real ports, whoever waits for the server would take it for the server. So it uses
/// ports of the kernel's choosing, and keeps a real one only where that may fail, to get the start's own message.
void stand_in_for_ports(asio::io_context& io, config::Config& config, BusyPorts busy_ports) {
  const std::vector<std::uint16_t*> ports = own_ports(config);
  std::multiset<std::uint16_t> numbers;
  for (const std::uint16_t* port : ports) numbers.insert(*port);
  for (std::uint16_t* port : ports) {
    if (busy_ports == BusyPorts::ignore || (numbers.count(*port) == 1 && can_bind(io, *port))) *port = 0;
  }
}

}  // namespace

void rehearse_start(config::Config config, BusyPorts busy_ports) {
  asio::io_context io{1};  // It never runs, so nothing is accepted or dialled.
  stand_in_for_ports(io, config, busy_ports);
  Listener listener(io, config);
  const PeerLinks peer_links(io, config, /*disk_id=*/1, {});
  const HttpPort http_port(io, config, listener, {});
  if (config.sasl.is_on()) const security::SaslServer sasl(config.sasl);
  if (exists(admin_token_file(config.data_dir))) read_admin_token(config.data_dir);
}

}  // namespace rookery::server

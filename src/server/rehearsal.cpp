#include "server/rehearsal.hpp"

#include <algorithm>
#include <boost/asio/io_context.hpp>
#include <set>
#include <vector>

#include "net/net.hpp"
#include "security/sasl.hpp"
#include "server/admin_token.hpp"
#include "server/clients/http_port.hpp"
#include "server/clients/listener.hpp"
#include "server/peers/peer_links.hpp"

namespace rookery::server {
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

/// If the rehearsal listened on the real ports, a script that waits for the server would mistake it for the server. So
/// each port is replaced by 0, which lets the kernel choose. A port that is busy or listed twice is kept, so that the
/// rehearsal fails with the same message as a real start.
void stand_in_for_ports(net::Loop& io, config::Config& config, BusyPorts busy_ports) {
  const std::vector<std::uint16_t*> ports = own_ports(config);
  std::multiset<std::uint16_t> numbers;
  for (const std::uint16_t* port : ports) numbers.insert(*port);
  for (std::uint16_t* port : ports) {
    if (busy_ports == BusyPorts::ignore || (numbers.count(*port) == 1 && net::can_bind(io, *port))) *port = 0;
  }
}

}  // namespace

void rehearse_start(config::Config config, BusyPorts busy_ports) {
  net::Loop io{1};  // It never runs, so nothing is accepted or dialled.
  stand_in_for_ports(io, config, busy_ports);
  net::Threads no_threads(io, 0);
  Sockets sockets(no_threads, config);
  const Listener listener(sockets, config);
  const PeerLinks peer_links(io, config, /*disk_id=*/1, {});
  const HttpPort http_port(sockets, config, {});
  if (config.sasl.is_on()) const security::SaslServer sasl(config.sasl);
  if (exists(admin_token_file(config.data_dir))) read_admin_token(config.data_dir);
}

}  // namespace rookery::server

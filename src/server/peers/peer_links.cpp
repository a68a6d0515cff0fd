#include "server/peers/peer_links.hpp"

#include <algorithm>
#include <list>
#include <map>
#include <random>

#include "base/address.hpp"
#include "base/clock.hpp"
#include "base/limits.hpp"
#include "server/peers/peer.pb.h"
#include "server/peers/peer_channel.hpp"
#include "server/peers/peer_port.hpp"

namespace rookery::server {
namespace {

/// Time is counted in ticks that really happened, so that a stall of our own is held against nobody.
constexpr Millis tick{100};
constexpr int ticks_to_connect = 15;
constexpr int ticks_to_greet = 50;
constexpr int ticks_of_silence = 50;
/// A second connection with a member waits to see what becomes of the first. The first stays if it is still heard
/// after the former time, and gives way once it has been silent for the latter.
constexpr int ticks_to_prove_alive = 3;
constexpr int ticks_to_give_way = 10;
/// A link that lasted this long was no failed attempt.
constexpr int ticks_to_settle = 10;

constexpr Millis first_retry{2};
constexpr Millis slowest_retry{250};
/// A restart, or two members dialling each other at once, costs a few attempts that are worth no word.
constexpr unsigned quiet_failures = 5;

/// Accepted connections that are not yet links. One more closes the oldest.
constexpr std::size_t most_strangers = 32;
constexpr std::size_t most_links = 256;
/// Beside jute.maxbuffer.
constexpr std::size_t message_overhead_bytes = 4 * limits::mib;
/// Beside one message. Senders watch `backlog`, so only a peer that talks and never reads gets here.
constexpr std::size_t most_backlog_bytes = 256 * limits::mib;

std::uint64_t random_number() {
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>()(source);
}

}  // namespace

struct PeerLinks::Hub {
  Hub(net::Loop& io, const config::Config& config, std::uint64_t disk_id, Handlers given);

  Connection* link_to(MemberId id) const {
    const auto found = links.find(id);
    return found == links.end() ? nullptr : found->second;
  }
  Dialler* dialler_of(MemberId id) const {
    const auto found = diallers.find(id);
    return found == diallers.end() ? nullptr : found->second.get();
  }

  void accept(net::Socket socket);
  Connection& add(net::Socket socket, const ServerLine* dialled);
  void on_tick();
  void on_linked(Connection& link);
  void on_unlinked(MemberId id, bool had_settled, const std::string& reason);

  net::Loop& loop;
  const MemberId self;
  const std::uint64_t disk;
  const std::uint64_t process = random_number();
  const std::size_t most_message_bytes;
  const Handlers handlers;
  PeerSecurity security;

  /// Oldest first. A closed one may still be on the stack, so it stays until the next tick or the next stranger.
  std::list<std::unique_ptr<Connection>> connections;
  std::map<MemberId, Connection*> links;
  std::map<MemberId, std::unique_ptr<Dialler>> diallers;
  PeerPort port;
  std::optional<net::Timer> ticker;
  Complaints about_strangers;  ///< Apart, so that they cannot drown the others.
  Complaints about_members;
  LogLimit changes;
};

/// Keeps dialling one listed member while there is no link with it.
class PeerLinks::Dialler {
 public:
  Dialler(Hub& hub, ServerLine line) : hub_(hub), line_(std::move(line)) {
    if (hub_.link_to(line_.id) == nullptr) dial();
  }
  ~Dialler() { stop(); }

  const ServerLine& line() const { return line_; }
  void stop();
  /// Its connection has become the link, and is no longer its to close.
  void release() { attempt_ = nullptr; }

  void start_again(bool afresh) {
    if (afresh) failures_ = 0;
    const Millis delay = std::min(first_retry * (1 << std::min(failures_++, 10U)), slowest_retry);
    retry_.emplace(hub_.loop, delay, [this] { dial(); });
  }

  void on_failed(const std::string& reason, bool is_fault) {
    attempt_ = nullptr;
    if (!reason.empty() && (is_fault || failures_ >= quiet_failures)) {
      hub_.about_members.add(fmt::format("no link with member {} at {}: {}", line_.id,
                                         host_and_port(line_.host, line_.peer_port), reason));
    }
    start_again(false);
  }

 private:
  void dial() {
    if (const std::string objection = hub_.security.objection_to(line_.host); !objection.empty())
      return on_failed(objection, true);
    lookup_.emplace(hub_.loop, line_.host, [this](const net::Addresses& addresses) {
      if (addresses.found.empty()) return on_failed(addresses.error, false);
      const std::string& address = addresses.found[dials_++ % addresses.found.size()];
      if (const std::string objection = hub_.security.objection_to(address); !objection.empty())
        return on_failed(objection, true);
      attempt_ = &hub_.add(net::Socket(hub_.loop, address, line_.peer_port), &line_);
    });
  }

  Hub& hub_;
  ServerLine line_;
  unsigned failures_ = 0;
  std::size_t dials_ = 0;
  std::optional<net::Timer> retry_;
  std::optional<net::Lookup> lookup_;
  Connection* attempt_ = nullptr;
};

/// A channel on its way to being the link with a member, and then that link.
///
/// After the hellos, the member with the higher id agrees first, and may agree to several connections. The other has
/// the last word, and agrees to one. So both keep the same one, whoever dialled it.
class PeerLinks::Connection final : public PeerChannel {
 public:
  Connection(Hub& hub, net::Socket socket, const ServerLine* dialled)
      : PeerChannel(std::move(socket), dialled != nullptr, hub.security.current_tls()),
        hub_(hub),
        dialled_(dialled != nullptr ? dialled->id : 0) {}

  MemberId peer() const { return hello_.from(); }
  bool is_stranger() const { return !is_closed() && !is_dialler() && stage_ != Stage::linked; }

  void send_message(std::string_view message) {
    is_overrun_ = is_overrun_ || backlog() > most_backlog_bytes + hub_.most_message_bytes;
    if (!is_overrun_) send(message);
  }

  void on_tick() {
    ++ticks_;
    silent_ticks_ = take_sign_of_life() ? 0 : silent_ticks_ + 1;
    if (stage_ == Stage::linked) {
      if (silent_ticks_ >= ticks_of_silence) end(Ending::lost, "it has been silent for 5 s");
      if (is_overrun_) end(Ending::fault, "it does not read what it is sent");
    } else if (ticks_ >= (is_connected() ? ticks_to_greet : ticks_to_connect)) {
      end(Ending::lost, "it does not answer");
    } else if (stage_ == Stage::waiting) {
      contend();
    }
  }

  /// Gives our verdict, unless a link with that member stands in the way.
  void agree_if_free() {
    stage_ = Stage::waiting;
    if (hub_.link_to(peer()) != nullptr) return;
    if (hub_.links.size() >= most_links) return refuse(fmt::format("member {} has too many links", hub_.self));
    send(proto::Verdict().SerializeAsString());
    stage_ = Stage::agreed;
    if (has_last_word()) become_link();
  }

 private:
  enum class Stage {
    greeting,
    checking,   ///< Whether the host that it names is the one that it dials from.
    listening,  ///< For the other's verdict, before ours.
    waiting,    ///< For the link that stands to end, or to prove alive.
    agreed,
    refused,  ///< The other end closes, once it has read why.
    linked,
  };

  bool has_last_word() const { return hub_.self < peer(); }

  void on_open() override {
    proto::Hello hello;
    hello.set_from(hub_.self);
    if (is_dialler()) hello.set_to(dialled_);
    hello.set_disk(hub_.disk);
    hello.set_process(hub_.process);
    hello.set_host(hub_.port.host());
    send(hello.SerializeAsString());
  }

  void on_frame(std::string_view frame) override {
    if (stage_ == Stage::linked) return hub_.handlers.on_message(peer(), frame);
    if (stage_ == Stage::greeting) {
      if (parse_whole(hello_, frame) && peer() != 0) return on_hello();
    } else if (proto::Verdict verdict; parse_whole(verdict, frame)) {
      return on_verdict(verdict);
    }
    end(Ending::fault, "its greeting makes no sense");
  }

  /// Unlike `parse`, it keeps protobuf from logging what is missing.
  static bool parse_whole(google::protobuf::MessageLite& message, std::string_view frame) {
    return message.ParsePartialFromArray(frame.data(), static_cast<int>(frame.size())) && message.IsInitialized();
  }

  void on_hello() {
    if (hello_.process() == hub_.process)
      return end(Ending::lost, fmt::format("that address leads back to this member, {}", hub_.self));
    if (peer() == hub_.self) return refuse(repeated_id(hub_.disk));
    const MemberId sought = is_dialler() ? dialled_ : hello_.to();
    if (const MemberId reached = is_dialler() ? peer() : hub_.self; sought != reached) {
      return refuse(fmt::format("the address given for member {} leads to member {}; check the server lines and myid",
                                sought, reached));
    }
    check_host();
  }

  /// A certificate must be for the member's listed host, for the address that it has, or for a name of that address.
  void check_host() {
    const Dialler* listed = hub_.dialler_of(peer());
    const bool is_checked = is_dialler() ? hub_.security.checks_dialled_hosts() : hub_.security.checks_dialling_hosts();
    if (!is_checked || certifies(remote_address()) || (listed != nullptr && certifies(listed->line().host)))
      return on_checked();

    const std::string refusal =
        fmt::format("the certificate of member {} is not for its host {} (ssl.quorum.hostnameVerification)", peer(),
                    listed != nullptr ? listed->line().host : remote_address());
    if (is_dialler() || !certifies(hello_.host())) return refuse(refusal);
    stage_ = Stage::checking;
    lookup_.emplace(hub_.loop, hello_.host(), [this, refusal](const net::Addresses& addresses) {
      if (!is_closed()) std::ranges::count(addresses.found, remote_address()) > 0 ? on_checked() : refuse(refusal);
    });
  }

  void on_checked() {
    stage_ = Stage::listening;
    if (!has_last_word() || other_agrees_) agree_if_free();
  }

  void on_verdict(const proto::Verdict& verdict) {
    if (verdict.has_refusal()) return end(Ending::fault, verdict.refusal());
    other_agrees_ = true;
    if (stage_ == Stage::listening) return agree_if_free();
    if (stage_ != Stage::agreed) return;
    if (Connection* old = hub_.link_to(peer())) {
      if (old->hello_.process() != hello_.process()) return end(Ending::fault, repeated_id(old->hello_.disk()));
      old->give_way(*this);
    }
    become_link();
  }

  void contend() {
    Connection* old = hub_.link_to(peer());
    if (old == nullptr) return agree_if_free();
    ++waited_ticks_;
    if (std::min(old->silent_ticks_, waited_ticks_) >= ticks_to_give_way) {
      old->give_way(*this);
      agree_if_free();
    } else if (waited_ticks_ > ticks_to_prove_alive && old->silent_ticks_ == 0) {
      old->hello_.process() == hello_.process() ? end(Ending::lost, "") : refuse(repeated_id(old->hello_.disk()));
    }
  }

  void give_way(const Connection& newer) {
    end(Ending::lost, fmt::format("it has connected anew, from {}", newer.remote_address()));
  }

  std::string repeated_id(std::uint64_t other_disk) const {
    return fmt::format("the id {} is repeated: two running servers have it{}; give each its own myid", peer(),
                       other_disk == hello_.disk() ? ", on copies of one data folder" : "");
  }

  void refuse(const std::string& reason) {
    proto::Verdict verdict;
    verdict.set_refusal(reason);
    send(verdict.SerializeAsString());
    stage_ = Stage::refused;
    hub_.about_members.add(fmt::format("refusing a link with {}: {}", remote_address(), reason));
  }

  void become_link() {
    stage_ = Stage::linked;
    ticks_ = 0;
    allow_frames_of(hub_.most_message_bytes);
    if (is_dialler()) hub_.dialler_of(dialled_)->release();
    hub_.on_linked(*this);
  }

  void on_ended(Ending ending, const std::string& reason) override {
    if (stage_ == Stage::linked) return hub_.on_unlinked(peer(), ticks_ >= ticks_to_settle, reason);
    const bool is_news = stage_ != Stage::refused;
    if (is_dialler()) return hub_.dialler_of(dialled_)->on_failed(is_news ? reason : "", ending == Ending::fault);
    if (is_news && ending == Ending::fault) {
      (peer() != 0 ? hub_.about_members : hub_.about_strangers)
          .add(fmt::format("no link with {}: {}", remote_address(), reason));
    }
  }

  Hub& hub_;
  MemberId dialled_;  ///< Its Dialler lasts until this is closed or is the link.
  Stage stage_ = Stage::greeting;
  proto::Hello hello_;
  bool other_agrees_ = false;
  bool is_overrun_ = false;
  int ticks_ = 0;
  int silent_ticks_ = 0;
  int waited_ticks_ = 0;
  std::optional<net::Lookup> lookup_;
};

void PeerLinks::Dialler::stop() {
  retry_.reset();
  lookup_.reset();
  if (attempt_ != nullptr) std::exchange(attempt_, nullptr)->close();
}

PeerLinks::Hub::Hub(net::Loop& io, const config::Config& config, std::uint64_t disk_id, Handlers given)
    : loop(io),
      self(config.settings.member),
      disk(disk_id),
      most_message_bytes(config.settings.max_request_bytes + message_overhead_bytes),
      handlers(std::move(given)),
      security(config),
      port(io, config, security, [this](net::Socket socket) { accept(std::move(socket)); }) {}

void PeerLinks::Hub::accept(net::Socket socket) {
  if (const std::string objection = security.objection_to(socket.remote_address()); !objection.empty())
    return about_strangers.add(fmt::format("refusing a connection to the peer port: {}", objection));
  std::erase_if(connections, std::mem_fn(&Connection::is_closed));
  if (std::ranges::count_if(connections, &Connection::is_stranger) >= std::ptrdiff_t{most_strangers})
    connections.erase(std::ranges::find_if(connections, &Connection::is_stranger));
  add(std::move(socket), nullptr);
}

PeerLinks::Connection& PeerLinks::Hub::add(net::Socket socket, const ServerLine* dialled) {
  if (!ticker) ticker.emplace(loop, tick, [this] { on_tick(); });
  return *connections.emplace_back(std::make_unique<Connection>(*this, std::move(socket), dialled));
}

void PeerLinks::Hub::on_tick() {
  for (const auto& connection : connections) {
    if (!connection->is_closed()) connection->on_tick();
  }
  std::erase_if(connections, std::mem_fn(&Connection::is_closed));
  ticker.reset();
  if (!connections.empty()) ticker.emplace(loop, tick, [this] { on_tick(); });
}

void PeerLinks::Hub::on_linked(Connection& link) {
  const MemberId id = link.peer();
  links[id] = &link;
  if (Dialler* dialler = dialler_of(id)) dialler->stop();
  if (changes.allows(current_time())) log::info("linked with member {} at {}", id, link.remote_address());
  handlers.on_up(id);
}

void PeerLinks::Hub::on_unlinked(MemberId id, bool had_settled, const std::string& reason) {
  links.erase(id);
  if (Dialler* dialler = dialler_of(id)) dialler->start_again(had_settled);
  handlers.on_down(id);
  if (changes.allows(current_time())) log::warning("lost the link with member {}: {}", id, reason);
}

PeerLinks::PeerLinks(boost::asio::io_context& io, const config::Config& config, std::uint64_t disk_id,
                     Handlers handlers)
    : hub_(std::make_unique<Hub>(io, config, disk_id, std::move(handlers))) {}

PeerLinks::~PeerLinks() = default;

void PeerLinks::set_peers(const Roster& peers) {
  std::erase_if(hub_->diallers, [&](const auto& entry) {
    const ServerLine& was = entry.second->line();
    const ServerLine* is = find_line(peers, was.id);
    return is == nullptr || is->host != was.host || is->peer_port != was.peer_port;
  });
  for (const ServerLine& line : peers) {
    if (line.id == hub_->self) {
      hub_->port.move_to(line);
    } else if (!hub_->diallers.contains(line.id)) {
      hub_->diallers.emplace(line.id, std::make_unique<Dialler>(*hub_, line));
    }
  }
}

std::string PeerLinks::objection_to(const ServerLine& peer) { return hub_->security.objection_to(peer.host); }

/// Without keys the links are on loopback, where an attempt on a member that is down fails at once.
Millis PeerLinks::discovery_time() {
  return 2 * slowest_retry + (hub_->security.is_encrypted() ? ticks_to_connect * tick : Millis(0));
}

void PeerLinks::send(MemberId to, std::string message) {
  if (Connection* link = hub_->link_to(to)) link->send_message(message);
}

std::size_t PeerLinks::backlog(MemberId to) {
  const Connection* link = hub_->link_to(to);
  return link != nullptr ? link->backlog() : 0;
}

}  // namespace rookery::server

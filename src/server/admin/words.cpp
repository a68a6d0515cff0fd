#include "server/admin/words.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <sys/utsname.h>

#include <algorithm>
#include <array>

#include <map>
#include <set>

#include "base/address.hpp"
#include "server/admin/monitor.hpp"

namespace rookery::admin {
namespace {

using member::ClientSession;
using wire::OpCode;

class Text {
 public:
  template <class... Arguments>
  void line(fmt::format_string<const Arguments&...> format, const Arguments&... arguments) {
    fmt::vformat_to(std::back_inserter(text_), format, fmt::make_format_args(arguments...));
    text_ += '\n';
  }
  void add(std::string_view text) { text_ += text; }
  std::string take() { return std::move(text_); }

 private:
  std::string text_;
};

std::string hex(SessionId session) { return fmt::format("{:#x}", static_cast<std::uint64_t>(session)); }
std::string hex(Zxid zxid) { return fmt::format("{:#x}", static_cast<std::uint64_t>(zxid)); }

std::string_view short_name(OpCode op) {
  return op == state::command::open_session ? "SESS" : wire::describe(op).abbreviation;
}

void describe(Text& text, const ClientSession& connection, bool in_full) {
  const member::Traffic& traffic = connection.traffic();
  const bool has_session = connection.caller.session != SessionId{};

  text.add(fmt::format(" /{}[{}](queued={},recved={},sent={}",
                       host_and_port(connection.peer.address, connection.peer.port), has_session ? 1 : 0,
                       connection.queue.writes_in_flight(), traffic.received, traffic.sent));
  if (in_full && has_session) {
    const auto& last = connection.last_reply();
    text.add(fmt::format(
        ",sid={},lop={},est={},to={},lcxid={:#x},lzxid={},lresp={},llat={},minlat={},avglat={},maxlat={}",
        hex(connection.caller.session), short_name(last.op), connection.opened.unix_ms, connection.timeout().count(),
        static_cast<std::uint32_t>(last.xid), hex(last.zxid), last.unix_ms, in_ms(last.latency),
        in_ms(traffic.min_latency), static_cast<std::int64_t>(average_ms(traffic)), in_ms(traffic.max_latency)));
  }
  text.line(")");
}

void summary(const MemberView& view, Text& text, bool with_clients) {
  const auto connections = view.connections();
  text.line("Zookeeper version: {}", zookeeper_version);
  if (view.member.is_read_only()) text.line("READ-ONLY mode; serving only read-only clients");
  if (with_clients) {
    text.line("Clients:");
    for (const ClientSession* connection : connections) describe(text, *connection, false);
    text.line("");
  }
  const member::Traffic& traffic = view.member.traffic();
  text.line("Latency min/avg/max: {}/{:.4f}/{}", in_ms(traffic.min_latency), average_ms(traffic),
            in_ms(traffic.max_latency));
  text.line("Received: {}", traffic.received);
  text.line("Sent: {}", traffic.sent);
  text.line("Connections: {}", connections.size());
  text.line("Outstanding: {}", view.member.commands_in_flight());
  text.line("Zxid: {}", hex(view.member.service().machine.last_zxid()));
  text.line("Mode: {}", view.mode());
  text.line("Node count: {}", view.znode_count());
}

void cons(const MemberView& view, Text& text) {
  for (const ClientSession* connection : view.connections()) describe(text, *connection, true);
  text.line("");
}

void mntr(const MemberView& view, Text& text) {
  for (const Figure& figure : monitor_figures(view)) {
    if (const auto* fraction = std::get_if<double>(&figure.value)) {
      text.line("zk_{}\t{:.4f}", figure.name, *fraction);
    } else {
      std::visit([&](auto value) { text.line("zk_{}\t{}", figure.name, value); }, figure.value);
    }
  }
}

void conf(const MemberView& view, Text& text) {
  const config::Config& config = view.config;
  text.line("clientPort={}", config.has_plain_port ? config.client_port : -1);
  text.line("secureClientPort={}", config.secure_port ? *config.secure_port : -1);
  text.line("dataDir={}", printable(config.data_dir.string()));
  text.line("dataDirSize={}", view.data_bytes());
  text.line("dataLogDir={}", printable(config.log_dir.string()));
  text.line("dataLogSize={}", view.log_bytes());
  text.line("tickTime={}", config.tick.count());
  text.line("maxClientCnxns={}", config.max_connections_per_address);
  text.line("minSessionTimeout={}", config.settings.min_session_timeout.count());
  text.line("maxSessionTimeout={}", config.settings.max_session_timeout.count());
  text.line("clientPortListenBacklog={}", config.listen_backlog);
  text.line("serverId={}", config.settings.member);
  const state::Machine& machine = view.member.service().machine;
  const ServerLine* own = find_line(machine.roster(), config.settings.member);
  if (own == nullptr) return;
  text.line("electionAlg=3");
  text.line("electionPort={}", own->election_port);
  text.line("quorumPort={}", own->peer_port);
  text.line("peerType={}", own->is_observer ? 1 : 0);
  text.line("membership: ");
  text.add(machine.tree().find(state::config_path)->data.bytes().value_or(""));
}

void envi(const MemberView& /*view*/, Text& text) {
  utsname system{};
  uname(&system);
  text.line("Environment:");
  text.line("zookeeper.version={}", zookeeper_version);
  text.line("rookery.version={}", ROOKERY_VERSION);
  text.line("host.name={}", system.nodename);
  text.line("os.name={}", system.sysname);
  text.line("os.arch={}", system.machine);
  text.line("os.version={}", system.release);
}

void dump(const MemberView& view, Text& text) {
  const member::Service& service = view.member.service();
  std::map<std::time_t, std::set<SessionId>> by_second;
  for (const auto& [id, session] : service.machine.sessions()) {
    const Instant end = view.member.replica().session_tracker().leases().end_of(id).value_or(service.now.steady);
    by_second[(service.now.unix_ms + in_ms(end - service.now.steady)) / 1000].insert(id);
  }
  text.line("SessionTracker dump:");
  text.line("Session Sets ({})/({}):", by_second.size(), service.machine.sessions().size());
  for (const auto& [second, sessions] : by_second) {
    text.line("{} expire at {:%a %b %d %H:%M:%S UTC %Y}:", sessions.size(), fmt::gmtime(second));
    for (const SessionId session : sessions) text.line("\t{}", hex(session));
  }
  text.line("ephemeral nodes dump:");
  text.line("Sessions with Ephemerals ({}):", service.machine.tree().ephemerals().size());
  for (const auto& [session, nodes] : service.machine.tree().ephemerals()) {
    text.line("{}:", hex(session));
    for (const auto& [id, node] : nodes) text.line("\t{}", node->path());
  }
  const auto connections = view.connections();
  text.line("Connections dump:");
  text.line("Connections Sets (1)/({}):", connections.size());
  text.line("{} expire with their sessions:", connections.size());
  for (const ClientSession* connection : connections) {
    text.line("\tip: /{}:{} sessionId: {}", connection->peer.address, connection->peer.port,
              hex(connection->caller.session));
  }
}

/// Visits the watches that wchs, wchc and wchp report. As in ZooKeeper, they leave out one-shot child watches.
void for_each_listed(const MemberView& view, const std::function<void(SessionId, std::string_view)>& visit) {
  view.member.service().watches.for_each([&](const watch::Watcher& watcher, std::string_view path, watch::Kinds kinds) {
    if (kinds != watch::kind::children) visit(watcher.caller.session, path);
  });
}

void wchs(const MemberView& view, Text& text) {
  absl::flat_hash_set<SessionId> sessions;
  std::optional<std::string> last_path;
  std::size_t paths = 0;
  std::size_t watches = 0;
  for_each_listed(view, [&](SessionId session, std::string_view path) {
    sessions.insert(session);
    if (last_path != path) ++paths;
    last_path = path;
    ++watches;
  });
  text.line("{} connections watching {} paths", sessions.size(), paths);
  text.line("Total watches:{}", watches);
}

void list_watches(const MemberView& view, Text& text, bool by_path) {
  std::map<std::string, std::vector<std::string>> groups;
  for_each_listed(view, [&](SessionId session, std::string_view path) {
    // The path of a watch is never validated, so it may contain control characters.
    groups[by_path ? printable(path) : hex(session)].push_back(by_path ? hex(session) : printable(path));
  });
  for (const auto& [heading, items] : groups) {
    text.line("{}", heading);
    for (const std::string& item : items) text.line("\t{}", item);
  }
  text.line("");
}

void dirs(const MemberView& view, Text& text) {
  text.line("datadir_size: {}", view.data_bytes());
  text.line("logdir_size: {}", view.log_bytes());
}

void crst(const MemberView& view, Text& text) {
  view.member.reset_connection_traffic();
  text.line("Connection stats reset.");
}

void srst(const MemberView& view, Text& text) {
  view.member.reset_traffic();
  text.line("Server stats reset.");
}

void unsupported(const MemberView& /*view*/, Text& text) {
  text.line("This word debugs ZooKeeper's internals, which Rookery does not have.");
}

struct Word {
  std::string_view name;
  bool needs_service;  ///< Whether the word answers with `not_serving` while the member is not serving.
  void (*answer)(const MemberView&, Text&);
};

constexpr std::array words{
    Word{"ruok", false, [](const MemberView& /*view*/, Text& text) { text.add("imok"); }},
    Word{"isro", false,
         [](const MemberView& view, Text& text) {
           text.add(view.member.is_ready() ? "rw" : view.member.is_read_only() ? "ro" : "null");
         }},
    Word{"envi", false, envi},
    Word{"srvr", true, [](const MemberView& view, Text& text) { summary(view, text, false); }},
    Word{"stat", true, [](const MemberView& view, Text& text) { summary(view, text, true); }},
    Word{"cons", true, cons},
    Word{"mntr", true, mntr},
    Word{"conf", true, conf},
    Word{"dump", true, dump},
    Word{"wchs", true, wchs},
    Word{"wchc", true, [](const MemberView& view, Text& text) { list_watches(view, text, false); }},
    Word{"wchp", true, [](const MemberView& view, Text& text) { list_watches(view, text, true); }},
    Word{"dirs", true, dirs},
    Word{"crst", true, crst},
    Word{"srst", true, srst},
    Word{"gtmk", false, unsupported},
    Word{"stmk", false, unsupported},
    Word{"hash", false, unsupported},
};

class WholeAnswer final : public member::WordAnswer {
 public:
  explicit WholeAnswer(std::string text) : text_(std::move(text)) {}

  bool write_slice(std::string& text) override {
    text += text_;
    return true;
  }

 private:
  std::string text_;
};

}  // namespace

std::unique_ptr<member::WordAnswer> answer_word(const MemberView& view, std::string_view word) {
  const auto* const known = std::ranges::find(words, word, &Word::name);
  if (known == words.end()) return nullptr;
  const auto allows = [&](const std::string& allowed) { return allowed == word || allowed == "*"; };
  Text text;
  const bool is_always_allowed = word == "srvr" || (word == "isro" && view.config.settings.read_only_enabled);
  if (!is_always_allowed && std::ranges::none_of(view.config.allowed_words, allows)) {
    text.line("{} is not executed because it is not in the whitelist.", word);
  } else if (known->needs_service && !view.is_running()) {
    text.line("{}", not_serving);
  } else {
    known->answer(view, text);
  }
  return std::make_unique<WholeAnswer>(text.take());
}

}  // namespace rookery::admin

#include "server/admin/words.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <optional>
#include <variant>

#include "base/address.hpp"
#include "server/admin/monitor.hpp"
#include "server/admin/sliced_text.hpp"

namespace rookery::admin {
namespace {

using member::ClientSession;
using wire::OpCode;

using Text = SlicedText;

/// The watches are listed this many at a time.
constexpr std::size_t watches_at_once = 256;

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

Coroutine<Done> list_connections(const MemberView& view, Text& text, bool in_full) {
  std::uint64_t serial = 0;
  while (const ClientSession* connection = view.next_connection(serial)) {
    describe(text, *connection, in_full);
    co_await text.pause_if_due();
  }
  text.line("");
  co_return Done{};
}

Coroutine<Done> summary(const MemberView& view, Text& text, bool with_clients) {
  text.line("Zookeeper version: {}", zookeeper_version);
  if (view.member.is_read_only()) text.line("READ-ONLY mode; serving only read-only clients");
  if (with_clients) {
    text.line("Clients:");
    co_await list_connections(view, text, false);
  }
  const member::Traffic& traffic = view.member.traffic();
  text.line("Latency min/avg/max: {}/{:.4f}/{}", in_ms(traffic.min_latency), average_ms(traffic),
            in_ms(traffic.max_latency));
  text.line("Received: {}", traffic.received);
  text.line("Sent: {}", traffic.sent);
  text.line("Connections: {}", view.connection_count());
  text.line("Outstanding: {}", view.member.commands_in_flight());
  text.line("Zxid: {}", hex(view.member.service().machine.last_zxid()));
  text.line("Mode: {}", view.mode());
  text.line("Node count: {}", view.znode_count());
  co_return Done{};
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

/// Sets `session` to the next session's id, or to the first if it is empty. Returns false after the last.
bool next_session(const state::Machine& machine, std::optional<SessionId>& session) {
  const auto& ids = machine.session_ids();
  const auto next = session ? ids.upper_bound(*session) : ids.begin();
  if (next == ids.end()) return false;
  session = *next;
  return true;
}

/// The format groups the sessions by the second in which they expire, and starts with the number of groups. So their
/// ids are gathered first, which takes up to 4 MB.
Coroutine<Done> dump_sessions(const MemberView& view, Text& text) {
  const Now began = view.member.service().now;
  std::map<std::time_t, std::deque<SessionId>> by_second;
  std::size_t count = 0;
  for (std::optional<SessionId> id; next_session(view.member.service().machine, id); ++count) {
    const Instant end = view.member.replica().session_tracker().leases().end_of(*id).value_or(began.steady);
    by_second[(began.unix_ms + in_ms(end - began.steady)) / 1000].push_back(*id);
    co_await text.pause_if_due();
  }
  text.line("SessionTracker dump:");
  text.line("Session Sets ({})/({}):", by_second.size(), count);
  for (const auto& group : by_second) {
    text.line("{} expire at {:%a %b %d %H:%M:%S UTC %Y}:", group.second.size(), fmt::gmtime(group.first));
    for (const SessionId session : group.second) {
      text.line("\t{}", hex(session));
      co_await text.pause_if_due();
    }
  }
  co_return Done{};
}

/// Returns the session's first ephemeral node with an id above `after`, or null if there is none.
const state::Node* next_ephemeral(const state::Tree& tree, SessionId session, std::uint64_t after) {
  const auto& nodes = tree.ephemerals_of(session);
  const auto next = nodes.upper_bound(after);
  return next == nodes.end() ? nullptr : next->second;
}

Coroutine<Done> dump_ephemerals(const state::Machine& machine, Text& text) {
  text.line("ephemeral nodes dump:");
  text.line("Sessions with Ephemerals ({}):", machine.tree().ephemerals().size());
  for (std::optional<SessionId> session; next_session(machine, session);) {
    std::uint64_t last_id = 0;
    while (const state::Node* node = next_ephemeral(machine.tree(), *session, last_id)) {
      if (last_id == 0) text.line("{}:", hex(*session));
      text.line("\t{}", node->path());
      last_id = node->id;
      co_await text.pause_if_due();
    }
    co_await text.pause_if_due();
  }
  co_return Done{};
}

Coroutine<Done> dump(const MemberView& view, Text& text) {
  co_await dump_sessions(view, text);
  co_await dump_ephemerals(view.member.service().machine, text);
  const std::size_t count = view.connection_count();
  text.line("Connections dump:");
  text.line("Connections Sets (1)/({}):", count);
  text.line("{} expire with their sessions:", count);
  std::uint64_t serial = 0;
  while (const ClientSession* connection = view.next_connection(serial)) {
    text.line("\tip: /{}:{} sessionId: {}", connection->peer.address, connection->peer.port,
              hex(connection->caller.session));
    co_await text.pause_if_due();
  }
  co_return Done{};
}

/// As in ZooKeeper, wchs, wchc and wchp leave out one-shot child watches.
bool is_listed(watch::Kinds kinds) { return kinds != watch::kind::children; }

using VisitListed = std::function<void(SessionId, std::string_view path, bool is_new_path)>;

/// Visits the listed watches. Those on the same path are visited one after another.
Coroutine<Done> for_each_listed(const MemberView& view, Text& text, const VisitListed& visit) {
  std::optional<std::string> last_path;
  const watch::Table::Visit take = [&](const watch::Watcher& watcher, std::string_view path, watch::Kinds kinds) {
    if (!is_listed(kinds)) return;
    const bool is_new_path = last_path != path;
    if (is_new_path) last_path = path;
    visit(watcher.caller.session, path, is_new_path);
  };
  for (std::uint32_t position = 0; !view.member.service().watches.for_each(position, watches_at_once, take);)
    co_await text.pause_if_due(watches_at_once);
  co_return Done{};
}

Coroutine<Done> wchs(const MemberView& view, Text& text) {
  absl::flat_hash_set<SessionId> sessions;
  std::size_t paths = 0;
  std::size_t watches = 0;
  const VisitListed count = [&](SessionId session, std::string_view /*path*/, bool is_new_path) {
    sessions.insert(session);
    if (is_new_path) ++paths;
    ++watches;
  };
  co_await for_each_listed(view, text, count);
  text.line("{} connections watching {} paths", sessions.size(), paths);
  text.line("Total watches:{}", watches);
  co_return Done{};
}

// The path of a watch is never validated, so it may contain control characters. That is why these two use `printable`.

Coroutine<Done> wchp(const MemberView& view, Text& text) {
  const VisitListed list = [&](SessionId session, std::string_view path, bool is_new_path) {
    if (is_new_path) text.line("{}", printable(path));
    text.line("\t{}", hex(session));
  };
  co_await for_each_listed(view, text, list);
  text.line("");
  co_return Done{};
}

Coroutine<Done> list_watches_of(const MemberView& view, Text& text, std::uint64_t serial) {
  bool has_heading = false;
  const watch::Table::Visit list = [&](const watch::Watcher& watcher, std::string_view path, watch::Kinds kinds) {
    if (!is_listed(kinds)) return;
    if (!has_heading) text.line("{}", hex(watcher.caller.session));
    has_heading = true;
    text.line("\t{}", printable(path));
  };
  const watch::Table& table = view.member.service().watches;
  std::uint32_t position = 0;
  for (bool is_done = false; !is_done;) {
    const auto found = view.member.clients().find(serial);
    if (found == view.member.clients().end() || found->second->is_closed()) break;
    const std::size_t items = 1 + std::min(table.count_of(*found->second), watches_at_once);
    is_done = table.for_each_of(*found->second, position, watches_at_once, list);
    co_await text.pause_if_due(items);
  }
  co_return Done{};
}

Coroutine<Done> wchc(const MemberView& view, Text& text) {
  for (std::uint64_t serial = 0; view.next_connection(serial) != nullptr;) co_await list_watches_of(view, text, serial);
  text.line("");
  co_return Done{};
}

void dirs(const MemberView& view, Text& text) {
  text.line("datadir_size: {}", view.data_bytes());
  text.line("logdir_size: {}", view.log_bytes());
}

Coroutine<Done> crst(const MemberView& view, Text& text) {
  std::uint64_t serial = 0;
  while (ClientSession* connection = view.next_connection(serial)) {
    connection->reset_traffic();
    co_await text.pause_if_due();
  }
  text.line("Connection stats reset.");
  co_return Done{};
}

void srst(const MemberView& view, Text& text) {
  view.member.reset_traffic();
  text.line("Server stats reset.");
}

void unsupported(const MemberView& /*view*/, Text& text) {
  text.line("This word debugs ZooKeeper's internals, which Rookery does not have.");
}

using WriteAtOnce = void (*)(const MemberView&, Text&);
using WriteInSlices = Coroutine<Done> (*)(const MemberView&, Text&);

struct Word {
  std::string_view name;
  bool needs_service;  ///< Whether the word answers with `not_serving` while the member is not serving.
  std::variant<WriteAtOnce, WriteInSlices> write;
};

constexpr std::array words{
    Word{"ruok", false, [](const MemberView& /*view*/, Text& text) { text.add("imok"); }},
    Word{"isro", false,
         [](const MemberView& view, Text& text) {
           text.add(view.member.is_ready() ? "rw" : view.member.is_read_only() ? "ro" : "null");
         }},
    Word{"envi", false, envi},
    Word{"srvr", true, [](const MemberView& view, Text& text) { return summary(view, text, false); }},
    Word{"stat", true, [](const MemberView& view, Text& text) { return summary(view, text, true); }},
    Word{"cons", true, [](const MemberView& view, Text& text) { return list_connections(view, text, true); }},
    Word{"mntr", true, mntr},
    Word{"conf", true, conf},
    Word{"dump", true, dump},
    Word{"wchs", true, wchs},
    Word{"wchc", true, wchc},
    Word{"wchp", true, wchp},
    Word{"dirs", true, dirs},
    Word{"crst", true, crst},
    Word{"srst", true, srst},
    Word{"gtmk", false, unsupported},
    Word{"stmk", false, unsupported},
    Word{"hash", false, unsupported},
};

bool is_allowed(std::string_view word, const config::Config& config) {
  if (word == "srvr" || (word == "isro" && config.settings.read_only_enabled)) return true;
  const auto allows = [&](const std::string& allowed) { return allowed == word || allowed == "*"; };
  return std::ranges::any_of(config.allowed_words, allows);
}

Coroutine<Done> write_answer(const Word* word, const MemberView& view, Text& text) {
  if (!is_allowed(word->name, view.config)) {
    text.line("{} is not executed because it is not in the whitelist.", word->name);
  } else if (word->needs_service && !view.is_running()) {
    text.line("{}", not_serving);
  } else if (std::holds_alternative<WriteAtOnce>(word->write)) {
    std::get<WriteAtOnce>(word->write)(view, text);
  } else {
    const WriteInSlices write = std::get<WriteInSlices>(word->write);
    co_await write(view, text);
  }
  co_return Done{};
}

}  // namespace

std::unique_ptr<member::WordAnswer> answer_word(const MemberView& view, std::string_view word) {
  const auto* const known = std::ranges::find(words, word, &Word::name);
  if (known == words.end()) return nullptr;
  return std::make_unique<SlicedText>(view, std::bind_front(write_answer, known));
}

}  // namespace rookery::admin

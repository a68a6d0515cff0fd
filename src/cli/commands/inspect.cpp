#include "cli/commands/inspect.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/json/serialize.hpp>
#include <chrono>
#include <memory>
#include <set>

#include "base/address.hpp"
#include "base/limits.hpp"
#include "cli/nodes.hpp"
#include "cli/output.hpp"
#include "json/inspect.hpp"
#include "rookery/path.hpp"

namespace rookery::cli {
namespace {

using boost::json::serialize;

struct Arguments {
  Access access;
  std::string subject;  ///< A path, or a session's id.
  int limit = 0;
  bool json = false;

  Client connect() const { return cli::connect(access, Login::super_user); }
  std::string path() const { return node_path(subject); }
};

template <class Op>
typename Op::Reply ask(const Client& client, const Op& question, std::string_view subject) {
  auto outcome = client.call(question);
  if (outcome.error == Error::no_auth)
    throw CommandError(exit_status::not_allowed,
                       fmt::format("{}: this needs the super user or the admin token", subject));
  if (outcome.error == Error::request_timeout) outcome.error = Error::outcome_unknown;
  return reply_of(std::move(outcome), subject);
}

/// Warns if some members did not answer, and returns the command's exit status.
int warn_of_silent_members(const auto& silent) {
  if (silent.empty()) return exit_status::ok;
  print_error(fmt::format("no answer from member {}, whose clients are missing above", fmt::join(silent, " or ")));
  return exit_status::degraded;
}

/// Prints a list page by page as it arrives, so that memory use does not grow with the length of the list.
class Pages {
 public:
  /// `key` is the name of the list's field in JSON.
  Pages(bool as_json, std::string key, Row heading)
      : as_json_(as_json), key_(std::move(key)), rows_{std::move(heading)} {}

  template <class Page, class Item>
  void print(Page page, std::vector<Item> Page::* items, Row (*row_of)(const Item&), bool is_last) {
    silent_.insert(page.silent.begin(), page.silent.end());
    page.silent.assign(silent_.begin(), silent_.end());
    if (as_json_) return print_part(json::value_of(page), is_last);
    std::ranges::transform(page.*items, std::back_inserter(rows_), row_of);
    print_table(std::exchange(rows_, {}));
  }

  int status() const { return warn_of_silent_members(silent_); }

 private:
  /// Prints one page's part of a single JSON object. The object has the items of all pages and the other fields of the
  /// last page.
  void print_part(json::object page, bool is_last) {
    std::string text = has_begun_ ? "" : fmt::format(R"({{"{}":[)", key_);
    has_begun_ = true;
    for (const json::value& item : page.at(key_).as_array()) {
      if (has_items_) text += ',';
      has_items_ = true;
      text += serialize(item);
    }
    page.erase(key_);
    print_json(is_last ? text + "]," + serialize(page).substr(1) : text);
  }

  bool as_json_;
  std::string key_;
  std::vector<Row> rows_;
  std::set<std::uint64_t> silent_;
  bool has_begun_ = false;
  bool has_items_ = false;
};

std::string cell(SessionId session) { return session == SessionId{} ? "-" : text_of(session); }

std::string member_of(const std::optional<Attachment>& connection) {
  return connection ? std::to_string(connection->member) : "-";
}

std::string address_of(const std::optional<Attachment>& connection) {
  return connection ? host_and_port(connection->address, connection->port) : "-";
}

std::string age_of(std::int64_t unix_ms) {
  using namespace std::chrono;
  const auto age = std::max(0s, floor<seconds>(system_clock::now().time_since_epoch() - Millis(unix_ms)));
  if (age < 2min) return fmt::format("{}s", age.count());
  if (age < 2h) return fmt::format("{}m", age / 1min);
  return age < 48h ? fmt::format("{}h", age / 1h) : fmt::format("{}d", age / 24h);
}

void print_bounds(const Members& list) {
  std::vector<Row> rows{{"MEMBER", "BOUND REACHED", "TIMES", "LAST"}};
  for (const Members::Member& member : list.members) {
    for (const Members::Bound& bound : member.bounds) {
      rows.push_back({std::to_string(member.id), bound.name, std::to_string(bound.count),
                      fmt::format("{}s ago", bound.age / std::chrono::seconds(1))});
    }
  }
  if (rows.size() == 1) return;
  fmt::print("\n");
  print_table(rows);
}

int show_status(const Arguments& arguments) {
  const Members list = ask(arguments.connect(), op::ListMembers(), "status");
  const Health health = health_of(list);
  if (!arguments.json) fmt::print("The ensemble is {}, as member {} sees it.\n\n", name_of(health), list.self);
  print_members(list, arguments.json);
  if (!arguments.json) print_bounds(list);
  if (health == Health::leaderless) return exit_status::unreachable;
  return health == Health::healthy ? exit_status::ok : exit_status::degraded;
}

Row session_row(const SessionList::Session& session) {
  std::vector<std::string> logins;
  logins.reserve(session.identities.size());
  for (const auto& [scheme, id] : session.identities)
    logins.push_back(id.empty() ? scheme : fmt::format("{}:{}", scheme, id));
  const auto if_connected = [&](std::string text) { return session.connection ? std::move(text) : "-"; };
  return {cell(session.id),
          member_of(session.connection),
          address_of(session.connection),
          if_connected(age_of(session.connected_at)),
          fmt::format("{}ms", session.timeout.count()),
          std::to_string(session.ephemerals),
          if_connected(std::to_string(session.watches)),
          if_connected(std::to_string(session.streams)),
          logins.empty() ? "-" : fmt::format("{}", fmt::join(logins, " "))};
}

int show_sessions(const Arguments& arguments) {
  const Client client = arguments.connect();
  Pages pages(arguments.json, "sessions",
              {"SESSION", "MEMBER", "ADDRESS", "CONNECTED", "TIMEOUT", "EPHEMERALS", "WATCHES", "STREAMS", "LOGINS"});
  op::ListSessions question({}, limits::most_listed);
  for (bool more = true; more;) {
    SessionList page = ask(client, question, "sessions");
    more = page.more && !page.sessions.empty();
    if (more) question.after = page.sessions.back().id;
    pages.print(std::move(page), &SessionList::sessions, session_row, !more);
  }
  return pages.status();
}

int expire(const Arguments& arguments) {
  const SessionId id = parse_session_id(arguments.subject).value_or(SessionId{});
  if (id == SessionId{}) {
    throw CommandError(exit_status::usage,
                       fmt::format("'{}' is not a session's id, such as 0x1006a2f3c4e80001", arguments.subject));
  }
  const Client client = arguments.connect();
  if (id == client.status().session.id) throw CommandError(exit_status::usage, "that session is this program's own");
  ask(client, op::ExpireSession(id), text_of(id));
  if (arguments.json) {
    print_json(serialize(json::object{{"expired", json::value_of(id)}}));
  } else {
    fmt::print("Session {} has expired.\n", text_of(id));
  }
  return exit_status::ok;
}

void print_queue(const LockQueue& queue) {
  if (queue.total == 0) return fmt::print("Nobody holds or waits for {}.\n", for_terminal(queue.path));
  std::vector<Row> rows{{"STATE", "MODE", "SESSION", "MEMBER", "ADDRESS", "AGE", "NODE", "DATA"}};
  for (const LockQueue::Contender& one : queue.contenders) {
    rows.push_back({one.holds ? "holds" : "waits", std::string(name_of(one.mode)), cell(one.session),
                    member_of(one.connection), address_of(one.connection), age_of(one.ctime),
                    std::string(base_name(one.path)), one.data.empty() ? "-" : one.data});
  }
  print_table(rows);
  if (queue.total > queue.contenders.size()) fmt::print("And {} more.\n", queue.total - queue.contenders.size());
}

int show_lock(const Arguments& arguments) {
  const op::InspectLock question(arguments.path(), arguments.limit);
  const LockQueue queue = ask(arguments.connect(), question, question.path);
  arguments.json ? print_json(serialize(json::value_of(queue))) : print_queue(queue);
  return warn_of_silent_members(queue.silent);
}

Row watch_row(const WatchList::Entry& watch) {
  std::string kind(name_of(watch.kind));
  if (watch.kind == WatchList::Kind::stream)
    kind += fmt::format(":{}:{}", name_of(watch.scope), name_of(watch.delivery));
  return {cell(watch.session), member_of(watch.connection), address_of(watch.connection), kind, watch.path};
}

int show_watches(const Arguments& arguments) {
  op::ListWatches question(arguments.path(), {}, limits::most_listed);
  const Client client = arguments.connect();
  Pages pages(arguments.json, "watches", {"SESSION", "MEMBER", "ADDRESS", "KIND", "PATH"});
  do {
    WatchList page = ask(client, question, question.path);
    question.after = page.next;
    pages.print(std::move(page), &WatchList::watches, watch_row, question.after.empty());
  } while (!question.after.empty());
  return pages.status();
}

void print_hot(const HotPaths& hot) {
  if (hot.paths.empty()) return fmt::print("No watch has fired in the last minute, and no path has a flag.\n");
  std::vector<Row> rows{{"NOTIFIED/MIN", "CHANGES/MIN", "WATCHERS", "CHILDREN", "FLAGS", "PATH"}};
  std::set<HotPaths::Flag> raised;
  for (const HotPaths::Path& one : hot.paths) {
    std::string flags;
    for (const HotPaths::Flag flag : one.flags) flags.append(flags.empty() ? "" : ",").append(name_of(flag));
    raised.insert(one.flags.begin(), one.flags.end());
    rows.push_back({std::to_string(one.notifications), std::to_string(one.changes), std::to_string(one.watchers),
                    std::to_string(one.children), flags.empty() ? "-" : flags, one.path});
  }
  print_table(rows);
  for (const HotPaths::Flag flag : raised)
    fmt::print("\n{}\n", wrapped(fmt::format("{}: {}", name_of(flag), remedy_for(flag))));
}

int show_top(const Arguments& arguments) {
  const HotPaths hot = ask(arguments.connect(), op::ListHotPaths(arguments.limit), "top");
  arguments.json ? print_json(serialize(json::value_of(hot))) : print_hot(hot);
  return warn_of_silent_members(hot.silent);
}

/// Adds what all the commands in this file share: --json, the connection options, and a note on the login that they
/// need.
Command with_shared_options(Command command, const std::shared_ptr<Arguments>& arguments,
                            int (*run)(const Arguments&)) {
  command.options.push_back(json_option(arguments->json));
  command.options = with_access_options(std::move(command.options), arguments->access);
  command.run = [arguments, run] { return run(*arguments); };
  command.details += " It needs the super user or the admin token.";
  return command;
}

Option path_option(Arguments& arguments, std::string help) {
  return required(node({"PATH", "", &arguments.subject, std::move(help)}));
}

}  // namespace

void print_members(const Members& list, bool as_json) {
  if (as_json) return print_json(serialize(json::value_of(list)));
  constexpr std::string_view row = "{:<4}{:<12}{:<7}{:<11}{:<9} {}\n";
  const auto word = [](bool is_so) { return is_so ? "yes" : "no"; };
  fmt::print(row, "ID", "ROLE", "VOTES", "REACHABLE", "LAG", "LINE");
  for (const Members::Member& member : list.members) {
    const std::optional<std::int64_t> lag = lag_of(member, list);
    fmt::print(row, member.id, role_of(member, list), word(member.votes), word(member.reachable),
               lag ? std::to_string(*lag) : "?", member.line.empty() ? "-" : for_terminal(member.line));
  }
  for (const Members::Member& member : list.members) {
    if (!member.trouble.empty()) fmt::print("\nMember {}: {}.\n", member.id, for_terminal(member.trouble));
  }
}

Command status_command() {
  return with_shared_options(
      {.name = "status",
       .summary = "Show an ensemble's members, their roles and their lag",
       .examples = {{"rookery status --config zoo.cfg", "Ask the member on this machine"},
                    {"rookery status --json >/dev/null || echo unwell", "Check from a script"}},
       .details = "The exit status is 0 if the ensemble is healthy, 10 if a member is missing, sick or "
                  "joining, and 6 if there is no leader or no answer."},
      std::make_shared<Arguments>(), show_status);
}

Command sessions_command() {
  const auto arguments = std::make_shared<Arguments>();
  Command ending{.name = "expire",
                 .summary = "End a session as its timeout would",
                 .options = {required({"ID", "", &arguments->subject, "As `sessions` and `locks` print it"})},
                 .run = [arguments] { return expire(*arguments); },
                 .examples = {{"rookery sessions expire 0x1006a2f3c4e80001", "Free the locks of a stuck client"}},
                 .details = "Its ephemeral nodes go, and its client is told that it has expired."};
  return with_shared_options({.name = "sessions",
                              .summary = "List every session of an ensemble, or end one",
                              .examples = {{"rookery sessions", "Who is connected, and to which member"},
                                           {"rookery sessions --json | jq '.sessions[] | select(.connection == null)'",
                                            "Those that have lost their connection"}},
                              .subcommands = {std::move(ending)},
                              .details = "A session between connections has no member or address."},
                             arguments, show_sessions);
}

Command locks_command() {
  const auto arguments = std::make_shared<Arguments>(Arguments{.limit = limits::usual_listed});
  return with_shared_options(
      {.name = "locks",
       .summary = "Show who holds a lock and who waits for it",
       .options = {path_option(*arguments, "Of the lock, semaphore or election"),
                   {"--limit", "N", &arguments->limit, "Show at most so many", 1, limits::most_listed}},
       .examples = {{"rookery locks /locks/db", "The holder, and the waiters in order"},
                    {"rookery locks /locks/db --json | jq -r '.contenders[0].session'",
                     "The holder's session, for `sessions expire`"}},
       .details = "It knows the nodes of Rookery's recipes, Curator's and kazoo's."},
      arguments, show_lock);
}

Command watches_command() {
  const auto arguments = std::make_shared<Arguments>();
  return with_shared_options(
      {.name = "watches",
       .summary = "Show who watches a path, on every member",
       .options = {path_option(*arguments, "Its node need not exist")},
       .examples = {{"rookery watches /app/config", "Who will hear of a change there"}},
       .details = "The list has every kind of watch and stream on the path, and those that cover it from "
                  "above."},
      arguments, show_watches);
}

Command top_command() {
  const auto arguments = std::make_shared<Arguments>(Arguments{.limit = limits::usual_hot_paths});
  return with_shared_options(
      {.name = "top",
       .summary = "Rank the paths that cause herds",
       .options = {{"--limit", "N", &arguments->limit, "Show at most so many", 1, limits::most_hot_paths}},
       .examples = {{"rookery top", "The paths behind the most notifications of the last minute"},
                    {"watch rookery top --limit 5", "Keep an eye on the worst"}},
       .details = "Paths are ranked by changes times watchers, and flagged for over 1,000 children, over "
                  "1,000 watchers or over 10,000 notifications a minute."},
      arguments, show_top);
}

}  // namespace rookery::cli

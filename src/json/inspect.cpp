#include "json/inspect.hpp"

#include <functional>

namespace rookery::json {
namespace {

array array_of(const auto& items, const auto& show) {
  array shown;
  shown.reserve(items.size());
  for (const auto& item : items) shown.emplace_back(show(item));
  return shown;
}

array values_of(const auto& items) {
  return array_of(items, [](const auto& item) { return value_of(item); });
}

array ids_of(const SilentMembers& silent) { return array_of(silent, std::identity()); }

value show_connection(const std::optional<Attachment>& connection) {
  if (!connection) return nullptr;
  return object{{"member", connection->member}, {"address", text(connection->address)}, {"port", connection->port}};
}

object show_contender(const LockQueue::Contender& contender) {
  object shown{{"path", text(contender.path)},
               {"mode", rookery::name_of(contender.mode)},
               {"holds", contender.holds},
               {"session", value_of(contender.session)},
               {"connection", show_connection(contender.connection)},
               {"czxid", value_of(contender.czxid)},
               {"ctime", contender.ctime}};
  put_data(shown, contender.data);
  return shown;
}

object show_bound(const Members::Bound& bound) {
  return {
      {"name", text(bound.name)}, {"count", bound.count}, {"age_ms", bound.age.count()}, {"degrades", bound.degrades}};
}

object show_flag(HotPaths::Flag flag) { return {{"name", rookery::name_of(flag)}, {"remedy", remedy_for(flag)}}; }

object show_hot_path(const HotPaths::Path& hot) {
  return {{"path", text(hot.path)},   {"notifications", hot.notifications}, {"changes", hot.changes},
          {"watchers", hot.watchers}, {"children", hot.children},           {"flags", array_of(hot.flags, show_flag)}};
}

}  // namespace

object value_of(const Members& list) {
  const auto show_member = [&](const Members::Member& member) {
    const std::optional<std::int64_t> lag = lag_of(member, list);
    return object{{"id", member.id},
                  {"line", text(member.line)},
                  {"role", role_of(member, list)},
                  {"votes", member.votes},
                  {"reachable", member.reachable},
                  {"zxid", value_of(member.zxid)},
                  {"lag", lag ? value(*lag) : value()},
                  {"bounds", array_of(member.bounds, show_bound)},
                  {"trouble", member.trouble.empty() ? value() : text(member.trouble)}};
  };
  return {{"health", rookery::name_of(health_of(list))},
          {"self", list.self},
          {"leader", list.leader},
          {"version", value_of(list.version)},
          {"members", array_of(list.members, show_member)}};
}

object value_of(const SessionList::Session& session) {
  return {{"id", value_of(session.id)},
          {"timeout_ms", session.timeout.count()},
          {"ephemerals", session.ephemerals},
          {"connection", show_connection(session.connection)},
          {"connected_at", session.connection ? value(session.connected_at) : value()},
          {"identities", values_of(session.identities)},
          {"watches", session.watches},
          {"streams", session.streams}};
}

object value_of(const SessionList& list) {
  return {{"sessions", values_of(list.sessions)},
          {"more", list.more},
          {"total", list.total},
          {"silent", ids_of(list.silent)}};
}

object value_of(const LockQueue& queue) {
  return {{"path", text(queue.path)},
          {"contenders", array_of(queue.contenders, show_contender)},
          {"total", queue.total},
          {"silent", ids_of(queue.silent)}};
}

object value_of(const WatchList::Entry& watch) {
  object shown{{"path", text(watch.path)},
               {"kind", rookery::name_of(watch.kind)},
               {"session", value_of(watch.session)},
               {"connection", show_connection(watch.connection)}};
  if (watch.kind == WatchList::Kind::stream) {
    shown["scope"] = rookery::name_of(watch.scope);
    shown["delivery"] = rookery::name_of(watch.delivery);
  }
  return shown;
}

object value_of(const WatchList& list) {
  return {{"path", text(list.path)},
          {"watches", values_of(list.watches)},
          {"next", list.next.empty() ? value() : text(list.next)},
          {"total", list.total},
          {"silent", ids_of(list.silent)}};
}

object value_of(const HotPaths& hot) {
  return {{"paths", array_of(hot.paths, show_hot_path)}, {"silent", ids_of(hot.silent)}};
}

}  // namespace rookery::json

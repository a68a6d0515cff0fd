// Drills for what watches and streams report about the changes made while their client was cut off.

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "cli/drills/catalogue.hpp"

namespace rookery::drills {
namespace {

constexpr StreamOptions prompt_stream{.with_data = true, .progress = Millis(50)};

using Words = std::vector<std::string_view>;

std::string_view word_for(EventType type) {
  switch (type) {
    case EventType::created:
      return "created";
    case EventType::deleted:
      return "deleted";
    case EventType::data_changed:
      return "data changed";
    case EventType::children_changed:
      return "children changed";
  }
  return "an unknown event";
}

std::string_view word_for(ChangeType type) {
  return type == ChangeType::added ? "added" : type == ChangeType::removed ? "removed" : "changed";
}

std::string listed(const Words& words) { return words.empty() ? "nothing" : fmt::format("{}", fmt::join(words, ", ")); }

/// Returns all the events that the server sent when it restored the watch after a reconnect.
Words drain(const Client& client, const Watch& watch) {
  client.sync().check();
  Words heard;
  while (watch.backlog() > 0) heard.push_back(word_for(watch.next()->type));
  return heard;
}

std::vector<Change> read_up_to(const Context& context, const Stream& stream, Zxid goal) {
  std::vector<Change> changes;
  context.await("the stream has caught up", [&] {
    for (auto batch = stream.next(Millis(0)); batch.error != Error::operation_timeout; batch = stream.next(Millis(0))) {
      std::ranges::move(batch->changes, std::back_inserter(changes));
    }
    return stream.position() >= goal;
  });
  return changes;
}

void cut_off(Context& context, const std::vector<Client>& clients) {
  context.proxy().refuse();
  for (const Client& client : clients) context.await(client, State::suspended);
  context.note("the network is cut");
}

void let_back(Context& context, const std::vector<Client>& clients) {
  context.proxy().heal();
  for (const Client& client : clients) context.await(client, State::connected);
  context.note("the network is back");
}

/// Sets `path` to each number from 1 to `count`.
void count_up(const Client& client, const std::string& path, int count) {
  constexpr int in_flight = 500;
  const auto failure = std::make_shared<std::atomic<Error>>(Error::ok);
  const auto keep_failure = [failure](const Outcome<Stat>& outcome) {
    if (!outcome) *failure = outcome.error;
  };
  for (int number = 1; number <= count; ++number) {
    const op::Set write(path, std::to_string(number));
    if (number % in_flight == 0 || number == count) {
      client.call(write).check();
    } else {
      client.submit(write, keep_failure, run_inline);
    }
  }
  if (*failure != Error::ok) throw Exception(*failure);
}

}  // namespace

std::string gap(Context& context) {
  struct Kind {
    std::string name;
    /// The last event that Rookery promises. ZooKeeper promises an event only for the child watch.
    std::string_view promised;
    std::function<void(const Client&, const Watch&)> set;
  };
  const auto lasting = [](const char* path, WatchMode mode) {
    return [=](const Client& client, const Watch& watch) { client.add_watch(path, mode, watch).check(); };
  };
  const std::vector<Kind> kinds = {
      {"child", "children changed", [](auto& client, auto& watch) { client.get_children("/", watch).check(); }},
      {"exists", "created", [](auto& client, auto& watch) { client.exists("/node", watch).check(); }},
      {"persistent", "deleted", lasting("/node", WatchMode::persistent)},
      {"recursive", "deleted", lasting("/", WatchMode::recursive)},
  };

  // Each watch gets its own client, because a client delivers an event to all its watches on that path.
  std::vector<Client> clients;
  std::vector<Watch> watches;
  for (const Kind& kind : kinds) {
    const Client& client = clients.emplace_back(context.connect_by_proxy());
    kind.set(client, watches.emplace_back(client.make_watch()));
  }
  const bool has_history = clients.front().status().features.streams;
  const Stream stream = has_history ? clients.front().open_stream("/", prompt_stream).value() : Stream();
  context.note("each kind of watch is set");

  cut_off(context, clients);
  context.observer().create("/node").check();
  const Outcome<Done> removed = context.observer().remove("/node");
  removed.check();
  context.note("a node is created and deleted");
  let_back(context, clients);

  Words missed;
  Words wrong;
  for (std::size_t i = 0; i < kinds.size(); ++i) {
    const Words heard = drain(clients[i], watches[i]);
    context.figure(kinds[i].name + "_events", std::ssize(heard));
    context.note("the {} watch hears {}", kinds[i].name, listed(heard));
    if (heard.empty()) missed.emplace_back(kinds[i].name);
    const bool is_bound = has_history || kinds[i].name == "child";
    if (is_bound && (heard.empty() || heard.back() != kinds[i].promised)) wrong.emplace_back(kinds[i].name);
  }
  context.require(wrong.empty(), "these watches did not hear what this server promises: {}", listed(wrong));
  if (!has_history) {
    if (missed.empty()) return "every kind of watch heard of the node; this server has no streams";
    return fmt::format("as ZooKeeper's rules allow, these watches LOST both events: {}", listed(missed));
  }

  Words streamed;
  for (const Change& change : read_up_to(context, stream, removed.zxid)) streamed.push_back(word_for(change.type));
  context.figure("stream_changes", std::ssize(streamed));
  context.note("the stream brings {}", listed(streamed));
  context.require(streamed == Words{"added", "removed"}, "the stream did not bring exactly the two changes");
  return "every kind of watch heard of the node, and the stream brought both changes";
}

std::string resume(Context& context) {
  const int writes = context.settings.writes;
  const Client& writer = context.observer();
  writer.create("/count").check();
  const Client reader = context.connect_by_proxy();
  const bool has_streams = reader.status().features.streams;
  const Stream stream = has_streams ? reader.open_stream("/count", prompt_stream).value() : Stream();

  // One write before the cut and one after it show whether the stream resumes at the right position.
  writer.set("/count", "0").check();
  const Watch watch = reader.make_watch();
  reader.add_watch("/count", WatchMode::persistent, watch).check();
  context.note("a reader has {}a persistent watch on a node", has_streams ? "a stream and " : "");

  cut_off(context, {reader});
  count_up(writer, "/count", writes);
  context.note("the node is set {} times", context.figure("writes", writes));
  let_back(context, {reader});
  const std::int64_t events = context.figure("watch_events", std::ssize(drain(reader, watch)));
  context.note("the watch hears of {} of them", events);
  if (!has_streams) {
    Context::end(Verdict::skipped,
                 fmt::format("this needs Rookery's streams; a persistent watch LOST {} of the {} writes",
                             writes - events, writes));
  }

  const Zxid last = writer.set("/count", std::to_string(writes + 1))->mzxid;
  const std::vector<Change> changes = read_up_to(context, stream, last);
  for (std::size_t i = 0; i < changes.size(); ++i) {
    context.require(changes[i].data == std::to_string(i), "the stream brought write {} in the place of write {}",
                    changes[i].data, i);
  }
  context.require(std::ssize(changes) == writes + 2, "the stream ended after {} of {} writes", changes.size(),
                  writes + 2);
  context.note("the stream brings {}, between the one before the cut and the one after",
               context.figure("streamed", std::ssize(changes) - 2));
  return fmt::format("all {} writes arrived, in order, once", writes);
}

}  // namespace rookery::drills

// The table of watches, beside a plain map, while the nodes that it points to come and go.

#include <array>
#include <bit>
#include <map>
#include <random>

#include "base/limits.hpp"
#include "support/served.hpp"

namespace rookery::test {
namespace {

using namespace request;
using watch::Kinds;
namespace kind = watch::kind;

class Watched {
 public:
  explicit Watched(std::uint64_t seed) : random_(seed) {
    host_.restart();
    ROOKERY_CHECK(writer_.connect(host_));
    for (WireClient& client : clients_) ROOKERY_CHECK(client.connect(host_));
  }

  void step() {
    WireClient& client = clients_[random_() % clients_.size()];
    const std::array paths{"/a", "/a/b", "/a/b/c", "/a/c", "/ab", "/b", "/b/c"};
    const std::string path = paths[random_() % paths.size()];
    const auto watch = [&](const Request& request, Kinds kinds, Error also_sets = Error::ok) {
      const Error error = client.call(request).error;
      if (error == Error::ok || error == also_sets) model_[{path, client.session}] |= kinds;
    };
    switch (random_() % 14) {
      case 0:
      case 1:
        return watch(exists(path, true), kind::data, Error::no_node);
      case 2:
        return watch(get_children(path, true), kind::children);
      case 3:
        return watch(add_watch(path, wire::AddWatchMode::persistent), kind::persistent);
      case 4:
        return watch(add_watch(path, wire::AddWatchMode::recursive), kind::recursive);
      case 5:
        return unwatch(client, path);
      case 6:
        return reconnect(client);
      case 7:
        return write(set_data(path, "x"), path, {ChangeType::data_changed});
      case 8:
        return write(remove(path), path, {ChangeType::removed});
      case 9:
        return write(multi({remove(path), create(path)}), path, {ChangeType::removed, ChangeType::added});
      case 10:
        return write(multi({create(path), remove(path)}), path, {ChangeType::added, ChangeType::removed});
      case 11:
        return write(multi({remove(path), check("/none")}), path, {});
      default:
        return write(create(path), path, {ChangeType::added});
    }
  }

  void check_table() {
    const watch::Table& table = host_.service().watches;
    Model listed;
    table.for_each([&](const watch::Watcher& watcher, std::string_view path, Kinds kinds) {
      listed[{std::string(path), watcher.caller.session}] = kinds;
    });
    std::erase_if(model_, [](const auto& entry) { return entry.second == 0; });
    ASSERT_EQ(listed, model_);

    std::map<SessionId, std::size_t> counts;
    std::map<std::string, std::size_t> watchers;
    for (const auto& [key, kinds] : model_) {
      counts[key.second] += static_cast<std::size_t>(std::popcount(kinds));
      ++watchers[key.first];
    }
    for (const auto& [age, connection] : host_.member().clients()) {
      const std::size_t count = connection->is_closed() ? 0 : counts[connection->caller.session];
      ASSERT_EQ(table.count_of(*connection), count);
      ASSERT_EQ(connection->watch_bytes == 0, count == 0);
    }
    for (const auto& [path, count] : watchers) ASSERT_EQ(table.watchers_on(path), count);
  }

 private:
  using Model = std::map<std::pair<std::string, SessionId>, Kinds>;

  void unwatch(WireClient& client, const std::string& path) {
    Kinds& kinds = model_[{path, client.session}];
    const Request request{wire::OpCode::remove_watches, wire::encode(path, wire::WatchKind::persistent)};
    EXPECT_EQ(client.call(request).error, (kinds & kind::persistent) != 0 ? Error::ok : Error::no_watcher);
    kinds &= kind::any ^ kind::persistent;
  }

  void reconnect(WireClient& client) {
    client.cut();
    ASSERT_TRUE(client.connect(host_));
    std::erase_if(model_, [&](const auto& entry) { return entry.first.second == client.session; });
  }

  /// Whether the session has a watch of these kinds there, which it loses if it is for once.
  bool trigger(SessionId session, std::string_view path, Kinds kinds) {
    Kinds& held = model_[{std::string(path), session}];
    return (std::exchange(held, held & ~(kinds & kind::once)) & kinds) != 0;
  }

  void write(const Request& request, const std::string& path, std::vector<ChangeType> changes) {
    const Message reply = writer_.call(request);
    const bool multi_failed =
        request.op == wire::OpCode::multi && wire::Reader(reply.body).read<wire::OpCode>() == wire::OpCode::error;
    if (reply.error != Error::ok || multi_failed) changes.clear();
    for (WireClient& client : clients_) {
      std::vector<EventType> expected;
      for (const ChangeType type : changes) {
        bool hears =
            trigger(client.session, path, type == ChangeType::removed ? kind::any : kind::any ^ kind::children);
        for (std::string_view above = parent_of(path); above != "/"; above = parent_of(above))
          hears |= trigger(client.session, above, kind::recursive);
        if (hears) expected.push_back(watch::event_for(type));
        if (type != ChangeType::data_changed &&
            trigger(client.session, parent_of(path), kind::children | kind::persistent))
          expected.push_back(EventType::children_changed);
      }
      std::vector<EventType> heard;
      for (const Message& event : std::exchange(client.inbox, {})) heard.push_back(event.as<wire::WatchEvent>().type);
      EXPECT_EQ(heard, expected) << path;
    }
  }

  std::mt19937_64 random_;
  FakeClock clock_;
  MemoryHost host_{clock_, {}, 1};
  WireClient writer_;
  std::array<WireClient, 5> clients_;
  Model model_;
};

TEST(WatchTable, AgreesWithAPlainMap) {
  for (std::uint64_t seed = 0; seed < seeds(10); ++seed) {
    SCOPED_TRACE(seed);
    Watched watched(seed);
    for (int step = 0; step < 400 && !HasFailure(); ++step) {
      watched.step();
      watched.check_table();
    }
  }
}

using WatchAllowance = Served;

TEST_F(WatchAllowance, APathCountsOnlyIfTheWatchCanOutliveItsNode) {
  host.settings.max_connection_watch_bytes = 3 * limits::watch_overhead_bytes;
  restart();
  const std::string path = "/" + std::string(1'000, 'n');
  EXPECT_EQ(client.call(exists(path, true)).error, Error::api_error);
  must(create(path));
  EXPECT_EQ(client.call(exists(path, true)).error, Error::ok);
  EXPECT_EQ(client.call(add_watch(path, wire::AddWatchMode::persistent)).error, Error::api_error);
  EXPECT_EQ(host.service().watches.count(), 1);
  must(remove(path));
  EXPECT_EQ(client.inbox.size(), 1);
  EXPECT_EQ(host.service().watches.count(), 0);
}

}  // namespace
}  // namespace rookery::test

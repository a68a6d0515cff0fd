#include "rookery/async.hpp"

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/bind_executor.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/deferred.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/use_future.hpp>

#include "fixture.hpp"

namespace rookery::test {
namespace {

namespace asio = boost::asio;
using asio::use_awaitable;
using boost::system::error_code;
using Async = ClientTest;

asio::awaitable<std::string> use_a_node(AsyncClient client) {
  const std::string path = "/a-name-too-long-to-be-stored-in-place";
  const Watch watch = client.make_watch();
  co_await client.async_call(op::Create(path, "first"), use_awaitable);
  const Node node = co_await client.async_get(path, watch, use_awaitable);
  co_await client.async_set(path, "second", node.stat.version, use_awaitable);
  const auto [error, stat] = co_await client.async_set(path, "third", node.stat.version, asio::as_tuple(use_awaitable));
  EXPECT_EQ(error, Error::bad_version);
  const Event event = co_await async_next(watch, use_awaitable);
  co_await client.async_remove(path, any_version, use_awaitable);
  co_await client.async_close(use_awaitable);
  co_return event.path;
}

TEST_F(Async, WorksInACoroutine) {
  asio::io_context context;
  asio::co_spawn(context, use_a_node(direct()), [&](const std::exception_ptr& thrown, const std::string& path) {
    if (thrown) std::rethrow_exception(thrown);
    journal.add(path);
  });
  context.run();
  EXPECT_THAT(journal.wait_for(1), ElementsAre(HasSubstr("/a-name")));
}

TEST_F(Async, WorksWithFuturesAndLazily) {
  const AsyncClient client = other;
  auto lazy = client.async_create("/a", "data", CreateMode::persistent, asio::deferred);
  EXPECT_FALSE(client.async_exists("/a", asio::use_future).get());
  std::move(lazy)([&](error_code error, const Created& created) { journal.add(error ? "" : created.path); });
  EXPECT_THAT(journal.wait_for(1), ElementsAre("/a"));
  EXPECT_EQ(client.async_get("/a", asio::use_future).get().data, "data");
}

TEST_F(Async, HandlersAndListenersRunOnTheirExecutorInWireOrder) {
  asio::io_context context;
  const AsyncClient client = other;
  const Watch watch = client.make_watch();
  const auto note = [&](const char* label) {
    return asio::bind_executor(context, [&, label](error_code error, const auto&) {
      EXPECT_TRUE(context.get_executor().running_in_this_thread());
      journal.add(label + (" " + std::string(name_of(static_cast<Error>(error.value())))));
    });
  };
  watch.listen(
      [&](const Outcome<Event>&) {
        journal.add("event");
        watch.cancel();
      },
      on(context.get_executor()));
  client.async_get("bad path", note("refused"));
  client.async_get("/", watch, note("get"));
  client.async_set("/", "x", any_version, note("set"));
  EXPECT_TRUE(client.sync()) << "an executor that nobody runs holds up nothing else";
  EXPECT_THAT(journal.wait_for(0), ElementsAre());
  context.run();
  EXPECT_THAT(journal.wait_for(4), ElementsAre("refused BadArguments", "get Ok", "event", "set Ok"));
}

TEST_F(Async, CancellationSlotsAndTimeoutsWork) {
  const AsyncClient client = proxied();
  proxy.black_hole(Direction::to_client);
  const auto note = [&](error_code error, const Node&) { journal.add(error.message()); };
  asio::cancellation_signal signal;
  client.async_get("/", asio::bind_cancellation_slot(signal.slot(), note));
  signal.emit(asio::cancellation_type::terminal);
  client.with_timeout(Millis(10)).async_get("/", note);
  EXPECT_THAT(journal.wait_for(2), UnorderedElementsAre("Cancelled", "OperationTimeout"));
  proxy.heal();
}

}  // namespace
}  // namespace rookery::test

// A cache, a configuration and a service registry in an Asio coroutine.
//
//   example_coroutine_caches HOST:PORT

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <iostream>
#include <rookery/async.hpp>
#include <rookery/recipes/config.hpp>
#include <rookery/recipes/service_registry.hpp>

namespace asio = boost::asio;
using namespace std::chrono_literals;
using namespace rookery::recipes;

asio::awaitable<void> serve(const Config<std::string>& motto, const ServiceRegistry& web, const TreeCache& cache) {
  const Versioned<std::string> read = co_await motto.async_wait(10s, asio::use_awaitable);
  co_await motto.async_publish(*read + "!", read.stat, 10s, asio::use_awaitable);
  const Registration self = co_await web.async_add("host-b:8080", *read, 10s, asio::use_awaitable);
  const ServiceRegistry::List instances = co_await web.async_wait(10s, asio::use_awaitable);
  const Snapshot snapshot = co_await cache.async_wait(10s, asio::use_awaitable);
  std::cout << instances->healthy.front().data << ", from " << snapshot.size() << " node\n";
}

int main(int argc, char** argv) {
  asio::io_context context;
  const rookery::Client client(argc > 1 ? argv[1] : "localhost:2181");
  client.create("/motto", "hello");  // It may be there already.
  const Config<std::string> motto(client, "/motto", [](std::string_view text) { return std::string(text); });
  const ServiceRegistry web(client, "/services/greeter");
  const TreeCache cache(client, "/motto", rookery::Scope::node);
  asio::co_spawn(context, serve(motto, web, cache), [](const std::exception_ptr& thrown) {
    if (thrown) std::rethrow_exception(thrown);
  });
  context.run();
}

// The client in an Asio coroutine: adds one to a counter that others may be changing too.
//
//   example_coroutine HOST:PORT

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <iostream>
#include <rookery/async.hpp>

namespace asio = boost::asio;

asio::awaitable<int> increment(rookery::AsyncClient client, std::string path) {
  constexpr auto with_error = asio::as_tuple(asio::use_awaitable);
  co_await client.async_create(path, "0", rookery::CreateMode::persistent, with_error);  // It may be there already.
  while (true) {
    const rookery::Node node = co_await client.async_get(path, asio::use_awaitable);
    const int next = std::stoi(node.data) + 1;
    const auto [error, stat] = co_await client.async_set(path, std::to_string(next), node.stat.version, with_error);
    if (!error) co_return next;
    // To try again after outcome_unknown could count twice.
    if (error != rookery::Error::bad_version) throw boost::system::system_error(error);
  }
}

int main(int argc, char** argv) {
  asio::io_context context;
  const rookery::AsyncClient client(argc > 1 ? argv[1] : "localhost:2181");
  asio::co_spawn(context, increment(client, "/counter"), [](const std::exception_ptr& thrown, int count) {
    if (thrown) std::rethrow_exception(thrown);
    std::cout << "/counter is now: " << count << "\n";
  });
  context.run();
}

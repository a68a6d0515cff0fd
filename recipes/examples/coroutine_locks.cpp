// The recipes in Asio coroutines: a leader that stops working as soon as it may have lost its place.
//
//   example_coroutine_locks HOST:PORT

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/experimental/awaitable_operators.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <iostream>
#include <rookery/async.hpp>
#include <rookery/recipes/barrier.hpp>
#include <rookery/recipes/counter.hpp>
#include <rookery/recipes/leader_election.hpp>

namespace asio = boost::asio;
namespace recipes = rookery::recipes;
using namespace asio::experimental::awaitable_operators;
using namespace std::chrono_literals;
using asio::use_awaitable;
using rookery::forever;

asio::awaitable<void> migrate(rookery::Client client) {
  const recipes::Barrier maintenance(client, "/barriers/maintenance");
  const recipes::Counter version(client, "/counters/version");
  co_await maintenance.async_raise(5s, use_awaitable);
  const auto found = co_await version.async_get(5s, use_awaitable);
  co_await version.async_compare_and_set(found, found + 1, 5s, use_awaitable);
  co_await maintenance.async_lower(5s, use_awaitable);
}

asio::awaitable<void> lead(rookery::Client client, recipes::LeaderElection election) {
  const recipes::Lock lock = co_await election.async_acquire(forever, use_awaitable);
  // Whichever ends first cancels the other.
  const auto ended =
      co_await (migrate(client) || lock.async_wait_for_change(recipes::LockState::held, forever, use_awaitable));
  const recipes::Leader leader = co_await election.async_wait_for_leader(rookery::Zxid{}, 5s, use_awaitable);
  std::cout << leader.id << (ended.index() == 0 ? " finished\n" : " stood down\n");
  co_await lock.async_release(5s, use_awaitable);
}

asio::awaitable<void> run(rookery::Client client) {
  const recipes::LeaderElection election(client, "/leaders/migration", "host-a");
  co_await lead(client, election);

  const recipes::Barrier maintenance(client, "/barriers/maintenance");
  const recipes::Counter starts(client, "/counters/starts");
  co_await maintenance.async_wait(5s, use_awaitable);
  const auto count = co_await starts.async_add(1, 5s, use_awaitable);
  std::cout << "start number " << count << "\n";
}

int main(int argc, char** argv) {
  asio::io_context context;
  const rookery::Client client(argc > 1 ? argv[1] : "localhost:2181");
  asio::co_spawn(context, run(client), [](const std::exception_ptr& thrown) {
    if (thrown) std::rethrow_exception(thrown);
  });
  context.run();
}

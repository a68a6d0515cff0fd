// Every lock recipe, the barrier and the counter, with blocking calls.
//
//   example_blocking_locks HOST:PORT

#include <iostream>
#include <rookery/recipes/barrier.hpp>
#include <rookery/recipes/counter.hpp>
#include <rookery/recipes/leader_election.hpp>
#include <rookery/recipes/mutex.hpp>

namespace recipes = rookery::recipes;
using namespace std::chrono_literals;

namespace {

void mutex(const rookery::Client& client) {
  client.create("/report");
  const recipes::Mutex mutex(client, "/locks/report");
  const recipes::Lock lock = mutex.acquire(5s).value();  // value() throws on a timeout.
  // The server refuses this write if the lock is gone. Any other store gets lock.token().
  client.multi({lock.check(), rookery::op::Set("/report", "ready")}).check();
  std::cout << "report: " << client.get("/report")->data << "\n";
}

void shared_mutex(const rookery::Client& client) {
  const recipes::SharedMutex schema(client, "/locks/schema");
  const recipes::Lock first = schema.reader().acquire().value();
  const recipes::Lock second = schema.reader().acquire().value();
  if (!schema.writer().acquire(0ms)) std::cout << "the writer must wait\n";
}

void semaphore(const rookery::Client& client) {
  const recipes::Semaphore uploads(client, "/locks/uploads", 3);
  const recipes::Lock lease = uploads.acquire().value();
  std::cout << "lease: " << name_of(lease.state()) << "\n";
}

void election(const rookery::Client& client) {
  const recipes::LeaderElection election(client, "/leaders/scheduler", "host-a:8080");
  const recipes::Lock leadership = election.acquire().value();
  std::cout << "leader: " << election.wait_for_leader()->id << "\n";
}

void barrier(const rookery::Client& client) {
  const recipes::Barrier migration(client, "/barriers/migration");
  migration.raise().check();
  if (!migration.wait(0ms)) std::cout << "held back\n";
  migration.lower().check();
}

void counter(const rookery::Client& client) {
  const recipes::Counter orders(client, "/counters/orders");
  std::cout << "order number " << orders.add(1).value() << "\n";
}

}  // namespace

int main(int argc, char** argv) {
  const rookery::Client client(argc > 1 ? argv[1] : "localhost:2181");
  for (const auto show : {mutex, shared_mutex, semaphore, election, barrier, counter}) show(client);
}

#include "holder.hpp"

#include <rookery/recipes/mutex.hpp>

void write_under_lock(const char* address) {
  const rookery::Client client(address);
  const rookery::recipes::Mutex mutex(client, "/consumer");
  const rookery::recipes::Lock lock = mutex.acquire().value();
  client.multi({lock.check(), rookery::op::Create("/token", std::to_string(to_int(lock.token())))}).check();
}

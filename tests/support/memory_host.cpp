#include "support/memory_host.hpp"

#include <algorithm>

#include "support/wire_client.hpp"

namespace rookery::test {

void MemoryHost::start() {
  ROOKERY_CHECK(!member_);
  member_.emplace(settings, *this);
}

void MemoryHost::crash() {
  while (!clients_.empty()) clients_.back()->close();
  member_.reset();
  jobs_.clear();
  disk_.crash();
  next_turn_ = Instant::max();
}

void MemoryHost::restart() {
  crash();
  start();
  settle();
}

void MemoryHost::wipe() {
  ROOKERY_CHECK(!member_);
  disk_ = {};
  disk_id_ = random_id();
}

bool MemoryHost::serve_sockets() {
  bool served = false;
  // Serving one client may close others, which takes them off the list.
  for (WireClient* client : std::vector(clients_)) served |= client->serve();
  return served;
}

bool MemoryHost::take_turn() {
  if (next_turn_ > clock_.now.steady) return false;
  next_turn_ = Instant::max();
  const Instant wanted = member().turn();
  next_turn_ = std::min(next_turn_, wanted);
  return true;
}

bool MemoryHost::finish_log_writes(std::size_t most) {
  const std::size_t count = disk_.finish_log_writes(most);
  if (count > 0) member().on_log_written(count);
  return count > 0;
}

bool MemoryHost::finish_save() {
  if (!disk_.is_saving()) return false;
  disk_.finish_save();
  member().on_checkpoint_saved();
  return true;
}

bool MemoryHost::finish_job(replica::Resource resource) {
  std::deque<Job>& jobs = jobs_[resource];
  if (jobs.empty()) return false;
  Job job = std::move(jobs.front());
  jobs.pop_front();
  std::exchange(job.run, nullptr)();
  if (job.done) member().on_job_done(job.done);
  return true;
}

bool MemoryHost::step() {
  bool moved = serve_sockets();
  moved |= take_turn();
  moved |= !holds_log && finish_log_writes();
  moved |= !holds_checkpoints && finish_save();
  using enum replica::Resource;
  for (const replica::Resource resource : {log_volume, data_volume, processor})
    moved |= !holds_jobs && finish_job(resource);
  return moved;
}

void MemoryHost::settle() {
  constexpr int steps_of_a_busy_loop = 1'000'000;
  for (int steps = 0; step(); ++steps) ROOKERY_CHECK(steps < steps_of_a_busy_loop);
}

void MemoryHost::run_for(Millis time) {
  const Instant end = clock_.now.steady + time;
  for (settle(); clock_.now.steady < end; settle()) {
    clock_.advance(std::chrono::ceil<Millis>(std::min(next_turn_, end) - clock_.now.steady));
  }
}

std::string MemoryHost::random_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  std::ranges::generate(bytes, [this] { return static_cast<char>(random_()); });
  return bytes;
}

}  // namespace rookery::test

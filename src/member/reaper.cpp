#include "member/reaper.hpp"

namespace rookery::member {

void Reaper::run() {
  if (service_.now.steady < due_) return;
  constexpr std::size_t slice_nodes = 4'096;
  constexpr std::size_t slice_bytes = 16 * limits::kib;
  const auto& nodes = service_.machine.tree().reapable();
  auto next = nodes.upper_bound(last_id_);
  for (std::size_t seen = 0, bytes = 0; next != nodes.end() && seen < slice_nodes && bytes < slice_bytes;
       ++next, ++seen) {
    last_id_ = next->first;
    if (!next->second->is_due_for_reaping(service_.now.unix_ms)) continue;
    const std::string body = state::command::reap_body(next->second->path());
    proposals_.propose(state::command::reap, body);
    bytes += body.size();
  }
  if (next != nodes.end()) return;
  last_id_ = 0;
  due_ = std::max(due_ + service_.settings.reap_interval, service_.now.steady);
}

}  // namespace rookery::member

#include "server/admin/member_view.hpp"

namespace rookery::admin {

std::string_view MemberView::mode() const {
  const member::Service& service = member.service();
  const ServerLine* own = find_line(service.machine.roster(), service.settings.member);
  if (member.is_read_only()) return "read-only";
  if (!member.is_ready()) return "looking";
  if (service.machine.roster().empty()) return "standalone";
  if (member.replica().driver().is_leader()) return "leader";
  return own != nullptr && own->is_observer ? "observer" : "follower";
}

std::size_t MemberView::connection_count() const {
  std::size_t count = 0;
  for (const auto& [serial, connection] : member.clients()) count += connection->is_closed() ? 0 : 1;
  return count;
}

member::ClientSession* MemberView::next_connection(std::uint64_t& serial) const {
  for (auto next = member.clients().upper_bound(serial); next != member.clients().end(); ++next) {
    serial = next->first;
    if (!next->second->is_closed()) return next->second.get();
  }
  return nullptr;
}

Millis MemberView::uptime() const { return Millis(in_ms(member.service().now.steady - started.steady)); }

double average_ms(const member::Traffic& traffic) {
  const std::chrono::duration<double, std::milli> total = traffic.total_latency;
  return traffic.answered == 0 ? 0 : total.count() / static_cast<double>(traffic.answered);
}

}  // namespace rookery::admin

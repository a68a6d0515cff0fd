#include "member/bounds.hpp"

#include <algorithm>

#include "wire/extension.pb.h"

namespace rookery::member {
namespace {

constexpr Millis listed_time{600'000};
constexpr Millis degraded_time{60'000};
constexpr Millis report_interval{1'000};

struct Description {
  Bound bound;
  std::string_view name;
  bool is_shared = false;  ///< All clients draw on it, so at this bound a well-behaved client is refused too.
};

constexpr std::array<Description, bound_count> descriptions{{
    {Bound::tree_bytes, "maxTreeBytes", true},
    {Bound::sequence_number, "sequenceNumber"},
    {Bound::acl_bytes, "aclBytes"},
    {Bound::reply_bytes, "maxReplyBytes"},
    {Bound::connection_watch_bytes, "maxConnectionWatchBytes"},
    {Bound::watch_bytes, "maxWatchBytes", true},
    {Bound::buffer_bytes, "maxBufferBytes", true},
    {Bound::backlog_bytes, "backlogBytes"},
    {Bound::request_bytes, "jute.maxbuffer"},
    {Bound::identity_bytes, "identityBytes"},
    {Bound::sessions, "sessions", true},
    {Bound::address_connections, "maxClientCnxns"},
    {Bound::connections, "maxCnxns", true},
    {Bound::open_files, "openFiles", true},
}};

constexpr bool is_in_order() {
  for (std::size_t at = 0; at < bound_count; ++at) {
    if (static_cast<std::size_t>(descriptions[at].bound) != at) return false;
  }
  return true;
}
static_assert(is_in_order(), "a Bound is an index into descriptions");

}  // namespace

std::string_view name_of(Bound bound) { return descriptions[static_cast<std::size_t>(bound)].name; }

void Bounds::note(Bound bound, Instant now) {
  Tally& tally = tallies_[static_cast<std::size_t>(bound)];
  ++tally.count;
  tally.last = now;
  if (next_report_ == Instant::max()) next_report_ = now;
}

void Bounds::note_refusal(Bound bound, std::string_view client_address, Instant now) {
  note(bound, now);
  if (tallies_[static_cast<std::size_t>(bound)].lines.allows(now))
    log::warning("refusing a request from {}: the bound {} is reached", client_address, name_of(bound));
}

std::string Bounds::report(Instant now) const {
  wire::pb::ReachedBounds reached;
  for (std::size_t at = 0; at < bound_count; ++at) {
    const Tally& tally = tallies_[at];
    const Millis age = std::max(std::chrono::floor<Millis>(now - tally.last), Millis(0));
    if (tally.count == 0 || age > listed_time) continue;
    wire::pb::ReachedBounds::Bound& bound = *reached.add_bounds();
    bound.set_name(std::string(descriptions[at].name));
    bound.set_count(tally.count);
    bound.set_age_ms(age.count());
    bound.set_degrades(descriptions[at].is_shared && age <= degraded_time);
  }
  return reached.SerializeAsString();
}

std::string Bounds::take_due_report(Instant now) {
  std::string due = report(now);
  next_report_ = due.empty() ? Instant::max() : now + report_interval;
  return due;
}

void Bounds::on_report(MemberId from, std::string report, Instant now) { heard_[from] = {now, std::move(report)}; }

std::string_view Bounds::report_of(MemberId member, Instant now) const {
  const auto found = heard_.find(member);
  if (found == heard_.end() || now - found->second.time > 3 * report_interval) return {};
  return found->second.report;
}

}  // namespace rookery::member

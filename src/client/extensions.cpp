#include "client/extensions.hpp"

#include <algorithm>
#include <limits>

#include "base/proto.hpp"
#include "client/requests.hpp"
#include "wire/extension.pb.h"

namespace rookery::client {
namespace {

namespace pb = wire::pb;

std::string frame_of(wire::OpCode op, const google::protobuf::MessageLite& body) {
  return request_frame(op, wire::Raw{body.SerializeAsString()});
}

std::uint32_t to_field(Millis time) {
  return static_cast<std::uint32_t>(std::min<Millis::rep>(time.count(), std::numeric_limits<std::uint32_t>::max()));
}

}  // namespace

Features parse_features(std::string_view names) {
  const std::string spaced = " " + std::string(names) + " ";
  const auto has = [&](const char* name) { return spaced.find(name) != std::string::npos; };
  return {.streams = has(" streams "),
          .pages = has(" pages "),
          .predecessor = has(" predecessor "),
          .members = has(" members "),
          .inspect = has(" inspect "),
          .czxid = has(" czxid ")};
}

std::string open_stream_frame(std::uint64_t id, std::string_view path, const StreamOptions& options,
                              std::uint64_t credit, std::uint64_t ensemble) {
  pb::OpenStream body;
  body.set_id(id);
  body.set_path(std::string(path));
  body.set_scope(static_cast<std::int32_t>(options.scope));
  body.set_delivery(static_cast<std::int32_t>(options.delivery));
  if (options.contents) body.set_contents(true);
  if (options.after) body.set_after(to_int(*options.after));
  body.set_or_oldest(options.or_oldest);
  body.set_with_data(options.with_data);
  body.set_window_ms(to_field(options.window));
  body.set_progress_ms(to_field(options.progress));
  body.set_max_changes_per_second(options.max_changes_per_second);
  body.set_credit(credit);
  body.set_ensemble(ensemble);
  return frame_of(wire::OpCode::open_stream, body);
}

std::string grant_credit_frame(std::uint64_t id, std::uint64_t credit) {
  pb::GrantCredit body;
  body.set_id(id);
  body.set_credit(credit);
  return frame_of(wire::OpCode::grant_credit, body);
}

std::string close_stream_frame(std::uint64_t id) {
  pb::CloseStream body;
  body.set_id(id);
  return frame_of(wire::OpCode::close_stream, body);
}

std::string list_page_frame(std::string_view path, std::string_view after, const PageOptions& options) {
  pb::ListPage body;
  body.set_path(std::string(path));
  body.set_after(std::string(after));
  body.set_limit(options.limit);
  body.set_with_stat(options.with_stat);
  body.set_with_data(options.with_data);
  return frame_of(wire::OpCode::list_page, body);
}

std::string watch_predecessor_frame(std::string_view path, std::string_view contains) {
  pb::WatchPredecessor body;
  body.set_path(std::string(path));
  body.set_contains(std::string(contains));
  return frame_of(wire::OpCode::watch_predecessor, body);
}

std::string change_members_frame(const op::ChangeMembers& change) {
  pb::ChangeMembers body;
  body.set_joining(change.joining);
  body.set_leaving(change.leaving);
  return frame_of(wire::OpCode::change_members, body);
}

std::string hand_over_frame(std::uint64_t to) {
  pb::HandOver body;
  body.set_to(to);
  return frame_of(wire::OpCode::hand_over, body);
}

std::optional<StreamStart> parse_stream_opened(std::string_view body) {
  pb::StreamOpened opened;
  if (!parse(opened, body)) return std::nullopt;
  return StreamStart{Zxid{opened.position()}, opened.ensemble()};
}

std::optional<Page> parse_page(std::string_view body) {
  pb::Page sent;
  if (!parse(sent, body)) return std::nullopt;
  Page page{.more = sent.more()};
  page.children.reserve(sent.children_size());
  for (pb::Page::Child& child : *sent.mutable_children()) {
    const std::optional<Stat> stat = child.stat().empty() ? Stat{} : wire::decode<Stat>(child.stat());
    if (!stat) return std::nullopt;
    page.children.push_back(
        {std::move(*child.mutable_name()), child.readable(), *stat, std::move(*child.mutable_data())});
  }
  return page;
}

std::optional<std::string> parse_predecessor(std::string_view body) {
  pb::Predecessor predecessor;
  if (!parse(predecessor, body)) return std::nullopt;
  return predecessor.name();
}

Error exact_error(Error sent, std::string_view rest) {
  const bool may_be_at_bound = sent == Error::api_error || sent == Error::invalid_acl;
  return may_be_at_bound && rest.size() == sizeof(Error) ? wire::Reader(rest).read<Error>() : sent;
}

std::optional<Members> parse_members(std::string_view body) {
  pb::Members sent;
  if (!parse(sent, body)) return std::nullopt;
  Members list{sent.self(), sent.leader(), Zxid{sent.version()}};
  for (const pb::Members::Member& member : sent.members()) {
    list.members.push_back(
        {member.id(), member.line(), member.votes(), member.reachable(), Zxid{member.zxid()}, {}, member.trouble()});
    for (const pb::ReachedBounds::Bound& bound : member.reached().bounds())
      list.members.back().bounds.push_back({bound.name(), bound.count(), Millis(bound.age_ms()), bound.degrades()});
  }
  return list;
}

std::optional<MembersChanged> parse_members_changed(std::string_view body) {
  pb::MembersChanged sent;
  if (!parse(sent, body)) return std::nullopt;
  return MembersChanged{static_cast<Error>(sent.error()), sent.reason()};
}

}  // namespace rookery::client

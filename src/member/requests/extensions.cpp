// The requests that only Rookery has.

#include <algorithm>

#include "base/proto.hpp"
#include "member/requests/reads.hpp"
#include "member/requests/request.hpp"
#include "wire/extension.pb.h"

namespace rookery::member {
namespace {

namespace pb = wire::pb;

constexpr Millis default_progress{1'000};
/// So that marks cannot keep the server busy.
constexpr Millis shortest_progress{10};

void describe(const state::Node& child, const pb::ListPage& asked, const state::Caller& reader, pb::Page::Child& out) {
  out.mutable_name()->assign(child.name());
  if (!(asked.with_stat() || asked.with_data()) || !child.acl->permits(reader, permission::read)) return;
  out.set_readable(true);
  if (asked.with_stat()) out.set_stat(wire::encode(child.stat()));
  if (const wire::Bytes data = child.data.bytes(); data && asked.with_data()) out.mutable_data()->assign(*data);
}

}  // namespace

bool starts_ahead(const Service& service, std::string_view body) {
  pb::OpenStream asked;
  return parse(asked, body) && Zxid{asked.after()} > service.machine.last_zxid();
}

Error open_stream(const Request& request) {
  pb::OpenStream asked;
  if (!parse(asked, request.body)) return Error::marshalling_error;
  // Another ensemble may have got as far, through other changes.
  const std::uint64_t ensemble = request.service.machine.ensemble();
  if (asked.has_after() && asked.ensemble() != 0 && asked.ensemble() != ensemble) return Error::compacted;
  if (asked.has_after() && asked.or_oldest())
    asked.set_after(std::max(asked.after(), to_int(request.service.history.floor())));
  watch::StreamRequest stream{.id = asked.id(),
                              .path = asked.path(),
                              .scope = Scope{asked.scope()},
                              .delivery = Delivery{asked.delivery()},
                              .after = asked.has_after() ? std::optional(Zxid{asked.after()}) : std::nullopt,
                              .contents = asked.contents(),
                              .with_data = asked.with_data(),
                              .window = Millis(asked.window_ms()),
                              .progress = asked.progress_ms() == 0
                                              ? default_progress
                                              : std::max(Millis(asked.progress_ms()), shortest_progress),
                              .max_changes_per_second = asked.max_changes_per_second(),
                              .credit = asked.credit()};
  auto position = request.service.streams.open(request.watcher, std::move(stream), request.service.now.steady);
  if (!position) return position.error();
  pb::StreamOpened reply;
  reply.set_position(to_int(*position));
  reply.set_ensemble(ensemble);
  append(request.out, reply);
  return Error::ok;
}

Error grant_credit(const Request& request) {
  pb::GrantCredit grant;
  if (!parse(grant, request.body)) return Error::marshalling_error;
  return request.service.streams.grant(request.watcher, grant.id(), grant.credit());
}

Error close_stream(const Request& request) {
  pb::CloseStream close;
  if (!parse(close, request.body)) return Error::marshalling_error;
  return request.service.streams.close(request.watcher, close.id());
}

Error list_page(const Request& request) {
  pb::ListPage asked;
  if (!parse(asked, request.body)) return Error::marshalling_error;
  auto parent = request.open(asked.path());
  if (!parent) return parent.error();
  if (!(*parent)->family) return Error::ok;

  const auto& children = (*parent)->family->children;
  auto next = children.upper_bound(std::string_view(asked.after()));
  const std::size_t enough = request.out.size() + limits::page_bytes;
  // Messages that follow each other merge, so a page can be written one child at a time.
  pb::Page page;
  for (std::uint32_t count = 0; next != children.end() && request.out.size() < enough; ++next, ++count) {
    if (count == asked.limit() && count > 0) break;
    describe(**next, asked, request.watcher.caller, *page.add_children());
    append(request.out, page);
    page.Clear();
  }
  page.set_more(next != children.end());
  append(request.out, page);
  return Error::ok;
}

std::string queue_of(std::string_view body) {
  pb::WatchPredecessor asked;
  return parse(asked, body) && is_valid_path(asked.path()) ? std::string(parent_of(asked.path())) : std::string();
}

Error watch_predecessor(const Request& request) {
  pb::WatchPredecessor asked;
  if (!parse(asked, request.body)) return Error::marshalling_error;
  const std::string_view own = state::sequence_of(base_name(asked.path()));
  if (!is_valid_path(asked.path()) || own.empty()) return Error::bad_arguments;
  auto parent = request.open(parent_of(asked.path()));
  if (!parent) return parent.error();
  if ((*parent)->child(base_name(asked.path())) == nullptr) return Error::no_node;

  const state::Queue& queue = (*parent)->family->queue();
  const auto found = std::find_if(std::make_reverse_iterator(queue.lower_bound(own)), queue.rend(), [&](auto* sibling) {
    return sibling->name().find(asked.contains()) != std::string_view::npos;
  });
  if (found == queue.rend()) return Error::ok;
  const state::Node* nearest = *found;
  if (!nearest->acl->permits(request.watcher.caller, permission::read)) return Error::no_auth;
  pb::Predecessor reply;
  reply.mutable_name()->assign(nearest->name());
  append(request.out, reply);
  return request.set_watch(nearest->path(), watch::kind::data);
}

}  // namespace rookery::member

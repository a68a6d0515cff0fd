#include "member/requests/extensions.hpp"

#include <algorithm>
#include <cstring>

#include "base/proto.hpp"

namespace rookery::member::reads {
namespace {

namespace pb = wire::pb;

constexpr Millis default_progress{1'000};
/// Without this minimum, a stream's progress marks could keep the server busy.
constexpr Millis shortest_progress{10};

/// A page ends after this many children, however short their names are, so that making it takes about a millisecond.
constexpr std::uint32_t page_children = 10'000;
/// A page also ends once checking the children's ACLs has taken this much work.
constexpr std::size_t page_acl_work = 4 * watch::WorkMeter::slice;
/// One slice of indexing a lock's queue looks at this many siblings.
constexpr std::size_t slice_siblings = 1'024;

/// Unlike string_view::find, this takes linear time whatever the two texts are.
bool contains(std::string_view text, std::string_view part) {
  return memmem(text.data(), text.size(), part.data(), part.size()) != nullptr;
}

/// Returns null if there is no predecessor, or if the search has paused.
const state::Node* find_predecessor(const state::Queue& queue, std::string_view own_number, std::string_view part,
                                    ReadProgress& progress) {
  auto sibling = progress.last_sibling ? *progress.last_sibling : queue.lower_bound(own_number);
  while (sibling != queue.begin()) {
    if (progress.bytes_left == 0) {
      progress.is_paused = true;
      progress.last_sibling = sibling;
      return nullptr;
    }
    --sibling;
    const std::string_view name = (*sibling)->name();
    if (contains(name, part)) return *sibling;
    progress.spend(wire::encoded_size(name));
  }
  return nullptr;
}

void describe(const state::Node& child, const pb::ListPage& request, pb::Page::Child& out) {
  out.set_readable(true);
  if (request.with_stat()) out.set_stat(wire::encode(child.stat()));
  if (const wire::Bytes data = child.data.bytes(); data && request.with_data()) out.mutable_data()->assign(*data);
}

}  // namespace

Error open_stream(const ReadContext& context, const pb::OpenStream& request) {
  Service& service = context.service;
  const std::uint64_t ensemble = service.machine.ensemble();
  std::optional<Zxid> after;
  if (request.has_after()) {
    // Another ensemble may have reached the same zxid through different changes, so its positions mean nothing here.
    if (request.ensemble() != 0 && request.ensemble() != ensemble) return Error::compacted;
    after = request.or_oldest() ? std::max(Zxid{request.after()}, service.history.floor()) : Zxid{request.after()};
  }
  const Millis progress =
      request.progress_ms() == 0 ? default_progress : std::max(Millis(request.progress_ms()), shortest_progress);
  watch::StreamRequest stream{.id = request.id(),
                              .path = request.path(),
                              .scope = Scope{request.scope()},
                              .delivery = Delivery{request.delivery()},
                              .after = after,
                              .contents = request.contents(),
                              .with_data = request.with_data(),
                              .window = Millis(request.window_ms()),
                              .progress = progress,
                              .max_changes_per_second = request.max_changes_per_second(),
                              .credit = request.credit()};
  auto position = service.streams.open(context.watcher, std::move(stream), service.now.steady);
  if (!position) return position.error();
  pb::StreamOpened reply;
  reply.set_position(to_int(*position));
  reply.set_ensemble(ensemble);
  append(context.out, reply);
  return Error::ok;
}

Error grant_credit(const ReadContext& context, const pb::GrantCredit& request) {
  return context.service.streams.grant(context.watcher, request.id(), request.credit());
}

Error close_stream(const ReadContext& context, const pb::CloseStream& request) {
  return context.service.streams.close(context.watcher, request.id());
}

Error list_page(const ReadContext& context, const pb::ListPage& request) {
  auto parent = context.find_permitted(request.path());
  if (!parent) return parent.error();
  if (!(*parent)->family) return Error::ok;

  const auto& children = (*parent)->family->children;
  auto next = children.upper_bound(std::string_view(request.after()));
  const std::size_t enough = context.out.size() + limits::page_bytes;
  // Protobuf merges messages that follow each other, so the page can be written one child at a time.
  pb::Page page;
  const std::uint32_t most = request.limit() == 0 ? page_children : std::min(request.limit(), page_children);
  watch::WorkMeter work;
  work.begin_slice(page_acl_work);
  const state::SharedAcl* last_readable = nullptr;
  for (std::uint32_t count = 0; next != children.end() && count < most; ++next, ++count) {
    if (context.out.size() >= enough || work.is_slice_over()) break;
    const state::Node& child = **next;
    pb::Page::Child& listed = *page.add_children();
    listed.mutable_name()->assign(child.name());
    if ((request.with_stat() || request.with_data()) &&
        (child.acl == last_readable || work.lets_read(*child.acl, context.watcher.caller))) {
      last_readable = child.acl;
      describe(child, request, listed);
    }
    append(context.out, page);
    page.Clear();
  }
  page.set_more(next != children.end());
  append(context.out, page);
  return Error::ok;
}

std::size_t page_reply(const CostContext& /*context*/, const pb::ListPage& /*request*/) { return limits::page_bytes; }

Error watch_predecessor(const ReadContext& context, const pb::WatchPredecessor& request) {
  const std::string_view own_number = state::sequence_of(base_name(request.path()));
  if (!is_valid_path(request.path()) || own_number.empty()) return Error::bad_arguments;
  auto parent = context.find_permitted(parent_of(request.path()));
  if (!parent) return parent.error();
  if ((*parent)->child(base_name(request.path())) == nullptr) return Error::no_node;

  const state::Node* predecessor =
      find_predecessor((*parent)->family->queue(), own_number, request.contains(), context.progress);
  if (predecessor == nullptr) return Error::ok;
  if (!predecessor->acl->permits(context.watcher.caller, permission::read)) return Error::no_auth;
  pb::Predecessor reply;
  reply.mutable_name()->assign(predecessor->name());
  append(context.out, reply);
  return context.set_watch(predecessor->path(), watch::kind::data);
}

bool index_siblings(const state::Tree& tree, const state::Caller& caller, std::string_view body) {
  pb::WatchPredecessor request;
  const state::Node* node = parse(request, body) ? tree.find(request.path()) : nullptr;
  const state::Node* parent = node != nullptr ? node->parent : nullptr;
  if (parent == nullptr || !parent->acl->permits(caller, permission::read)) return true;
  return parent->family->build_queue(slice_siblings);
}

/// The reply is small, but a search for a part of a name may visit every sibling. So it is charged as a listing of the
/// siblings would be. That makes a long search run in slices, and limits how many short ones can wait behind a write
/// and then run without a break.
std::size_t predecessor_search(const CostContext& context, const pb::WatchPredecessor& request) {
  if (request.contains().empty()) return limits::small_message_bytes;
  const state::Node* parent = is_valid_path(request.path()) ? context.tree.find(parent_of(request.path())) : nullptr;
  return std::max(limits::small_message_bytes, parent != nullptr ? child_names_bytes(*parent) : 0);
}

}  // namespace rookery::member::reads

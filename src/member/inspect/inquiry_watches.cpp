// Listing who watches a path.

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <array>

#include "base/proto.hpp"
#include "member/inspect/inquiry.hpp"
#include "rookery/inspect.hpp"
#include "rookery/path.hpp"

namespace rookery::member {
namespace {

using Kind = WatchList::Kind;

/// A watch's place in the list: its member, its connection, the length of its path, its kind and its stream id. The
/// place does not change while other watches come and go, so pages neither skip nor repeat a watch.
using Place = std::array<std::uint64_t, 5>;

constexpr std::array<std::pair<watch::Kinds, Kind>, 4> kinds{{{watch::kind::data, Kind::data},
                                                              {watch::kind::children, Kind::children},
                                                              {watch::kind::persistent, Kind::persistent},
                                                              {watch::kind::recursive, Kind::recursive}}};

/// A watch on this member. It refers to no connection or stream, because those may close before the answer is complete.
struct Found {
  Place place{};
  SessionId session{};
  Endpoint peer;
  Scope scope{};
  Delivery delivery{};
};

void write(const Found& found, pb::Answer::Watch& out) {
  for (const std::uint64_t part : found.place) out.add_place(part);
  const auto [member, connection, path_bytes, kind, stream_id] = found.place;
  wire::pb::WatchList::Entry& entry = *out.mutable_entry();
  entry.set_path_bytes(static_cast<std::uint32_t>(path_bytes));
  entry.set_kind(static_cast<std::int32_t>(kind));
  entry.set_session(to_int(found.session));
  describe(found.peer, member, *entry.mutable_connection());
  if (static_cast<Kind>(kind) != Kind::stream) return;
  entry.set_scope(static_cast<std::int32_t>(found.scope));
  entry.set_delivery(static_cast<std::int32_t>(found.delivery));
}

/// Finds the first page of this member's watches after a given place, and counts them all.
class WatchesAnswering final : public Answering {
 public:
  WatchesAnswering(pb::Question::Watches asked, const Service& service)
      : asked_(std::move(asked)), service_(service), limit_(page_size(asked_.limit())) {}

  std::optional<pb::Answer> run(watch::WorkMeter& work) override {
    if (!has_seen_table_) take_from_table();
    const bool has_seen_all = service_.streams.for_each_on(asked_.path(), streams_, work, [&](const auto& stream) {
      take(stream.watcher(), stream.request().path, Kind::stream, &stream.request());
    });
    if (!has_seen_all) return std::nullopt;
    trim();
    for (const Found& found : page_) write(found, *answer_.add_watches());
    return std::move(answer_);
  }

 private:
  /// This needs no slicing: a connection can have many streams on a path, but only one entry for it in the watch table.
  void take_from_table() {
    has_seen_table_ = true;
    service_.watches.for_each_on(asked_.path(), [&](const auto& watcher, std::string_view path, watch::Kinds has) {
      for (const auto& [bit, kind] : kinds) {
        if ((has & bit) != 0) take(watcher, path, kind, nullptr);
      }
    });
  }

  void take(const watch::Watcher& watcher, std::string_view path, Kind kind, const watch::StreamRequest* stream) {
    const auto& connection = static_cast<const ClientSession&>(watcher);
    const Place place{service_.settings.member, connection.serial, path.size(), static_cast<std::uint64_t>(kind),
                      stream != nullptr ? stream->id : 0};
    answer_.set_watches_total(answer_.watches_total() + 1);
    if (!std::ranges::lexicographical_compare(asked_.after(), place)) return;
    if (answer_.has_more_watches() && page_[limit_ - 1].place < place) return;
    page_.push_back({place, connection.caller.session, connection.peer, stream != nullptr ? stream->scope : Scope{},
                     stream != nullptr ? stream->delivery : Delivery{}});
    if (page_.size() == 2 * limit_) trim();
  }

  void trim() {
    if (page_.size() > limit_) answer_.set_has_more_watches(true);
    keep_first(page_, limit_, std::less(), &Found::place);
  }

  pb::Question::Watches asked_;
  const Service& service_;
  std::size_t limit_;
  bool has_seen_table_ = false;
  watch::Streams::Listing streams_;
  std::vector<Found> page_;
  pb::Answer answer_;
};

class WatchesInquiry final : public Inquiry {
 public:
  explicit WatchesInquiry(wire::pb::ListWatches asked) : asked_(std::move(asked)) {}

  Step advance(const ClientSession& /*asker*/, const Answers& answers) override {
    if (!answers.given.empty()) return Reply{.body = merge(answers).SerializeAsString()};
    if (!is_valid_path(asked_.path())) return Reply{Error::bad_arguments};
    pb::Question question;
    pb::Question::Watches& wanted = *question.mutable_watches();
    wanted.set_path(asked_.path());
    wanted.set_limit(page_size(asked_.limit()));
    if (asked_.after().empty()) return question;
    for (const absl::string_view part : absl::StrSplit(asked_.after(), absl::MaxSplits('.', Place().size() - 1))) {
      std::uint64_t number = 0;
      if (!absl::SimpleAtoi(part, &number)) return Reply{Error::bad_arguments};
      wanted.add_after(number);
    }
    return question;
  }

 private:
  wire::pb::WatchList merge(const Answers& answers) const {
    wire::pb::WatchList list;
    list.set_path(asked_.path());
    const pb::Answer::Watch* last = nullptr;
    std::uint32_t room = page_size(asked_.limit());
    bool has_more = false;
    for (const auto& [member, answer] : answers.given) {
      list.set_total(list.total() + answer.watches_total());
      for (const pb::Answer::Watch& watch : answer.watches()) {
        has_more = has_more || room == 0;
        if (has_more) break;
        *list.add_watches() = watch.entry();
        last = &watch;
        --room;
      }
      has_more = has_more || answer.has_more_watches();
    }
    if (has_more && last != nullptr) list.set_next(fmt::format("{}", fmt::join(last->place(), ".")));
    answers.name_silent(list);
    return list;
  }

  wire::pb::ListWatches asked_;
};

}  // namespace

std::unique_ptr<Inquiry> list_watches(const InquiryContext& /*context*/, const wire::pb::ListWatches& request) {
  return std::make_unique<WatchesInquiry>(request);
}

std::unique_ptr<Answering> find_watches(const pb::Question::Watches& asked, const Service& service) {
  return std::make_unique<WatchesAnswering>(asked, service);
}

}  // namespace rookery::member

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

struct Found {
  const ClientSession* connection = nullptr;
  std::size_t path_bytes = 0;
  Kind kind{};
  const watch::StreamRequest* stream = nullptr;

  Place place_on(MemberId member) const {
    return {member, connection->serial, path_bytes, static_cast<std::uint64_t>(kind),
            stream != nullptr ? stream->id : 0};
  }
};

void write(const Found& found, MemberId member, pb::Answer::Watch& out) {
  for (const std::uint64_t part : found.place_on(member)) out.add_place(part);
  wire::pb::WatchList::Entry& entry = *out.mutable_entry();
  entry.set_path_bytes(static_cast<std::uint32_t>(found.path_bytes));
  entry.set_kind(static_cast<std::int32_t>(found.kind));
  entry.set_session(to_int(found.connection->caller.session));
  describe(*found.connection, member, *entry.mutable_connection());
  if (found.stream == nullptr) return;
  entry.set_scope(static_cast<std::int32_t>(found.stream->scope));
  entry.set_delivery(static_cast<std::int32_t>(found.stream->delivery));
}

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

/// This visits every watch that covers the path in one step. That costs less than one change to the path would.
pb::Answer find_watches(const pb::Question::Watches& asked, const Service& service) {
  const MemberId self = service.settings.member;
  const std::size_t limit = page_size(asked.limit());
  pb::Answer answer;
  std::vector<Found> page;
  const auto trim = [&] {
    if (page.size() > limit) answer.set_has_more_watches(true);
    keep_first(page, limit, std::less(), [&](const Found& found) { return found.place_on(self); });
  };
  const auto take = [&](const watch::Watcher& watcher, std::string_view path, Kind kind,
                        const watch::StreamRequest* stream) {
    const Found found{&static_cast<const ClientSession&>(watcher), path.size(), kind, stream};
    answer.set_watches_total(answer.watches_total() + 1);
    const Place place = found.place_on(self);
    if (!std::ranges::lexicographical_compare(asked.after(), place)) return;
    if (answer.has_more_watches() && page[limit - 1].place_on(self) < place) return;
    page.push_back(found);
    if (page.size() == 2 * limit) trim();
  };
  service.watches.for_each_on(asked.path(), [&](const auto& watcher, std::string_view path, watch::Kinds has) {
    for (const auto& [bit, kind] : kinds) {
      if ((has & bit) != 0) take(watcher, path, kind, nullptr);
    }
  });
  service.streams.for_each_on(asked.path(), [&](const watch::Stream& stream) {
    take(stream.watcher(), stream.request().path, Kind::stream, &stream.request());
  });
  trim();
  for (const Found& found : page) write(found, self, *answer.add_watches());
  return answer;
}

}  // namespace rookery::member

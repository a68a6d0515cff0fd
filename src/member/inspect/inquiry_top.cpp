// Finds the paths whose changes wake many watchers. It asks two questions. First each member names its own busiest
// paths. Then every member gives its figures for the busiest of all those, because a path's watchers may be spread so
// evenly that some members did not name it.

#include <tuple>

#include "base/proto.hpp"
#include "member/inspect/inquiry.hpp"
#include "rookery/inspect.hpp"

namespace rookery::member {
namespace {

using Flag = HotPaths::Flag;
using HotPath = wire::pb::HotPaths::Path;

constexpr std::uint64_t many_watchers = 1'000;
constexpr std::uint64_t many_notifications = 10'000;

std::size_t watchers_on(std::string_view path, const Service& service) {
  return service.watches.watchers_on(path) + service.streams.count_on(path);
}

HotPath figures_of(std::string_view path, const Service& service) {
  const auto [changes, notifications] = service.hot_paths.of(path);
  HotPath hot;
  hot.mutable_path()->assign(path.substr(0, watch::HotPaths::path_bytes));
  hot.set_changes(changes);
  hot.set_notifications(notifications);
  hot.set_watchers(std::max<std::uint64_t>(watchers_on(path, service), changes == 0 ? 0 : notifications / changes));
  return hot;
}

using ByPath = std::map<std::string, HotPath>;

ByPath sum_of(const Answers& answers) {
  ByPath sums;
  for (const auto& [member, answer] : answers.given) {
    for (const HotPath& part : answer.paths()) {
      HotPath& sum = sums[part.path()];
      sum.set_path(part.path());
      sum.set_notifications(sum.notifications() + part.notifications());
      sum.set_watchers(sum.watchers() + part.watchers());
      sum.set_changes(std::max(sum.changes(), part.changes()));  // Every member sees the same changes.
    }
  }
  return sums;
}

void add_flags(HotPath& hot) {
  const auto flag_if = [&](bool is_over, Flag flag) {
    if (is_over) hot.add_flags(static_cast<std::int32_t>(flag));
  };
  flag_if(hot.children() > state::many_children, Flag::many_children);
  flag_if(hot.watchers() > many_watchers, Flag::many_watchers);
  flag_if(hot.notifications() > many_notifications, Flag::many_notifications);
}

class TopInquiry final : public Inquiry {
 public:
  TopInquiry(std::uint32_t limit, const Service& service)
      : limit_(limit == 0 ? limits::usual_hot_paths : std::min(limit, limits::most_hot_paths)),
        tree_(service.machine.tree()) {}

  Step advance(const ClientSession& /*asker*/, const Answers& answers) override {
    if (question_.has_figures()) return Reply{.body = rank(answers).SerializeAsString()};
    if (question_.has_busiest()) {
      choose(sum_of(answers));
      pb::Question::Figures& wanted = *question_.mutable_figures();
      for (const auto& [path, children] : chosen_) wanted.add_paths(path);
    } else {
      question_.set_busiest(true);
    }
    return question_;
  }

 private:
  void choose(const ByPath& named) {
    for (const auto figure : {&HotPath::notifications, &HotPath::watchers}) {
      std::vector<const HotPath*> best;
      for (const auto& [path, hot] : named) best.push_back(&hot);
      keep_first(best, limit_, std::greater(), figure);
      for (const HotPath* hot : best) {
        const state::Node* node = tree_.find(hot->path());
        chosen_[hot->path()] = node != nullptr ? node->child_count() : 0;
      }
    }
    std::vector<const state::Node*> largest(tree_.large_directories().begin(), tree_.large_directories().end());
    keep_first(largest, limit_, std::greater(),
               [](const auto* node) { return std::pair(node->child_count(), node->id); });
    for (const state::Node* node : largest)
      chosen_[node->path().substr(0, watch::HotPaths::path_bytes)] = node->child_count();
  }

  wire::pb::HotPaths rank(const Answers& answers) {
    ByPath sums = sum_of(answers);
    std::vector<const HotPath*> ranked;
    for (auto& [path, hot] : sums) {
      hot.set_children(chosen_[path]);
      add_flags(hot);
      if (hot.notifications() > 0 || !hot.flags().empty()) ranked.push_back(&hot);
    }
    const auto weight = [](const HotPath* hot) {
      return std::tuple(hot->notifications(), hot->watchers(), hot->children());
    };
    std::ranges::stable_sort(ranked, std::greater(), weight);
    std::ranges::stable_partition(ranked, [](const HotPath* hot) { return !hot->flags().empty(); });
    ranked.resize(std::min(ranked.size(), limit_));
    std::ranges::stable_sort(ranked, std::greater(), weight);

    wire::pb::HotPaths reply;
    for (const HotPath* hot : ranked) *reply.add_paths() = *hot;
    answers.name_silent(reply);
    return reply;
  }

  std::size_t limit_;
  const state::Tree& tree_;
  pb::Question question_;
  std::map<std::string, std::size_t> chosen_;  ///< The chosen paths, each with its number of children.
};

/// Names this member's most watched and most notified paths.
class BusiestAnswering final : public Answering {
 public:
  explicit BusiestAnswering(const Service& service) : service_(service) {}

  std::optional<pb::Answer> run(watch::WorkMeter& work) override {
    const bool has_seen_all = service_.hot_paths.for_each_popular(next_popular_, work, [&](std::string_view path) {
      work.add(watch::WorkMeter::for_path(path));
      watched_.emplace_back(watchers_on(path, service_), path);
    });
    keep_first(watched_, limits::most_hot_paths, std::greater(), std::identity());
    if (!has_seen_all) return std::nullopt;

    Ranked notified;
    service_.hot_paths.for_each_notified(
        [&](std::string_view path) { notified.emplace_back(service_.hot_paths.of(path).notifications, path); });
    keep_first(notified, limits::most_hot_paths, std::greater(), std::identity());

    // A long path is counted under its first bytes, so paths that share those bytes are named only once.
    std::map<std::string_view, std::string_view> named;
    for (const Ranked* ranked : {&notified, &watched_}) {
      for (const auto& [figure, path] : *ranked)
        named[std::string_view(path).substr(0, watch::HotPaths::path_bytes)] = path;
    }
    pb::Answer answer;
    for (const auto& [counted, path] : named) *answer.add_paths() = figures_of(path, service_);
    return answer;
  }

 private:
  using Ranked = std::vector<std::pair<std::uint64_t, std::string>>;

  const Service& service_;
  std::string next_popular_;
  Ranked watched_;  ///< The most watched of the popular paths so far, each with its number of watchers.
};

}  // namespace

std::unique_ptr<Inquiry> list_hot_paths(const InquiryContext& context, const wire::pb::ListHotPaths& request) {
  return std::make_unique<TopInquiry>(request.limit(), context.service);
}

std::unique_ptr<Answering> find_busiest(const Service& service) { return std::make_unique<BusiestAnswering>(service); }

pb::Answer find_figures(const pb::Question::Figures& asked, const Service& service) {
  pb::Answer answer;
  for (const std::string& path : asked.paths()) *answer.add_paths() = figures_of(path, service);
  return answer;
}

}  // namespace rookery::member

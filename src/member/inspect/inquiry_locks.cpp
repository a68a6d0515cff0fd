// Reading a lock's queue from the names that Rookery's recipes, Curator and kazoo give their nodes.

#include <limits>
#include <tuple>

#include "base/proto.hpp"
#include "member/inspect/inquiry.hpp"
#include "rookery/inspect.hpp"
#include "rookery/path.hpp"

namespace rookery::member {
namespace {

using Contender = wire::pb::LockQueue::Contender;
using Mode = LockQueue::Mode;

/// The work of ranking one child, and of keeping it as a contender.
constexpr std::size_t child_work = 16;
constexpr std::size_t shown_data_bytes = 256;

/// `stem` is a node's name without its sequence number.
bool is_reader(std::string_view stem) {
  return stem.ends_with("__READ__") || stem.ends_with("__rlock__") || stem == "read-" || stem.ends_with("-read-");
}

class LockInquiry final : public Inquiry {
 public:
  LockInquiry(wire::pb::InspectLock asked, const Service& service)
      : asked_(std::move(asked)), service_(service), tree_(service.machine.tree()) {}

  Step advance(const ClientSession& /*asker*/, const Answers& answers) override {
    if (question_.has_connections()) return Reply{.body = merge(answers).SerializeAsString()};
    if (directories_.empty()) {
      if (!is_valid_path(asked_.path())) return Reply{Error::bad_arguments};
      if (tree_.find(asked_.path()) == nullptr) return Reply{Error::no_node};
      choose_directories();
    }
    while (read_slice(directories_.back())) {
      directories_.pop_back();
      if (directories_.empty()) return conclude();
    }
    return NextTurn{};
  }

 private:
  enum class Layout : std::uint8_t { lock, curator_semaphore, kazoo_semaphore };

  struct Directory {
    std::string path;
    bool has_leases = false;
    std::string last_read;
  };

  /// A contender's place in the reply. A semaphore's leases come first, by czxid, and then the queue by sequence
  /// number.
  struct Rank {
    bool is_queued = false;
    std::int64_t number = 0;

    bool operator<(const Rank& other) const {
      return std::tie(is_queued, number) < std::tie(other.is_queued, other.number);
    }
  };

  void choose_directories() {
    const std::string& path = asked_.path();
    if (const std::string leases = child_path(path, "leases"); tree_.find(leases) != nullptr) {
      layout_ = Layout::curator_semaphore;
      directories_ = {{child_path(path, "locks")}, {leases, true}};
    } else if (const std::string queue = path + "-__lock__"; tree_.find(queue) != nullptr) {
      layout_ = Layout::kazoo_semaphore;
      directories_ = {{queue}, {path, true}};
    } else {
      directories_ = {{path}};
    }
  }

  /// Reads the next slice of children, and returns whether the directory is finished.
  bool read_slice(Directory& directory) {
    const state::Node* parent = tree_.find(directory.path);
    if (parent == nullptr || !parent->family) return true;
    const auto& children = parent->family->children;
    auto next = children.upper_bound(std::string_view(directory.last_read));
    watch::WorkMeter work;
    for (work.begin_slice(); !work.is_slice_over() && next != children.end(); ++next) {
      take(**next, directory);
      work.add(child_work + watch::WorkMeter::for_bytes(directory.path.size() + (*next)->name_size));
    }
    if (next == children.end()) return true;
    directory.last_read = (*std::prev(next))->name();
    return false;
  }

  void take(const state::Node& node, const Directory& directory) {
    const std::string_view name = node.name();
    const std::string_view digits = state::sequence_of(name);
    if (digits.empty() && !directory.has_leases) return;
    ++total_;
    const Rank rank =
        directory.has_leases ? Rank{false, to_int(node.czxid)} : Rank{true, std::stoll(std::string(digits))};
    if (!(rank < first_dropped_)) return;

    Contender& contender = first_.emplace(rank, Contender())->second;
    const bool shares = is_reader(name.substr(0, name.size() - digits.size()));
    contender.set_path(child_path(directory.path, name));
    contender.set_mode(static_cast<std::int32_t>(layout_ != Layout::lock ? Mode::lease
                                                 : shares                ? Mode::shared
                                                                         : Mode::exclusive));
    contender.set_session(to_int(node.owner()));
    contender.set_czxid(to_int(node.czxid));
    contender.set_ctime(node.ctime);
    contender.mutable_data()->assign(node.data.bytes().value_or("").substr(0, shown_data_bytes));
    bytes_ += contender.ByteSizeLong();
    while (first_.size() > page_size(asked_.limit()) || (bytes_ > limits::page_bytes && first_.size() > 1)) {
      const auto last = first_.extract(std::prev(first_.end()));
      first_dropped_ = last.key();
      bytes_ -= last.mapped().ByteSizeLong();
    }
  }

  /// In Curator's semaphore, the first client in the queue creates its lease node and only then waits for a free lease.
  /// So the newest lease is not held yet if it belongs to that client.
  void drop_pending_lease() {
    const auto head = first_.lower_bound({true, 0});
    if (head == first_.begin() || head == first_.end()) return;
    const auto newest = std::prev(head);
    if (newest->second.session() != head->second.session() || newest->second.czxid() < head->second.czxid()) return;
    first_.erase(newest);
    --total_;
  }

  Step conclude() {
    if (layout_ == Layout::curator_semaphore) drop_pending_lease();
    const auto is_exclusive = [](const auto& entry) { return Mode{entry.second.mode()} == Mode::exclusive; };
    const auto writer = std::ranges::find_if(first_, is_exclusive);
    pb::Question::Connections& wanted = *question_.mutable_connections();
    for (auto& entry : first_) {
      auto& [rank, contender] = entry;
      // Curator gives a writer who also takes the read lock the same number for both.
      const auto last_holder = is_exclusive(entry) ? first_.begin() : writer;
      contender.set_holds(layout_ != Layout::lock ? !rank.is_queued
                                                  : last_holder == first_.end() || !(last_holder->first < rank));
      wanted.add_sessions(contender.session());
    }
    return question_;
  }

  wire::pb::LockQueue merge(const Answers& answers) {
    wire::pb::LockQueue queue;
    queue.set_path(asked_.path());
    queue.set_total(total_);
    const auto connected = merge_connections(question_.connections(), answers, service_);
    for (auto session = connected.begin(); auto& [rank, contender] : first_) {
      if (*session != nullptr) *contender.mutable_connection() = (*session)->connection();
      *queue.add_contenders() = std::move(contender);
      ++session;
    }
    answers.name_silent(queue);
    return queue;
  }

  wire::pb::InspectLock asked_;
  const Service& service_;
  const state::Tree& tree_;
  Layout layout_ = Layout::lock;
  std::vector<Directory> directories_;  ///< The directories that remain to be read, the last one first.

  std::multimap<Rank, Contender> first_;  ///< The first contenders, as many as fit into the reply.
  Rank first_dropped_{true, std::numeric_limits<std::int64_t>::max()};
  std::size_t bytes_ = 0;
  std::uint64_t total_ = 0;
  pb::Question question_;
};

}  // namespace

std::unique_ptr<Inquiry> inspect_lock(const InquiryContext& context, const wire::pb::InspectLock& request) {
  return std::make_unique<LockInquiry>(request, context.service);
}

}  // namespace rookery::member

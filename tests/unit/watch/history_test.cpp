// The Bloom filters and the index of removals, against a plain list.

#include <gmock/gmock.h>

#include <deque>
#include <map>
#include <random>

#include "base/proto.hpp"
#include "member/watch/history.hpp"
#include "member/watch/history.pb.h"
#include "rookery/path.hpp"
#include "support/memory_disk.hpp"
#include "support/seeds.hpp"

namespace rookery::test {
namespace {

using watch::PathFilter;

TEST(PathFilters, HoldEachPathUnderItsOwnKeysAndLittleElse) {
  PathFilter::Builder builder(2'000);
  for (int number = 0; number < 2'000; ++number) builder.add("/a/b/" + std::to_string(number));
  const PathFilter filter = std::move(builder).finish();
  for (int number = 0; number < 2'000; ++number)
    EXPECT_TRUE(filter.may_contain(PathFilter::key_of_node("/a/b/" + std::to_string(number))));
  for (const char* above : {"/", "/a", "/a/b"}) EXPECT_TRUE(filter.may_contain(PathFilter::key_of_descendants(above)));
  EXPECT_TRUE(filter.may_contain(PathFilter::key_of_children("/a/b")));
  EXPECT_FALSE(filter.may_contain(PathFilter::key_of_children("/a")));
  EXPECT_FALSE(filter.may_contain(PathFilter::key_of_node("/a/b")));

  int wrong = 0;
  for (int number = 2'000; number < 102'000; ++number)
    wrong += filter.may_contain(PathFilter::key_of_node("/a/b/" + std::to_string(number))) ? 1 : 0;
  EXPECT_LT(wrong, 20);
}

/// A change here would make stored filters deny changes that their blocks hold.
TEST(PathFilters, KeepTheirStoredForm) {
  PathFilter::Builder builder(2'000);
  builder.add("/");
  builder.add("/services/a-name-of-more-than-eight-bytes");
  EXPECT_THAT(
      std::move(builder).finish().words(),
      ::testing::ElementsAre(0x0000120800000022U, 0x2000010010440000U, 0x0000008080020900U, 0x0002000c00210000U,
                             0x00080400000a0020U, 0x2000400022000800U, 0x0000010180200008U, 0x0200200001000200U));
}

/// A history under random removals, checkpoints and restarts.
class RemovalsModel {
 public:
  explicit RemovalsModel(std::uint64_t seed) : random_(seed), retention_{Millis(1), 20'000U << below(8)} {
    start(false);
  }

  void step() {
    if (below(60) == 0) save();
    if (below(300) == 0) {
      save();
      start(below(2) == 0);
    }
    const Removal& removal = removals_.emplace_back(Removal{random_path(), Zxid{++zxid_}, below(acls_.size())});
    history_->append({.type = ChangeType::removed, .path = removal.path, .acl = acls_[removal.acl].get()},
                     {removal.zxid, 0});
    history_->trim(0);
  }

  void check_a_search() {
    const std::string root = below(8) == 0 ? "/" : random_path();
    const bool is_below_root = below(2) == 0;
    const Zxid after{zxid_ - static_cast<std::int64_t>(below(zxid_ - to_int(history_->floor()) + 1))};
    std::map<std::string, Zxid> expected;
    for (const auto& [path, zxid, acl] : removals_) {
      if (zxid > after && acl != hidden && (is_below_root ? is_below(path, root) : path == root)) expected[path] = zxid;
    }

    std::map<std::string, Zxid> found;
    const auto note = [&](std::string_view path, Zxid zxid) {
      Zxid& last = found[std::string(path)];
      last = std::max(last, zxid);
    };
    auto search = is_below_root ? watch::RemovalIndex::Search::below(root) : watch::RemovalIndex::Search::at(root);
    for (bool is_done = false; !is_done;) {
      watch::WorkMeter work;
      work.begin_slice(8 + below(1'000));
      is_done = history_->index_back_to(after, work) &&
                history_->removals().find(search, {after, Zxid{zxid_}}, reader_, work, note);
      EXPECT_TRUE(!work.awaits_disk() || !reads_.empty());
      if (below(4) == 0) save();
      finish_reads();
    }
    EXPECT_TRUE(found == expected) << (is_below_root ? "below " : "at ") << root << " after " << to_int(after);
  }

  std::size_t blocks_read() const { return disk_.blocks_read(); }

 private:
  struct Removal {
    std::string path;
    Zxid zxid;
    std::size_t acl;
  };
  static constexpr std::size_t hidden = 2;

  using Job = watch::HistoryHost::Job;

  static std::shared_ptr<state::SharedAcl> acl_of(std::uint64_t id, const Identity& reader) {
    return std::make_shared<state::SharedAcl>(wire::encode(Acl{{permission::read, reader}}), id);
  }

  void finish_reads() {
    for (; !reads_.empty(); reads_.pop_front()) {
      reads_.front().first();
      reads_.front().second();
    }
  }

  std::size_t below(std::size_t bound) { return random_() % bound; }

  std::string random_path() {
    // By bytes "a-" lies between "a" and the nodes below it. The long names differ only beyond the end of a fence.
    const std::array<std::string, 6> names{
        "a", "a-", "a0", "b", std::string(600, 'l') + "1", std::string(600, 'l') + "2"};
    std::string path;
    for (std::size_t depth = 1 + below(4); depth > 0; --depth) path += "/" + names[below(below(6) == 0 ? 6 : 4)];
    return path;
  }

  void save() {
    Checkpoint checkpoint;
    history_->write_to(checkpoint);
    disk_.begin_save(std::move(checkpoint));
    disk_.finish_save();
    history_->saved();
  }

  /// With `as_from_0_2_0`, it gets only the fields that release 0.2.0 wrote.
  void start(bool as_from_0_2_0) {
    reads_.clear();
    watch::HistoryHost host{
        .read_block = [this](BlockNumber number) { return disk_.read_block(number); },
        .on_data_volume = [this](Job job, Job done) { reads_.emplace_back(std::move(job), std::move(done)); },
        .on_processor = [](const Job& job) { job(); },
        .now = [] { return Instant(); }};
    history_.emplace(retention_, std::move(host));
    disk_.load_checkpoint([&](Table /*table*/, std::uint64_t id, std::string_view value) {
      if (!as_from_0_2_0) return history_->load(id, value);
      if (id == 0) {
        auto record = parse_own<watch::pb::HistoryRecord>(value);
        record.clear_first_indexed_block();
        record.clear_recent_removals();
        return history_->load(id, record.SerializeAsString());
      }
      auto record = parse_own<watch::pb::BlockRecord>(value);
      record.clear_filter();
      record.clear_run();
      history_->load(id, record.SerializeAsString());
    });
  }

  std::mt19937_64 random_;
  watch::History::Retention retention_;
  std::array<std::shared_ptr<state::SharedAcl>, 3> acls_{acl_of(1, {"world", "anyone"}), acl_of(2, {"ip", "10.0.0.1"}),
                                                         acl_of(3, {"ip", "10.0.0.2"})};
  state::Caller reader_{.identities = {{"ip", "10.0.0.1"}}};
  MemoryDisk disk_;
  std::deque<std::pair<Job, Job>> reads_;
  std::optional<watch::History> history_;
  std::vector<Removal> removals_;
  std::int64_t zxid_ = 0;
};

TEST(RemovalsIndex, FindsTheLastReadableRemovalOfEachPath) {
  std::size_t blocks_read = 0;
  for (std::uint64_t seed = 1; seed <= seeds(10) && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    RemovalsModel model(seed);
    for (int round = 0; round < 60 && !HasFailure(); ++round) {
      for (int step = 0; step < 30; ++step) model.step();
      model.check_a_search();
    }
    blocks_read += model.blocks_read();
  }
  EXPECT_GT(blocks_read, 0);
}

}  // namespace
}  // namespace rookery::test

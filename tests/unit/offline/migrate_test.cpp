#include <fcntl.h>
#include <fmt/core.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>

#include "member/state/checkpoint.hpp"
#include "member/state/state.pb.h"
#include "offline/backup_file.hpp"
#include "offline/compression.hpp"
#include "offline/data_folder.hpp"
#include "offline/digest.hpp"
#include "offline/epoch.hpp"
#include "offline/log.hpp"
#include "offline/snapshot.hpp"
#include "offline/transaction.hpp"
#include "support/served.hpp"
#include "support/zookeeper_model.hpp"
#include "testing/scratch_folder.hpp"
#include "wire/checkpoint.hpp"

namespace {
bool has_hard_links = true;
}

// These two replace the functions of glibc, to play a file system that has neither hard links nor O_TMPFILE.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): those of glibc are reserved.
extern "C" int linkat(int from_folder, const char* from, int to_folder, const char* to, int flags) noexcept {
  if (has_hard_links) return static_cast<int>(syscall(SYS_linkat, from_folder, from, to_folder, to, flags));
  errno = EPERM;
  return -1;
}

extern "C" int access(const char* path, int mode) noexcept {
  if (has_hard_links || !std::string_view(path).starts_with("/proc/")) return faccessat(AT_FDCWD, path, mode, 0);
  errno = ENOENT;
  return -1;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace rookery::offline {
namespace {

using test::log_file;
using test::sealed;
using test::ZooKeeperModel;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

void load(ZooKeeperState zookeeper, state::Machine& machine) {
  prepare_to_serve(zookeeper);
  state::CheckpointLoader loader(machine);
  write_records(zookeeper, std::bind_front(&state::CheckpointLoader::load, &loader));
  loader.finish();
  EXPECT_EQ(machine.tree().bytes(), zookeeper.tree->bytes());
}

void expect_same(ZooKeeperState zookeeper, const ZooKeeperModel& model) {
  state::Machine machine;
  load(std::move(zookeeper), machine);
  std::string exported;
  write_snapshot(machine, [&](std::string_view bytes) { exported += bytes; });
  const ZooKeeperState again = read_snapshot(exported);

  ASSERT_EQ(machine.tree().node_count(), model.nodes.size());
  for (const auto& [path, expected] : model.nodes) {
    const state::Node* node = machine.tree().find(path);
    ASSERT_NE(node, nullptr) << path;
    EXPECT_EQ(node->data.bytes(), expected.data) << path;
    EXPECT_EQ(node->acl->for_anyone, expected.permissions) << path;
    EXPECT_EQ(wire::encode(stored_stat(*again.tree->find(path))), wire::encode(expected.stat)) << path;
  }
  EXPECT_EQ(machine.sessions().size(), model.sessions.size());
  for (const std::int64_t session : model.sessions) EXPECT_NE(machine.find_session(SessionId{session}), nullptr);
}

TEST(Import, AFuzzySnapshotAndItsLogGiveTheTreeThatZooKeeperHad) {
  for (std::uint64_t seed = 1; seed <= test::seeds(300) && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    ZooKeeperModel model(seed);
    model.run(seed % 50);
    const Zxid start{static_cast<std::int64_t>(model.payloads.size())};
    ZooKeeperState zookeeper = read_snapshot(sealed(model.snapshot_body(seed % 12)));
    model.run(seed % 3);
    zookeeper.last_zxid = start;
    replay_log(log_file(model.payloads), zookeeper);
    EXPECT_TRUE(has_digest(zookeeper, model.digest()));
    EXPECT_TRUE(zookeeper.digest_zxid != zookeeper.last_zxid || !zookeeper.digest ||
                *zookeeper.digest == model.digest());
    expect_same(std::move(zookeeper), model);
  }
}

TEST(Import, NoticesAnyChangedOrMissingByteOfASnapshot) {
  ZooKeeperModel model(1);
  model.run(20);
  const std::string whole = sealed(model.snapshot_body(0));
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string changed = whole;
    changed[at] ^= 4;
    EXPECT_THROW(read_snapshot(changed), Failure) << at;
    EXPECT_THROW(read_snapshot(whole.substr(0, at)), Failure) << at;
  }
}

TEST(Import, TellsALogThatACrashCutOffFromADamagedOne) {
  ZooKeeperModel model(2);
  model.run(6);
  const std::string whole = log_file(model.payloads) + std::string(2'000, '\0');
  const std::size_t end = whole.find_last_not_of('\0') + 1;
  const std::size_t last = end - model.payloads.back().size() - 13;
  for (std::size_t at = 16; at < end; ++at) {
    std::string changed = whole;
    changed[at] ^= 4;
    auto zookeeper = ZooKeeperState::fresh();
    EXPECT_THROW(replay_log(changed, zookeeper), Failure) << at;
    if (at < last) continue;
    for (const std::size_t padding : {0, 500}) {
      auto cut = ZooKeeperState::fresh();
      EXPECT_EQ(replay_log(whole.substr(0, at) + std::string(padding, '\0'), cut).transactions, 5U) << at;
    }
  }
}

TEST(Import, DoesNotTakeAnOverwrittenStretchOfALogForItsEnd) {
  ZooKeeperModel model(2);
  model.run(6);
  const std::string whole = log_file(model.payloads) + std::string(2'000, '\0');
  const std::size_t second = 16 + model.payloads.front().size() + 13;
  const std::size_t last = whole.find_last_not_of('\0') + 1 - model.payloads.back().size() - 13;
  // Each makes the entry's length reach past the end of the file, and spoils its payload too.
  for (const std::size_t at : {second, second + 4, second + 8, last}) {
    auto zookeeper = ZooKeeperState::fresh();
    EXPECT_THROW(replay_log(std::string(whole).replace(at, 24, 24, 'x'), zookeeper), Failure) << at;
  }
}

TEST(Import, CountsQuotasAnewAndDropsTheEphemeralsOfNoSession) {
  ZooKeeperModel model(1);
  model.nodes["/app"].data = "12";
  model.nodes["/app/kept"].data = "345";
  model.nodes["/app/orphan"] = {.data = "6", .stat = {.owner = 77}};
  model.nodes["/zookeeper/quota/app"] = {};
  model.nodes["/zookeeper/quota/app/zookeeper_stats"].data = "count=9,bytes=9";
  model.nodes["/zookeeper/config"].data = "server.1=old:2888:3888";
  state::Machine machine;
  load(read_snapshot(sealed(model.snapshot_body(0))), machine);
  EXPECT_EQ(machine.tree().find("/zookeeper/quota/app/zookeeper_stats")->data.bytes(), "count=2,bytes=5");
  EXPECT_EQ(machine.tree().find("/app/orphan"), nullptr);
  EXPECT_EQ(machine.tree().find("/zookeeper/config")->data.bytes(), "");
}

/// Applies a transaction with the next zxid. The returned changes point into `body`.
state::Changes transact(ZooKeeperState& zookeeper, wire::OpCode type, const std::string& body, SessionId session = {}) {
  state::Changes changes;
  apply_transaction(zookeeper, {session, 1, Zxid{to_int(zookeeper.last_zxid) + 1}, 0, type}, wire::Reader(body),
                    changes);
  return changes;
}

TEST(Import, ATransactionKeepsQuotasAndEmitsChangesAsAClientsWriteDoes) {
  ZooKeeperModel model(1);
  model.nodes["/app"] = {};
  model.nodes["/zookeeper/quota/app"] = {};
  model.nodes["/zookeeper/quota/app/zookeeper_limits"].data = "countHardLimit=1";
  model.nodes["/zookeeper/quota/app/zookeeper_stats"].data = "count=1,bytes=0";
  ZooKeeperState zookeeper = read_snapshot(sealed(model.snapshot_body(0)));
  const state::Node& usage = *zookeeper.tree->find("/zookeeper/quota/app/zookeeper_stats");

  const std::string create = wire::encode(std::string("/app/n"), std::string("abc"), open_acl(), true, 1);
  const state::Changes created = transact(zookeeper, wire::OpCode::create, create, SessionId{77});
  ASSERT_EQ(created.list.size(), 1U);
  EXPECT_EQ(created.list[0].type, ChangeType::added);
  EXPECT_EQ(created.list[0].data, "abc");
  EXPECT_EQ(usage.data.bytes(), "count=2,bytes=3");

  const state::Changes closed = transact(zookeeper, wire::OpCode::close_session, "", SessionId{77});
  ASSERT_EQ(closed.list.size(), 1U);
  EXPECT_EQ(closed.list[0].type, ChangeType::removed);
  EXPECT_EQ(closed.list[0].path, "/app/n");
  EXPECT_EQ(usage.data.bytes(), "count=1,bytes=0");
}

TEST(Import, PutsBackBuiltInNodesThatTheLogDeletes) {
  auto zookeeper = ZooKeeperState::fresh();
  transact(zookeeper, wire::OpCode::remove, wire::encode(std::string("/zookeeper")));
  transact(zookeeper, wire::OpCode::create, wire::encode(std::string("/n"), std::string(), open_acl(), false, 1));
  EXPECT_EQ(zookeeper.tree->node_count(), 2U);
  state::Machine machine;
  load(std::move(zookeeper), machine);
  EXPECT_EQ(machine.tree().node_count(), 5U);
}

TEST(Import, RefusesATreeThatNoServerCouldHave) {
  const auto expect_refusal = [](const char* ephemeral, SessionId closed, const char* words) {
    ZooKeeperModel model(1);
    model.nodes["/a"] = model.nodes["/a/b"] = {};
    model.nodes[ephemeral].stat.owner = 77;
    ZooKeeperState zookeeper = read_snapshot(sealed(model.snapshot_body(0)));
    transact(zookeeper, wire::OpCode::close_session, "", closed);
    EXPECT_THAT([&] { prepare_to_serve(zookeeper); }, ThrowsMessage<Failure>(HasSubstr(words)));
  };
  expect_refusal("/", SessionId{77}, ": / is not persistent");
  expect_refusal("/zookeeper/quota", SessionId{5}, "/zookeeper/quota is not persistent");
  expect_refusal("/a", SessionId{5}, "/a/b is below an ephemeral node");
}

TEST(Import, RefusesASnapshotWhoseNodesFormNoTreeOrLackAnAcl) {
  const auto expect_refusal = [](const std::vector<std::string>& paths, const char* words) {
    std::string body = "ZKSN" + wire::encode(2, std::int64_t{-1}, 0, 0);
    for (const std::string& path : paths) body += wire::encode(path, std::string(), std::int64_t{9}, StoredStat{});
    const auto import = [&] {
      ZooKeeperState zookeeper = read_snapshot(sealed(body + wire::encode(std::string("/"))));
      prepare_to_serve(zookeeper);
    };
    EXPECT_THAT(import, ThrowsMessage<Failure>(HasSubstr(words)));
  };
  expect_refusal({}, "has no root");
  expect_refusal({"/a"}, "has no parent");
  expect_refusal({"", "/a/b"}, "has no parent");
  expect_refusal({"", ""}, "is listed twice");
  expect_refusal({"", "/a", "/a"}, "is listed twice");
  expect_refusal({"", "/a"}, ": / has an ACL that neither the snapshot nor the log holds");
}

TEST(Import, TheDigestCoversATimeToLiveAsRelease353StoredIt) {
  ZooKeeperModel model(1);
  model.nodes["/old"].stat.owner = legacy_ttl_owner | 5'000;
  model.nodes["/new"].stat.owner = ttl_owner | 5'000;
  const ZooKeeperState zookeeper = read_snapshot(sealed(model.snapshot_body(0)));
  EXPECT_TRUE(has_digest(zookeeper, model.digest()));
  EXPECT_EQ(zookeeper.tree->find("/old")->kind, state::NodeKind::ttl);
  EXPECT_EQ(zookeeper.tree->find("/old")->owner_or_ttl(), 5'000);
}

TEST(Import, CountsSessionsAndSequencesOnFromZooKeepers) {
  ZooKeeperModel model(1);
  model.sessions = {0x01ff'0000'0000'0007, static_cast<std::int64_t>(0xc810'0000'0000'0001)};
  model.nodes["/worn"].stat.created = std::numeric_limits<std::int32_t>::min();
  ZooKeeperState zookeeper = read_snapshot(sealed(model.snapshot_body(0)));
  state::pb::StateRecord counters;
  write_records(zookeeper, [&](Table table, std::uint64_t /*id*/, std::string_view value) {
    if (table == Table::state) counters.ParseFromString(std::string(value));
  });
  EXPECT_EQ(counters.last_session_serial(), 0xff'0000'0000'0007U);
  state::Machine machine;
  load(std::move(zookeeper), machine);
  EXPECT_EQ(machine.tree().find("/worn")->family->created, std::int64_t{1} << 31);
}

class Files : public ::testing::Test {
 protected:
  Files() { model.run(10); }

  void put(const std::string& name, const std::string& bytes) const {
    std::ofstream(folder / name, std::ios::binary) << bytes;
  }
  void put_snapshot() { put(fmt::format("snapshot.{:x}", model.payloads.size()), sealed(model.snapshot_body(0))); }
  void put_log(std::ptrdiff_t first, std::ptrdiff_t last) {
    put(fmt::format("log.{:x}", first), log_file({model.payloads.begin() + first - 1, model.payloads.begin() + last}));
  }
  ZooKeeperState import() {
    return load_zookeeper(
        folder, folder, [this](const std::string& note) { notes += note + "\n"; }, no_progress, expected);
  }
  void expect_refusal(const std::string& words) {
    EXPECT_THAT([this] { import(); }, ThrowsMessage<Failure>(HasSubstr(words)));
  }

  testing::ScratchFolder scratch;
  Path folder = scratch.path;
  ZooKeeperModel model{3};
  Expectations expected;
  std::string notes;
};

TEST_F(Files, GoBackFromAnUnfinishedSnapshotOnlyIfTheLogsReachIt) {
  put_snapshot();
  model.run(20);
  put("snapshot.1a.gz", "\x1f\x8b");
  put_log(5, 20);
  expect_refusal("end at zxid 0x14, but a snapshot shows 0x1a");
  put_log(21, 30);
  expect_same(import(), model);
  EXPECT_THAT(notes, HasSubstr("snapshot.1a.gz: gzip: it is cut short"));
}

TEST_F(Files, NameAMissingLog) {
  put_snapshot();
  model.run(20);
  put_log(21, 30);
  expect_refusal("log.15: there is a gap: zxid 0x15 comes after 0xa");
}

TEST_F(Files, NameALogThatEndsBeforeWhatTheSnapshotShows) {
  put("snapshot.5", sealed(sealed(model.snapshot_body(0)) + wire::encode(Zxid{10}, 2, std::int64_t{0})));
  put_log(1, 8);
  expect_refusal("a snapshot shows 0xa");
}

TEST_F(Files, RefuseATreeThatDiffersFromItsDigestUnlessToldOtherwise) {
  model.nodes["/drifted"].data = "here";
  put_snapshot();
  model.nodes["/drifted"].data = "on the leader";
  for (model.run(1); !model.payloads.back().ends_with(wire::encode(2, model.digest()));) model.run(1);
  put_log(11, std::ssize(model.payloads));
  expect_refusal("differs from the digest");
  expected.ignores_digest = true;
  import();
  EXPECT_THAT(notes, HasSubstr("Warning: the tree differs"));
}

TEST_F(Files, WarnOfANewestLogThatMayBeMissingAndRefuseOneThatIs) {
  put_snapshot();
  model.run(10);
  put_log(1, 11);
  import();
  EXPECT_THAT(std::exchange(notes, ""), HasSubstr("its newest log is missing"));
  expected.last_zxid = Zxid{20};
  expect_refusal("the files end at zxid 0xb, before --last-zxid 0x14");
  put_log(12, 20);
  expect_same(import(), model);
  expected = {};
  import();
  EXPECT_THAT(notes, ::testing::Not(HasSubstr("Warning")));
}

TEST_F(Files, NeedNoSnapshotIfTheLogsStartAtTheBeginning) {
  put_log(4, 10);
  expect_refusal("no whole snapshot");
  put_log(1, 3);
  model.nodes["/zookeeper/config"] = {.permissions = permission::read, .stat = {.aversion = -1}};
  expect_same(import(), model);
}

TEST_F(Files, CrossEpochsAndGoOnAboveTheLastThatWasAccepted) {
  put_snapshot();
  model.run(1);
  wire::store(model.payloads.back().data() + 12, Zxid{0x3'0000'0001});
  expected.ignores_digest = true;  // The Stat values have that zxid too.
  put("log.300000001", log_file({model.payloads.back()}));
  EXPECT_EQ(import().last_zxid, start_of_epoch(4));
  put("acceptedEpoch", "7");
  EXPECT_EQ(import().last_zxid, start_of_epoch(8));
}

TEST_F(Files, ABackupWithAnyChangedOrMissingByteIsRefused) {
  state::pb::StateRecord counters;
  counters.set_ensemble(1);
  counters.set_last_zxid(42);
  NewFile file(folder / "whole");
  BackupWriter writer(file);
  writer.add(wire::encode(wire::CheckpointRecord{Table::state, 0, counters.SerializeAsString()}));
  writer.add(wire::encode(wire::CheckpointRecord{Table::nodes, 1, "root"}));
  EXPECT_FALSE(exists(folder / "whole"));
  EXPECT_EQ(writer.finish().zxid, Zxid{42});

  const std::string whole = InputFile(folder / "whole").read_rest();
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string changed = whole;
    changed[at] ^= 4;
    for (const std::string& bytes : {changed, whole.substr(0, at), whole + "more"}) {
      put("bad", bytes);
      EXPECT_THROW(read_backup(folder / "bad", ignore_record), Failure) << at;
    }
  }
}

TEST_F(Files, ANewFileHasNoNameThatAKillCouldLeaveBehind) {
  const int probe = ::open((folder / ".").c_str(), O_TMPFILE | O_WRONLY, S_IRUSR | S_IWUSR);
  if (probe < 0) GTEST_SKIP() << "this file system has no files without a name";
  ::close(probe);
  NewFile file(folder / "name");
  file.write("secret");
  file.flush();
  EXPECT_EQ(std::ranges::distance(std::filesystem::directory_iterator(folder)), 0);
  file.commit();
  using std::filesystem::perms;
  EXPECT_EQ(status(folder / "name").permissions(), perms::owner_read | perms::owner_write);
}

TEST_F(Files, ANewFileReplacesNoneAndLeavesNoDraftWithOrWithoutHardLinks) {
  for (const bool links : {false, true}) {
    has_hard_links = links;
    remove(folder / "name");
    {
      NewFile first(folder / "name");
      NewFile second(folder / "name");
      first.write("precious");
      first.commit();
      EXPECT_THROW(second.commit(), Failure);
    }
    EXPECT_EQ(InputFile(folder / "name").read_rest(), "precious");
    EXPECT_EQ(std::ranges::distance(std::filesystem::directory_iterator(folder)), 1);
  }
}

}  // namespace
}  // namespace rookery::offline

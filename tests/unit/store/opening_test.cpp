#include "server/store/files.hpp"
#include "server/store/store.pb.h"
#include "unit/store/fixture.hpp"

namespace rookery::store {
namespace {

class Opening : public StoreFixture {
 protected:
  void make_store() {
    open();
    append("kept");
    close();
  }

  /// Expects a refusal with these words that writes nothing.
  void expect_refusal(const std::string& words, const Path& named) {
    const std::uint64_t written = disk.bytes_written();
    EXPECT_THAT(refusal(), AllOf(HasSubstr(words), HasSubstr(named)));
    EXPECT_EQ(disk.bytes_written(), written);
  }
};

TEST_F(Opening, MakesAnEmptyStoreThatOnlyItsOwnerCanEnter) {
  open();
  const StoredLog log = store->load_log(0);
  EXPECT_EQ(log.vote, Vote{});
  EXPECT_EQ(log.first, 1U);
  EXPECT_TRUE(log.entries.empty());
  store->load_checkpoint([](Table, std::uint64_t, std::string_view) { ADD_FAILURE(); });
  EXPECT_EQ(status(state_folder).permissions(), std::filesystem::perms::owner_all);
  EXPECT_EQ(status(log_folder).permissions(), std::filesystem::perms::owner_all);
}

TEST_F(Opening, KeepsBothHalvesInOneFolderOnARealDisk) {
  location = {disk.root() / "both/", disk.root() / "both"};
  make_store();
  open();
  EXPECT_EQ(*store->read_entry(1).payload, "kept");
}

TEST_F(Opening, RefusesEitherHalfWhileItIsInUse) {
  open();
  const Path other = disk.root() / "other";
  EXPECT_THAT(failure_of([&] { Store({location.data_dir, other}); }), HasSubstr(state_folder.string() + " is in use"));
  EXPECT_THAT(failure_of([&] { Store({other, location.log_dir}); }), HasSubstr(log_folder.string() + " is in use"));
  EXPECT_FALSE(exists(other));
  append("the first server goes on");
}

TEST_F(Opening, RefusesANewerFormat) {
  make_store();
  proto::Format format;
  ASSERT_TRUE(decode_with_checksum(read_file(state_folder / "FORMAT"), format));
  format.set_version(2);
  write_file(state_folder / "FORMAT", encode_with_checksum(format));
  expect_refusal("format 2, newer than", state_folder);
}

TEST_F(Opening, RefusesADamagedOrMissingFormatFile) {
  make_store();
  for (const Path& file : {state_folder / "FORMAT", log_folder / "FORMAT"}) {
    const std::string bytes = read_file(file);
    write_file(file, bytes.substr(1));
    expect_refusal("is damaged", file);
    remove(file);
    expect_refusal("it is missing", file);
    write_file(file, bytes);
  }
}

TEST_F(Opening, RefusesAHalfWhoseDatabaseIsGone) {
  make_store();
  for (const Path& half : {state_folder, log_folder}) {
    remove_all(half / "db");
    EXPECT_THAT(refusal(), AllOf(HasSubstr("it is missing"), HasSubstr(half)));
  }
}

TEST_F(Opening, RefusesZooKeepersFiles) {
  for (const Path& folder : {location.data_dir, location.log_dir}) {
    for (const char* name : {"version-2/snapshot.0", "version-2/log.10000a001", "snapshot.1f.gz", "log.1"}) {
      write_file(folder / name, "precious");
      expect_refusal("ZooKeeper's data", folder / name);
      EXPECT_FALSE(exists(state_folder) || exists(log_folder));
      remove(folder / name);
    }
  }
}

TEST_F(Opening, IgnoresOtherFiles) {
  for (const char* name : {"myid", "zoo.cfg", "log.txt"}) write_file(location.data_dir / name, "1");
  for (const char* name : {"lost+found", "version-2"}) create_directory(location.data_dir / name);
  make_store();
  write_file(location.data_dir / "version-2/snapshot.0", "left over beside a store");
  open();
  EXPECT_EQ(*store->read_entry(1).payload, "kept");
}

TEST_F(Opening, RefusesOneHalfAlone) {
  make_store();
  const Location right = location;
  const Path other = disk.root() / "other";
  location.log_dir = other;
  expect_refusal("set dataLogDir", other / "rookery-log");
  location = {other, right.log_dir, right.env};
  expect_refusal("set dataDir", other / "rookery-state");
  EXPECT_FALSE(exists(other));
}

TEST_F(Opening, RefusesHalvesOfDifferentStores) {
  make_store();
  const Path other = disk.root() / "other";
  {
    const Store stranger({other, other});
  }
  location.log_dir = other;
  expect_refusal("different stores", other / "rookery-log");
}

TEST_F(Opening, RefusesAFileInPlaceOfTheFolder) {
  write_file(location.data_dir, "");
  expect_refusal("Not a directory", location.data_dir);
}

TEST(FirstStart, CanBeCutOffAtAnyPoint) {
  bool finished = false;
  for (std::uint64_t operations = 0; !finished; ++operations) {
    for (const std::uint64_t seed : {std::uint64_t{0}, operations + 1}) {
      SCOPED_TRACE(testing::Message() << "after " << operations << " operations, seed " << seed);
      test::FaultyDisk disk;
      const Location location{disk.root() / "data", disk.root() / "log", disk.env()};
      disk.cut_power_after(operations);
      failure_of([&] { const Store store(location); });
      finished = !disk.has_failed();
      disk.reboot(seed);

      const LogWrite write{.entries = {command("first")}};
      Store(location).write_log({&write, 1});
      disk.reboot(0);
      ASSERT_EQ(Store(location).load_log(0).entries.size(), 1U);
    }
  }
}

}  // namespace
}  // namespace rookery::store

#include <gtest/gtest.h>

#include "wire/frame.hpp"
#include "wire/multi.hpp"
#include "wire/operations.hpp"

namespace rookery::wire {
namespace {

using namespace std::string_view_literals;

TEST(Jute, WritesTheBytesThatZooKeeperDoes) {
  EXPECT_EQ(encode(RequestHeader{7, OpCode::set_data}, SetDataRequest{"/a", std::nullopt, 3}),
            "\0\0\0\7\0\0\0\5\0\0\0\2/a\xff\xff\xff\xff\0\0\0\3"sv);
  EXPECT_EQ(encoded_size(Stat{}), stat_bytes);
}

TEST(Jute, KeepsNullAndEmptyDataApart) {
  EXPECT_EQ(decode<DataReply>(encode(DataReply{std::nullopt, {}})).value().data, std::nullopt);
  EXPECT_EQ(decode<DataReply>(encode(DataReply{""sv, {}})).value().data, ""sv);
}

TEST(Jute, EveryTruncationOfARecordFails) {
  const std::string acl = encode(open_acl());
  const std::string whole = encode(CreateRequest{"/a", "data"sv, AclList(acl), CreateMode::ephemeral});
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_FALSE(decode<CreateRequest>(std::string_view(whole).substr(0, size))) << size;
  }
  const auto request = decode<CreateRequest>(whole).value();
  ASSERT_EQ(request.acl.size(), 1U);
  EXPECT_EQ((*request.acl.begin()).id, "anyone");
}

TEST(Jute, AClaimedCountCostsNothing) {
  EXPECT_FALSE(decode<Acl>("\x7f\xff\xff\xff"sv));
  EXPECT_FALSE(decode<PathList>("\x7f\xff\xff\xff"sv));
}

TEST(Frame, TellsWholeFromIncompleteAndTooLong) {
  EXPECT_EQ(peek_frame("\0\0\0"sv, 8).status, Frame::Status::incomplete);
  EXPECT_EQ(peek_frame("\0\0\0\2x"sv, 8).status, Frame::Status::incomplete);
  EXPECT_EQ(peek_frame("\0\0\0\2xyz"sv, 8).body, "xy");
  EXPECT_EQ(peek_frame("\0\0\0\11"sv, 8).status, Frame::Status::too_long);
  EXPECT_EQ(peek_frame("\xff\xff\xff\xff"sv, 8).status, Frame::Status::too_long);
}

TEST(Multi, EveryTruncationOfARequestFails) {
  const std::string whole = encode(MultiHeader{OpCode::remove}, VersionRequest{"/a"}, end_of_multi);
  std::vector<std::string_view> paths;
  const auto read_part = [&](OpCode /*op*/, Reader& body) { paths.push_back(body.read<VersionRequest>().path); };
  EXPECT_TRUE(for_each_part(whole, read_part));
  EXPECT_EQ(paths, std::vector{"/a"sv});
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_FALSE(for_each_part(std::string_view(whole).substr(0, size), read_part)) << size;
  }
}

TEST(Operations, ANumberThatIsNotInTheTableIsUnknown) {
  for (const std::int32_t number : {0, -1, 10, 20, -0x5201, -0x5206})
    EXPECT_EQ(describe(OpCode{number}).kind, Kind::unknown) << number;
}

TEST(Operations, AnExtensionIsAdvertisedOnlyOnceItsVersionIsActive) {
  EXPECT_EQ(extension_names(2), "streams pages predecessor members inspect");
  EXPECT_EQ(extension_names(3), "streams pages predecessor members inspect czxid");
}

}  // namespace
}  // namespace rookery::wire

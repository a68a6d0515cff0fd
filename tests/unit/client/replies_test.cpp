// The reply decoder that the C++ client and the HTTP API share.

#include "client/replies.hpp"

#include <gtest/gtest.h>

#include "wire/multi.hpp"

namespace rookery::client {
namespace {

template <class Op>
Outcome<typename Op::Reply> outcome_of(const Op& operation, Error error, std::string_view body = {}) {
  const Chroot root;
  return decode_reply<typename Op::Reply>(encode(operation, root), {error, 1, Zxid{7}, body}, root);
}

TEST(Replies, AMissingNodeIsAnAnswerToExistsAndAnErrorForGet) {
  const auto missing = outcome_of(op::Exists("/a"), Error::no_node);
  EXPECT_EQ(missing.error, Error::ok);
  EXPECT_EQ(missing.payload, std::nullopt);
  EXPECT_EQ(missing.zxid, Zxid{7});
  EXPECT_EQ(outcome_of(op::Exists("/a"), Error::no_auth).error, Error::no_auth);
  EXPECT_EQ(outcome_of(op::Get("/a"), Error::no_node).error, Error::no_node);
}

TEST(Replies, ATruncatedBodyIsNeverASuccess) {
  const std::string data_without_stat = wire::encode(std::string_view("data"));
  const auto read = outcome_of(op::Get("/a"), Error::ok, data_without_stat);
  EXPECT_EQ(read.error, Error::marshalling_error);
  EXPECT_EQ(read.payload.data, "");
  EXPECT_EQ(outcome_of(op::Set("/a", ""), Error::ok, "x").error, Error::outcome_unknown);
}

TEST(Replies, AFailedPartFailsAMultiButNotAMultiRead) {
  Buffer parts;
  wire::write_error_part(parts, Error::no_node);
  wire::write(parts, wire::end_of_multi);

  const auto written = outcome_of(op::Multi({op::Remove("/a")}), Error::ok, parts.view());
  EXPECT_EQ(written.error, Error::no_node);
  EXPECT_EQ(written.payload.at(0).error, Error::no_node);

  const auto read = outcome_of(op::MultiRead({op::Get("/a")}), Error::ok, parts.view());
  EXPECT_EQ(read.error, Error::ok);
  EXPECT_EQ(read.payload.at(0).error, Error::no_node);
}

}  // namespace
}  // namespace rookery::client

#include <gtest/gtest.h>

#include "rookery/client.hpp"
#include "rookery/testing.hpp"

namespace rookery::test {
namespace {

TEST(ServerBounds, TheErrorNamesTheBoundAlsoInsideAMulti) {
  const testing::Server server(testing::Settings{{"maxTreeBytes", "65536"}});
  const Client client(server.address());
  const std::string large(100'000, 'x');
  EXPECT_EQ(client.create("/large", large).error, Error::tree_full);

  const auto failed = client.multi({op::Create("/before"), op::Create("/large", large), op::Create("/after")});
  EXPECT_EQ(failed.error, Error::tree_full);
  ASSERT_EQ(failed.payload.size(), 3U);
  EXPECT_EQ(failed.payload[0].error, Error::ok);
  EXPECT_EQ(failed.payload[1].error, Error::tree_full);
  EXPECT_EQ(failed.payload[2].error, Error::runtime_inconsistency);
}

}  // namespace
}  // namespace rookery::test

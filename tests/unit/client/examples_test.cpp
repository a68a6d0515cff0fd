#include "examples.hpp"

#include "fixture.hpp"

namespace rookery::test {
namespace {

using Examples = ClientTest;

TEST_F(Examples, Run) {
  EXPECT_EQ(output_of("blocking", server_address() + root), "/greeting is now: hello, world\n");
  EXPECT_EQ(output_of("coroutine", server_address() + root), "/counter is now: 1\n");
  EXPECT_EQ(output_of("mirror"), "/app=old /app/flag=on \n");
}

TEST(Manual, QuotesTheExamples) {
  expect_quotes("docs/client.md", {"examples/blocking.cpp", "examples/coroutine.cpp", "examples/mirror.cpp"});
}

}  // namespace
}  // namespace rookery::test

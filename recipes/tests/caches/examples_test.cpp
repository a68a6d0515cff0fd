#include "unit/client/examples.hpp"

#include "unit/client/fixture.hpp"

namespace rookery::test {
namespace {

using Examples = ClientTest;

TEST_F(Examples, Run) {
  EXPECT_EQ(output_of("blocking_caches", server_address() + root),
            "doubled 100\n/app/limit = 200\nhost-a:8080 is healthy\n");
  EXPECT_EQ(output_of("coroutine_caches", server_address() + root), "hello, from 1 node\n");
}

TEST(Manual, QuotesTheExamples) {
  expect_quotes("docs/caches.md", {"recipes/examples/blocking_caches.cpp", "recipes/examples/coroutine_caches.cpp"});
}

}  // namespace
}  // namespace rookery::test

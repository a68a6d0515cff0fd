#include <cstdio>
#include <fstream>
#include <sstream>

#include "fixture.hpp"

namespace rookery::test {
namespace {

using Examples = ClientTest;

std::string output_of(const std::string& example, const std::string& argument = "") {
  FILE* const pipe = popen(("'" EXAMPLE_PROGRAMS "/example_" + example + "' " + argument).c_str(), "r");
  std::string output(200, '\0');
  output.resize(std::fread(output.data(), 1, output.size(), pipe));
  EXPECT_EQ(pclose(pipe), 0);
  return output;
}

std::string text_of(const std::string& file) {
  return (std::ostringstream() << std::ifstream(PROJECT_SOURCES "/" + file).rdbuf()).str();
}

TEST_F(Examples, Run) {
  EXPECT_EQ(output_of("blocking", server_address() + root), "/greeting is now: hello, world\n");
  EXPECT_EQ(output_of("coroutine", server_address() + root), "/counter is now: 1\n");
  EXPECT_EQ(output_of("mirror"), "/app=old /app/flag=on \n");
}

TEST(Manual, QuotesTheExamples) {
  const std::string manual = text_of("docs/client.md");
  const std::string examples =
      text_of("examples/blocking.cpp") + text_of("examples/coroutine.cpp") + text_of("examples/mirror.cpp");
  const std::string fence = "```cpp\n";
  ASSERT_THAT(manual, HasSubstr(fence));
  for (auto at = manual.find(fence); at != std::string::npos; at = manual.find(fence, at)) {
    at += fence.size();
    EXPECT_THAT(examples, HasSubstr(manual.substr(at, manual.find("```", at) - at)));
  }
}

}  // namespace
}  // namespace rookery::test

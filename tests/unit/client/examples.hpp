#pragma once

// Helpers for the tests that run the examples. The including file must define EXAMPLE_PROGRAMS and PROJECT_SOURCES.

#include <gmock/gmock.h>

#include <cstdio>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

namespace rookery::test {

inline std::string output_of(const std::string& example, const std::string& argument = "") {
  FILE* const pipe = popen(("'" EXAMPLE_PROGRAMS "/example_" + example + "' " + argument).c_str(), "r");
  std::string output(200, '\0');
  output.resize(std::fread(output.data(), 1, output.size(), pipe));
  EXPECT_EQ(pclose(pipe), 0);
  return output;
}

/// Checks that each C++ code block of the page appears in one of the files.
inline void expect_quotes(const std::string& page, const std::vector<std::string>& files) {
  const auto text_of = [](const std::string& file) {
    return (std::ostringstream() << std::ifstream(PROJECT_SOURCES "/" + file).rdbuf()).str();
  };
  const std::string manual = text_of(page);
  std::string examples;
  for (const std::string& file : files) examples += text_of(file);
  const std::string fence = "```cpp\n";
  ASSERT_THAT(manual, ::testing::HasSubstr(fence));
  for (auto at = manual.find(fence); at != std::string::npos; at = manual.find(fence, at)) {
    at += fence.size();
    EXPECT_THAT(examples, ::testing::HasSubstr(manual.substr(at, manual.find("```", at) - at)));
  }
}

}  // namespace rookery::test

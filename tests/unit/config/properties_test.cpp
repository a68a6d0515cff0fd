#include "server/config/properties.hpp"

#include <gmock/gmock.h>

#include "base/check.hpp"

namespace rookery::config {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

/// Each property as "line:key=value|".
std::string parsed(std::string_view text) {
  std::string result;
  for (const Property& property : parse_properties(text, "zoo.cfg")) {
    result += std::to_string(property.line) + ":" + property.key + "=" + property.value + "|";
  }
  return result;
}

TEST(Properties, AKeyEndsAtAnEqualsSignAColonOrABlank) {
  EXPECT_EQ(parsed("a=1\nb:2\nc 3\n  d \t= 4 \t\ne\nf==6\ng=h:1:2"), "1:a=1|2:b=2|3:c=3|4:d=4|5:e=|6:f==6|7:g=h:1:2|");
}

TEST(Properties, ACommentStartsOnlyALineAndIsNeverContinued) {
  EXPECT_EQ(parsed("# a=1\\\nb=2 # two\n  ! c=3\n\n \t\n"), "2:b=2 # two|");
}

TEST(Properties, ABackslashContinuesALine) {
  EXPECT_EQ(parsed("a=1,\\\r\n   2,\\\n#3\nb=x\\\\\nc=3\\"), "1:a=1,2,#3|4:b=x\\|5:c=3|");
}

TEST(Properties, EscapesAreResolved) {
  EXPECT_EQ(parsed(R"(a\=b\ c=x\ty\q\u0041\u00e9\u20AC)"), "1:a=b c=x\tyqAé€|");
  EXPECT_THAT([] { parsed("\ndataDir=C:\\users"); }, ThrowsMessage<Failure>(HasSubstr("zoo.cfg:2: \\u is no")));
  EXPECT_THROW(parsed("a=\\u00"), Failure);
  EXPECT_THROW(parsed("a=\\u0000"), Failure);
}

TEST(Properties, EveryLineEndingAndAByteOrderMarkReadAlike) {
  for (const auto* text : {"a=1\n\nb=é\n", "a=1\r\n\r\nb=é", "a=1\r\rb=é\r", "\uFEFFa=\u00a01\u00a0\n\nb=é\n\x1a"}) {
    EXPECT_EQ(parsed(text), "1:a=1|3:b=é|");
  }
}

TEST(Properties, WhatIsNoTextFileIsRefused) {
  EXPECT_THAT([] { parsed({"a\0=\0", 4}); }, ThrowsMessage<Failure>(HasSubstr("UTF-16")));
  EXPECT_THAT([] { read_properties("/dev/zero"); }, ThrowsMessage<Failure>(HasSubstr("the limit is 1 MiB")));
  EXPECT_THAT([] { read_properties("."); }, ThrowsMessage<Failure>(HasSubstr("cannot read .: Is a directory")));
  EXPECT_THAT([] { read_properties("absent.cfg"); }, ThrowsMessage<Failure>(HasSubstr("absent.cfg: No such file")));
}

}  // namespace
}  // namespace rookery::config

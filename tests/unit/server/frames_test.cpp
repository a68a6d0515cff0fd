#include <gmock/gmock.h>

#include <random>

#include "server/peers/peer_frames.hpp"

namespace rookery::server {
namespace {

using namespace std::string_view_literals;
using replica::Lane;
using testing::HasSubstr;

TEST(Frames, KeepEachLaneWholeAndInOrderHoweverTheStreamIsCut) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    std::mt19937_64 random(seed);
    const bool has_parts = seed % 4 != 0;
    FrameWriter writer;
    if (has_parts) writer.allow_parts();
    FrameReader reader;
    reader.set_max_message_bytes(1'000'000);
    std::array<std::vector<std::string>, 2> sent;
    std::array<std::vector<std::string>, 2> received;
    Buffer stream;
    Buffer input;

    for (int step = 0; step < 50 || !writer.empty() || !stream.empty(); ++step) {
      if (step < 50) {
        // The envelope starts with the number of its lane.
        const bool is_bulk = random() % 2 == 0;
        const std::string envelope = (is_bulk ? "1" : "0") + std::string(random() % (step % 5 == 0 ? 70'000 : 50), 'e');
        const std::string attachment(has_parts && is_bulk ? random() % 3 * (random() % 50'000) : 0,
                                     static_cast<char>(step));
        sent.at(is_bulk).push_back(std::string(envelope).append("+").append(attachment));
        writer.add({envelope, is_bulk ? Lane::bulk : Lane::urgent,
                    attachment.empty() ? nullptr : std::make_shared<std::string>(attachment)});
      }
      writer.write(stream, 1 + random() % 20'000);
      const std::string_view piece = stream.view().substr(0, random() % 20'000);
      input.append(piece);
      stream.consume(piece.size());
      while (const auto message = reader.next(input))
        received.at(message->envelope.front() == '1')
            .push_back(std::string(message->envelope) + '+' + message->attachment);
    }
    EXPECT_EQ(reader.fault(), "");
    EXPECT_TRUE(received == sent) << "seed " << seed;
  }
}

TEST(Frames, WithoutPartsAreThoseOfThePreviousRelease) {
  FrameWriter writer;
  const std::string large(0x10000, 'x');
  writer.add({large, Lane::bulk});
  Buffer stream;
  writer.write(stream, 1);
  writer.add({"hi", Lane::urgent});
  writer.write(stream, 1'000'000);
  EXPECT_TRUE(stream.view() == std::string("\0\1\0\0"sv) + large + std::string("\0\0\0\2hi"sv));
}

TEST(Frames, PartsThatDoNotAddUpAreAFault) {
  for (const auto& [bytes, fault] : {std::pair("\x80\0\0\1x"sv, "without giving its size"),
                                     {"\x80\0\0\x0a\0\0\0\1\0\0\0\0xx"sv, "longer than it said"},
                                     {"\x80\0\0\x08\0\0\3\0\0\0\3\0"sv, "1536 bytes, and the limit is 1024"}}) {
    FrameReader reader;
    Buffer input;
    input.append(bytes);
    EXPECT_FALSE(reader.next(input).has_value());
    EXPECT_THAT(reader.fault(), HasSubstr(fault));
  }
}

}  // namespace
}  // namespace rookery::server

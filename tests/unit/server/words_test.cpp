// Long answers to four-letter words and admin commands come in small slices, between which the state may change.

#include "server/admin/words.hpp"

#include <fmt/core.h>

#include "server/admin/commands.hpp"
#include "support/served.hpp"

namespace rookery::test {
namespace {

using namespace request;
using ::testing::EndsWith;
using ::testing::HasSubstr;

std::size_t count_of(std::string_view part, std::string_view text) {
  std::size_t count = 0;
  for (std::size_t at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

class LongAnswers : public Served {
 protected:
  static constexpr std::size_t many = 10'000;

  LongAnswers() { config.allowed_words = {"*"}; }

  admin::MemberView view() {
    const auto no_bytes = [] { return std::uint64_t{0}; };
    return {host.member(), config, times, clock.now, no_bytes, no_bytes};
  }

  /// Returns the whole answer, and calls `between` after each slice but the last.
  std::string read(std::unique_ptr<member::WordAnswer> answer, const std::function<void()>& between = [] {}) {
    std::string whole;
    for (slices = 1;; ++slices, between()) {
      std::string slice;
      const bool is_last = answer->write_slice(slice);
      EXPECT_LT(slice.size(), 48 * limits::kib);
      whole += slice;
      if (is_last) return whole;
    }
  }
  std::string word(std::string_view name, const std::function<void()>& between = [] {}) {
    return read(admin::answer_word(view(), name), between);
  }

  void make_watched_ephemerals() {
    for (std::size_t node = 0; node < many; ++node) {
      const std::string path = "/e" + std::to_string(node);
      client.post(create(path, "", CreateMode::ephemeral));
      client.post(exists(path, true));
    }
    host.settle();
  }

  config::Config config;
  admin::HostTimes times;
  std::size_t slices = 0;
};

TEST_F(LongAnswers, ListEveryWatchAndEphemeralOnce) {
  make_watched_ephemerals();
  must(exists("/e7", true));
  must(get_children("/", true));
  const std::string session = fmt::format("{:#x}\n", to_int(client.session));

  EXPECT_EQ(word("wchs"), "2 connections watching 10000 paths\nTotal watches:10001\n");
  EXPECT_GT(slices, 5);
  const std::string by_session = word("wchc");
  EXPECT_GT(slices, 5);
  EXPECT_EQ(count_of(session, by_session), 1);
  EXPECT_EQ(count_of("\t/e", by_session), many + 1);
  const std::string by_path = word("wchp");
  EXPECT_EQ(count_of("/e", by_path), many);
  EXPECT_EQ(count_of("\t" + session, by_path), many);
  const std::string dump = word("dump");
  EXPECT_GT(slices, 5);
  EXPECT_EQ(count_of("\t/e", dump), many);
  EXPECT_THAT(dump, HasSubstr(fmt::format("Sessions with Ephemerals (1):\n{:#x}:\n\t/e0\n", to_int(client.session))));
}

TEST_F(LongAnswers, EndProperlyWhenWhatTheyListDisappears) {
  for (const char* name : {"wchs", "wchc", "wchp", "dump"}) {
    client.session = {};
    ASSERT_TRUE(client.connect(host));
    make_watched_ephemerals();
    const std::string answer = word(name, [this] {
      if (client.is_open()) client.call(close_session());
      host.run_for(Millis(200));
    });
    EXPECT_GT(slices, 1) << name;
    EXPECT_LT(count_of("/e", answer), many) << name;
    EXPECT_THAT(answer, EndsWith("\n"));
  }
}

TEST_F(LongAnswers, ListEveryConnectionAndSessionOnce) {
  constexpr std::size_t count = 2'000;
  std::deque<WireClient> crowd(count - 2);
  for (WireClient& each : crowd) {
    each.dial(host);
    each.send_handshake(Millis(60'000));
  }
  host.settle();

  EXPECT_EQ(count_of("sid=", word("cons")), count);
  EXPECT_GT(slices, 5);
  EXPECT_EQ(count_of("recved=", word("stat")), count);
  const std::string dump = word("dump");
  EXPECT_THAT(dump, HasSubstr("Session Sets (1)/(2000):\n2000 expire at "));
  EXPECT_EQ(count_of("\t0x", dump), count);
  EXPECT_EQ(count_of("sessionId: ", dump), count);
  EXPECT_EQ(count_of("remote_socket_address", read(admin::answer_command(view(), "stats", true))), count);
  EXPECT_GT(slices, 5);
  EXPECT_EQ(word("crst"), "Connection stats reset.\n");
  EXPECT_GT(slices, 1);
  EXPECT_EQ(count_of("recved=0,", word("stat")), count);
}

}  // namespace
}  // namespace rookery::test

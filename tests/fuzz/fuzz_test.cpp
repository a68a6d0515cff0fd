// The fuzz targets, on seeded inputs. Their checks end the process.

#include "fuzz/targets.hpp"
#include "support/served.hpp"

namespace rookery::fuzz {
namespace {

TEST(Fuzz, TheDecoderTakesAnyBytes) {
  for (std::uint64_t seed = 1; seed <= test::seeds(20); ++seed) {
    std::mt19937_64 random(seed);
    const std::string bytes = random_script(random);
    for (std::size_t start = 0; start < bytes.size(); ++start) decoder(bytes.substr(start, random() % 200));
  }
}

TEST(Fuzz, TheReadersOfSettingsTakeAnyText) {
  for (std::uint64_t seed = 1; seed <= test::seeds(300); ++seed) {
    std::mt19937_64 random(seed);
    std::string text = random_settings(random);
    text[random() % text.size()] = static_cast<char>(random());
    jaas(text);
    zoo_cfg(text);
  }
}

TEST(Fuzz, AMemberOutlivesAnyScript) {
  for (std::uint64_t seed = 1; seed <= test::seeds(300); ++seed) {
    std::mt19937_64 random(seed);
    std::string script = random_script(random);
    member(script);
    script[random() % script.size()] = static_cast<char>(random());
    member(script);
  }
}

TEST(Fuzz, HttpOutlivesAnyScript) {
  for (std::uint64_t seed = 1; seed <= test::seeds(200); ++seed) {
    std::mt19937_64 random(seed);
    std::string script = random_http_script(random);
    http(script);
    for (int changes = 0; changes < 3; ++changes) script[random() % script.size()] = static_cast<char>(random());
    http(script);
  }
}

TEST(Fuzz, AMemberOutlivesAnyBytesFromItsPeers) {
  for (std::uint64_t seed = 1; seed <= test::seeds(200); ++seed) {
    std::mt19937_64 random(seed);
    for (auto [target, input] :
         {std::pair(&peer_link, random_link_bytes(random)), {&peer_messages, random_peer_script(random)}}) {
      for (int damage = 0; damage < 3; ++damage) {
        target(input);
        input[random() % input.size()] = static_cast<char>(random());
      }
    }
  }
}

TEST(Fuzz, AnImportTakesAnyFiles) {
  for (std::uint64_t seed = 1; seed <= test::seeds(300); ++seed) {
    std::mt19937_64 random(seed);
    for (auto [target, input] : {std::pair(&snapshot, random_snapshot(random)), {&txnlog, random_txnlog(random)}}) {
      target(input);
      input[random() % input.size()] = static_cast<char>(random());
      target(input);
    }
  }
}

}  // namespace
}  // namespace rookery::fuzz

#include <fmt/core.h>

#include <cstdlib>

#include "base/check.hpp"
#include "security/tls_session.hpp"
#include "server/admin_token.hpp"
#include "unit/server/peers.hpp"

namespace rookery::server {
namespace {

using namespace std::chrono_literals;

const std::string secret = "0123456789abcdef0123456789abcdef";

using Unsecured = Peers;

TEST_F(Unsecured, AListOffLoopbackDoesNotStart) {
  Peer& one = start(1, {line(1)});
  for (const auto* host : {"192.0.2.1", "2001:db8::1", "zk.example", "0.0.0.0", "127.0.0.1.example"}) {
    const std::string objection = one.links->objection_to(line(2, host));
    EXPECT_THAT(objection, AllOf(HasSubstr(host), HasSubstr("openssl rand"), HasSubstr("ensemble.secretFile")));
    EXPECT_EQ(refusal(3, {line(2, host), line(3)}), "server.2: " + objection);
  }
  for (const auto* host : {"127.0.0.1", "127.200.0.9", "::1", "localhost"})
    EXPECT_EQ(one.links->objection_to(line(2, host)), "");
  EXPECT_EQ(start(4, {}, with_secret(secret)).links->objection_to(line(2, "192.0.2.1")), "");
}

TEST_F(Unsecured, ALaterListIsNeitherDialledNorListenedOn) {
  // 0.0.0.0 is no loopback address, yet would lead only to this socket.
  const RawSocket other;
  const ServerLine listed{.id = 2, .host = "0.0.0.0", .peer_port = other.reserve()};
  other.listen();
  start(1, {}).links->set_peers({line(1, "0.0.0.0"), listed});
  EXPECT_TRUE(eventually([&] { return lines_with("0.0.0.0 is not a loopback address") == 2; }));
  EXPECT_FALSE(other.turn_away());
  EXPECT_THAT(log(), Not(HasSubstr("listening")));
}

TEST_F(Unsecured, ListeningEverywhereMeansLoopbackOnly) {
  start(1, {line(1)}, {.peers_on_every_interface = true});
  EXPECT_THAT(log(), HasSubstr("listening for other members on 127.0.0.1:"));
}

using Secret = Peers;

TEST_F(Secret, LinksThoseWhoShareItHoweverTheFileWasSaved) {
  const Roster servers{line(1), line(2)};
  Peer& one = start(1, servers, with_secret(secret));
  Peer& two = start(2, servers, with_secret("\xef\xbb\xbf" + secret + " \r\n\r\n"));
  ASSERT_TRUE(links_up(one, 1, two, 2));
  expect_delivery(one, 1, two, 2);
  expect_delivery(two, 2, one, 1);
  EXPECT_THAT(log(), Not(HasSubstr("warning")));
}

TEST_F(Secret, AnotherOneOrNoneIsNamedOnBothSides) {
  Peer& one = start(1, {line(1)}, with_secret(secret));
  start(2, {line(1)}, with_secret(secret + "!"));
  EXPECT_TRUE(eventually([&] { return lines_with("must hold the same secret") >= 2; }));
  start(3, {line(1)});
  EXPECT_TRUE(logs("it uses neither a secret nor TLS, and this member uses ensemble.secretFile"));
  EXPECT_TRUE(logs("it uses ensemble.secretFile, and this member uses neither"));
  EXPECT_THAT(one.changes, IsEmpty());
  EXPECT_THAT(log(), Not(HasSubstr(secret)));
}

TEST_F(Secret, MustBeThereAndLongEnough) {
  EXPECT_THAT(refusal(1, {}, with_secret(secret.substr(1) + "\r\n")), HasSubstr("too short, at 31 characters"));
  EXPECT_THAT(refusal(1, {}, {.secret_file = folder / "gone"}), HasSubstr("gone: No such file"));
}

TEST_F(Secret, AllowsListeningEverywhere) {
  // The clash with 127.0.0.1 shows it, and no port is ever open to the network.
  const RawSocket holder;
  const Roster servers{{.id = 1, .host = "127.0.0.2", .peer_port = holder.reserve()}};
  holder.listen();
  config::Config config = with_secret(secret);
  EXPECT_EQ(refusal(1, servers, config), "no failure");
  config.peers_on_every_interface = true;
  EXPECT_THAT(refusal(1, servers, config), HasSubstr("Address already in use"));
}

class Certificates : public Peers {
 protected:
  void SetUp() override { make_authority("ca"); }

  void shell(const std::string& command) {
    ASSERT_EQ(std::system(fmt::format("cd '{}' && {}", folder.string(), command).c_str()), 0) << command;
  }

  void make_authority(const std::string& name, const std::string& options = "") {
    shell(
        fmt::format("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={0} "
                    "-keyout {0}.key -out {0}.crt {1}",
                    name, options));
  }

  /// Leaves NAME.key, NAME.crt and both in NAME.pem.
  config::Config member(const std::string& name, const std::string& hosts, const std::string& authority = "ca") {
    make_authority(name, fmt::format("-CA {0}.crt -CAkey {0}.key -addext subjectAltName={1} "
                                     "-addext basicConstraints=CA:FALSE",
                                     authority, hosts));
    shell(fmt::format("cat {0}.key {0}.crt > {0}.pem", name));
    return {.peers_use_tls = true, .peer_tls = {{folder / (name + ".pem")}, {folder / "ca.crt"}}};
  }
};

TEST_F(Certificates, LinkMembersWithPemAndPkcs12) {
  config::Config packed = member("two", "DNS:localhost");
  shell("openssl pkcs12 -export -in two.pem -out two.p12 -passout pass:sesame");
  shell("openssl pkcs12 -export -nokeys -in ca.crt -out trust.p12 -passout pass:other");
  packed.peer_tls = {{folder / "two.p12", "sesame"}, {folder / "trust.p12", "", write("password", "other\r\n")}};
  const Roster servers{line(1), line(2, "localhost")};
  Peer& one = start(1, servers, member("one", "IP:127.0.0.1"));
  Peer& two = start(2, servers, packed);
  ASSERT_TRUE(links_up(one, 1, two, 2));
  expect_delivery(one, 1, two, 2);
  EXPECT_THAT(log(), Not(HasSubstr("warning")));
}

TEST_F(Certificates, AChainAndAnEncryptedKeyWithCrlfServeAnUnlistedMemberKnownByName) {
  make_authority("middle", "-CA ca.crt -CAkey ca.key");
  config::Config config = member("joiner", "DNS:localhost", "middle");
  shell(
      "(cat joiner.crt middle.crt; openssl pkey -in joiner.key -aes256 -passout pass:sesame) | sed 's/$/\\r/' > "
      "joiner.pem");
  EXPECT_THAT(refusal(1, {}, config), HasSubstr("ssl.quorum.keyStore.password does not open it"));
  config.peer_tls.key_store.password = "sesame";
  Peer& middle = start(2, {line(2)}, member("two", "IP:127.0.0.1"));
  for (const MemberId id : {1, 3})
    EXPECT_TRUE(links_up(middle, 2, start(id, {line(2), line(id, "localhost")}, config), id));
}

TEST_F(Certificates, OneFromAnotherAuthorityIsRefusedWhoeverDials) {
  make_authority("other");
  Peer& one = start(1, {line(1), line(3)}, member("one", "IP:127.0.0.1"));
  const config::Config outsider = member("outsider", "IP:127.0.0.1", "other");
  start(2, {line(1)}, outsider);
  EXPECT_TRUE(logs("no link with 127.0.0.1: TLS failed (certificate verify failed"));
  start(3, {line(3)}, outsider);
  EXPECT_TRUE(logs(fmt::format(":{}: TLS failed (certificate verify failed", line(3).peer_port)));
  EXPECT_THAT(one.changes, IsEmpty());
}

TEST_F(Certificates, OneForAnotherHostIsRefusedWhoeverDialsUnlessThatIsSwitchedOff) {
  config::Config right = member("right", "IP:127.0.0.1");
  const config::Config wrong = member("wrong", "IP:127.0.0.9");
  Peer& strict = start(1, {line(1), line(3)}, right);
  start(2, {line(1), line(2, "127.0.0.9")}, wrong);  // It dials from 127.0.0.1.
  start(3, {line(3)}, wrong);
  for (const int id : {2, 3}) {
    const std::string reason = fmt::format("the certificate of member {} is not for its host", id);
    EXPECT_TRUE(eventually([&] { return lines_with(reason) >= 2; }));
  }
  EXPECT_THAT(strict.changes, IsEmpty());

  right.peer_tls.verifies_clients = false;
  EXPECT_TRUE(links_up(start(4, {line(4)}, right), 4, start(5, {line(4)}, wrong), 5));
  right.peer_tls.verifies_servers = false;
  EXPECT_TRUE(links_up(start(6, {line(7)}, right), 6, start(7, {line(7)}, wrong), 7));
}

TEST_F(Certificates, NoneStandsInForTheSecret) {
  const auto with_key = security::TlsContext::with_secret(with_secret(secret).secret_file);
  const auto without = security::TlsContext::with_certificates(member("one", "IP:127.0.0.1").peer_tls, "ssl");
  for (const bool key_dials : {true, false}) {
    Buffer there;
    Buffer back;
    Buffer plain;
    security::TlsSession keyed(with_key, key_dials, back, there);
    security::TlsSession other(without, !key_dials, there, back);
    for (int round = 0; round < 4 && keyed.decrypt(plain); ++round) other.decrypt(plain);
    EXPECT_FALSE(keyed.is_established());
    EXPECT_NE(keyed.failure(), "");
  }
}

TEST_F(Certificates, AStoreThatCannotServeIsNamed) {
  config::Config config = member("one", "IP:127.0.0.1");
  shell("cat ca.key one.crt > mixed.pem && openssl pkcs12 -export -in one.pem -out one.p12 -passout pass:sesame");
  write("keys.jks", "\xfe\xed\xfe\xed");
  write("junk", "junk");
  for (const auto& [name, remark] :
       std::map<std::string, std::string>{{"keys.jks", "keytool -importkeystore"},
                                          {"junk", "neither PEM nor PKCS12"},
                                          {"one.crt", "no private key"},
                                          {"one.key", "no certificate"},
                                          {"mixed.pem", "not that of its first"},
                                          {"one.p12", "check ssl.quorum.keyStore.password"},
                                          {"gone", "No such file"}}) {
    config.peer_tls.key_store.location = folder / name;
    EXPECT_THAT(refusal(1, {}, config), AllOf(HasSubstr(name), HasSubstr(remark)));
  }
  config.peer_tls = {{folder / "one.pem"}, {}};
  EXPECT_THAT(refusal(1, {}, config), HasSubstr("ssl.quorum.trustStore.location is not set"));
}

using AdminToken = Peers;

TEST_F(AdminToken, IsMadeOnceRandomAndPrivate) {
  using std::filesystem::perms;
  const auto read = [&] { read_admin_token(folder); };
  EXPECT_THAT(read, testing::ThrowsMessage<Failure>(HasSubstr("a server makes this file")));
  const std::string token = ensure_admin_token(folder);
  EXPECT_THAT(token, testing::MatchesRegex("[0-9a-f]{64}"));
  EXPECT_EQ(status(folder / "admin.token").permissions(), perms::owner_read | perms::owner_write);
  EXPECT_EQ(ensure_admin_token(folder), token);
  EXPECT_EQ(read_admin_token(folder), token);

  remove(folder / "admin.token");
  EXPECT_NE(ensure_admin_token(folder), token);
  write("admin.token", secret + "\r\n");
  EXPECT_EQ(ensure_admin_token(folder), secret);
  write("admin.token", "\n");
  EXPECT_THAT(read, testing::ThrowsMessage<Failure>(HasSubstr("delete it")));
  EXPECT_THAT([&] { ensure_admin_token(folder / "gone"); }, testing::ThrowsMessage<Failure>(HasSubstr("cannot write")));
}

}  // namespace
}  // namespace rookery::server

#include "server/config/load.hpp"

#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>

#include "base/check.hpp"
#include "server/config/memory.hpp"
#include "server/config/processors.hpp"

namespace rookery::config {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

/// Runs each test in an empty directory of its own.
class Load : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NE(mkdtemp(scratch_.data()), nullptr);
    std::filesystem::current_path(scratch_);
  }
  void TearDown() override {
    std::filesystem::current_path(home_);
    std::filesystem::remove_all(scratch_);
  }

  config::Config from(const std::optional<std::string>& text, const std::vector<Property>& overrides = {}) {
    warnings.clear();
    if (text) std::ofstream("zoo.cfg") << *text;
    return load(text ? std::optional("zoo.cfg") : std::nullopt, overrides,
                [this](const std::string& message) { warnings.push_back(message); });
  }

  /// `lines` start at line 3.
  config::Config with(const std::string& lines) { return from("dataDir=.\nclientPort=2181\n" + lines); }

  std::string failure_from(const std::string& text) {
    try {
      from(text);
    } catch (const Failure& failure) {
      return failure.what();
    }
    return "no failure";
  }
  std::string failure_with(const std::string& lines) { return failure_from("dataDir=.\nclientPort=2181\n" + lines); }

  std::vector<std::string> warnings;

 private:
  std::filesystem::path home_ = std::filesystem::current_path();
  std::string scratch_ = std::filesystem::temp_directory_path() / "rookery-config-XXXXXX";
};

TEST_F(Load, WithoutAFileOnlyLoopbackIsServed) {
  const auto config = from(std::nullopt);
  EXPECT_EQ(config.client_address, "127.0.0.1");
  EXPECT_EQ(config.client_port, 2181);
  EXPECT_EQ(config.data_dir, "data");
  EXPECT_EQ(config.settings.max_watch_bytes, config.settings.max_tree_bytes / 2);
  EXPECT_EQ(from(std::nullopt, {{"server.1", "a:1:2;2182"}}).client_address, "127.0.0.1");
}

TEST_F(Load, AFileHasZooKeepersDefaults) {
  const auto config = with("tickTime=2000\nminSessionTimeout=-1");
  EXPECT_EQ(config.client_address, "");
  EXPECT_EQ(config.settings.min_session_timeout, 4s);
  EXPECT_EQ(config.settings.max_session_timeout, 40s);
  EXPECT_EQ(with("clientPortAddress=").client_address, "127.0.0.1");
  EXPECT_THAT(failure_from("clientPort=1\ndatadir=x"), HasSubstr("zoo.cfg: dataDir is not set"));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("did you mean dataDir?")));
  EXPECT_THAT(failure_from("dataDir=x"), HasSubstr("zoo.cfg: clientPort is not set"));
}

TEST_F(Load, EachKeyReachesItsSetting) {
  const auto config = with(R"(
    clientPortAddress=[::1]
    clientPortListenBacklog=7
    dataLogDir=/log
    maxClientCnxns=0
    maxCnxns=9
    4lw.commands.whitelist=stat, ruok,
    minSessionTimeout=10
    maxSessionTimeout=20
    jute.maxbuffer=0x2000
    znode.container.checkIntervalMs=30
    zookeeper.extendedTypesEnabled=TRUE
    enforceQuota=true
    reconfigEnabled=true
    zookeeper.DigestAuthenticationProvider.superDigest=super:D/InIHSb7yEEbrWz8b9l71RjZJU=
    maxTreeBytes=5000000000
    maxReplyBytes=100000
    maxBufferBytes=2000000
    maxConnectionWatchBytes=3000
    maxWatchBytes=4000
    history.maxAgeMs=50
    history.maxBytes=60
    checkpointBytes=7000)");
  EXPECT_THAT(warnings, IsEmpty());
  EXPECT_EQ(config.client_address, "::1");
  EXPECT_EQ(config.listen_backlog, 7);
  EXPECT_EQ(config.log_dir, "/log");
  EXPECT_EQ(config.max_connections_per_address, 0U);
  EXPECT_EQ(config.max_connections, 9U);
  EXPECT_THAT(config.allowed_words, ElementsAre("stat", "ruok"));
  const member::Settings& settings = config.settings;
  EXPECT_TRUE(settings.extended_types && settings.enforce_quota && settings.reconfig_enabled && !settings.skip_acl);
  EXPECT_EQ(settings.super_digest, "super:D/InIHSb7yEEbrWz8b9l71RjZJU=");
  EXPECT_EQ((std::vector{settings.min_session_timeout, settings.max_session_timeout, settings.reap_interval,
                         settings.history_age}),
            (std::vector{10ms, 20ms, 30ms, 50ms}));
  EXPECT_EQ((std::vector{settings.max_request_bytes, settings.max_tree_bytes, settings.max_reply_bytes,
                         settings.max_buffer_bytes, settings.max_connection_watch_bytes, settings.max_watch_bytes,
                         settings.history_bytes, settings.checkpoint_bytes}),
            (std::vector<std::size_t>{8192, 5'000'000'000, 100'000, 2'000'000, 3000, 4000, 60, 7000}));
}

TEST_F(Load, TheLastValueWinsAndTheCommandLineIsLast) {
  EXPECT_EQ(with("maxCnxns=wrong\nzookeeper.maxCnxns=2").max_connections, 2U);
  EXPECT_EQ(from("dataDir=a\nclientPort=1", {{"clientPort", "2"}}).client_port, 2);
  const auto config = from("dataDir=a\nserver.1=a:1:2;b:3", {{"clientPort", "4"}, {"clientPortAddress", "c"}});
  EXPECT_EQ(config.client_address, "c");
  EXPECT_EQ(config.client_port, 4);
}

TEST_F(Load, AnErrorNamesPlaceKeyValueAndWhatIsExpected) {
  EXPECT_EQ(failure_with("clientPort=70000"), "zoo.cfg:3: clientPort=70000: expected a whole number from 0 to 65535");
  EXPECT_EQ(failure_with("skipACL=true"), "zoo.cfg:3: skipACL=true: expected yes or no");
  EXPECT_THAT(failure_with("tickTime=2000 # ms"), HasSubstr("a comment needs a line of its own"));
  EXPECT_THAT(failure_with("clientPortAddress=localhost:2181"), HasSubstr("without a port"));
  EXPECT_THAT(failure_with("maxSessionTimeout=5000"), HasSubstr("minSessionTimeout (6000) is above"));
  EXPECT_THAT(failure_with("dataLogDir=gone\ndatadir.autocreate=false"), HasSubstr("gone is missing"));
  for (const auto* line : {"tickTime=0", "tickTime=", "tickTime=2e3", "maxCnxns=99999999999999999999", "dataDir="}) {
    EXPECT_THAT(failure_with(line), HasSubstr(std::string("zoo.cfg:3: ") + line + ": expected"));
  }
}

TEST_F(Load, SecretsStayOutOfMessages) {
  const std::string failure = failure_with("DigestAuthenticationProvider.superDigest=super:hunter2");
  EXPECT_THAT(failure, HasSubstr("superDigest=(hidden): expected USER:DIGEST"));
  for (const auto* line : {"SASLAuthenticationProvder.superPassword=hunter2", "sl.keyStore.password=hunter2"}) {
    with(line);
    EXPECT_THAT(warnings, ElementsAre(Not(HasSubstr("hunter2"))));
  }
}

TEST_F(Load, TheBufferLimitsFollowEachOtherUnlessSet) {
  const auto large = with("jute.maxbuffer=200000000").settings;
  EXPECT_GT(large.max_reply_bytes, 200'000'000U);
  EXPECT_GT(large.max_buffer_bytes, 400'000'000U);
  EXPECT_EQ(with("maxBufferBytes=9000000").settings.max_reply_bytes, 6'000'000U);
  EXPECT_EQ(with("maxBufferBytes=9000000\njute.maxbuffer=4000000").settings.max_reply_bytes, 5'000'000U);
  EXPECT_THAT(failure_with("maxReplyBytes=100000"), HasSubstr("maxReplyBytes=100000: expected at least 1049599"));
  EXPECT_THAT(failure_with("maxBufferBytes=1500000"), HasSubstr("maxBufferBytes=1500000: expected at least"));
}

TEST_F(Load, AMisspeltKeyGetsTheNearestOne) {
  with("maxClientConns=1\nsever.1=a:1:2\nzookeeper.skipAcl=yes\nfrobnicate=1\n4lw.commands.whitelist=rouk");
  EXPECT_THAT(warnings,
              ElementsAre("zoo.cfg:3: the unknown key \"maxClientConns\" is ignored; did you mean maxClientCnxns?",
                          HasSubstr("did you mean server.1?"), HasSubstr("did you mean skipACL?"),
                          "zoo.cfg:6: the unknown key \"frobnicate\" is ignored", HasSubstr("\"rouk\" is no")));
}

TEST_F(Load, TuningAndWhatIsSwitchedOffPassInSilence) {
  with(R"(
    initLimit=10
    autopurge.purgeInterval=1
    zookeeper.nio.numWorkerThreads=4
    serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory
    ssl.keyStore.location=/keys
    forceSync=yes
    sslQuorum=false
    enforce.auth.enabled=false
    admin.enableServer=false
    DigestAuthenticationProvider.digestAlg=SHA1)");
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(Load, WhatWouldBeUnsafeToIgnoreStopsTheStart) {
  for (const auto* line :
       {"ssl.crl=true", "security.auth_to_local=RULE:[1:$1]", "ssl.clientAuth=maybe", "ssl.quorum.crl=true",
        "group.1=1:2:3", "weight.1=1", "zookeeper.sessionRequireClientSASLAuth=True", "enforce.auth.enabled=true",
        "enforce.auth.enabled=1", "quorum.auth.serverRequireSasl=true", "DigestAuthenticationProvider.enabled=false",
        "DigestAuthenticationProvider.digestAlg=SHA256"}) {
    EXPECT_THAT(failure_with(line), HasSubstr(std::string("zoo.cfg:3: ") + line));
  }
}

TEST_F(Load, WhatTheOperatorWouldMissWarns) {
  for (const auto* line : {"forceSync=no", "letAnySaslUserDoX=anyone", "authProvider.1=com.example.Auth",
                           "client.portUnification=true", "skipACL=yes", "dataLogDir=/log # fast disk"}) {
    with(line);
    EXPECT_THAT(warnings, ElementsAre(HasSubstr(std::string("zoo.cfg:3: ") + line)));
  }
  const auto config = with("authProvider.sasl=org.apache.zookeeper.server.auth.SASLAuthenticationProvider");
  EXPECT_THAT(config.settings.extra_schemes, ElementsAre("sasl"));
}

TEST_F(Load, ASecurePortMayBeTheOnlyOne) {
  const auto config = from("dataDir=.\nsecureClientPort=2281\nssl.keyStore.location=a\nssl.quorum.keyStore.location=b");
  EXPECT_FALSE(config.has_plain_port);
  EXPECT_EQ(config.secure_port, 2281);
  EXPECT_EQ(config.client_tls.key_store.location, "a");
  EXPECT_EQ(config.peer_tls.key_store.location, "b");
  EXPECT_THAT(config.settings.extra_schemes, ElementsAre("x509"));
  EXPECT_TRUE(with("secureClientPort=2281").has_plain_port);
}

TEST_F(Load, ARequiredLoginMustBePossible) {
  EXPECT_THAT(with("enforce.auth.enabled=true\nenforce.auth.schemes=digest, ip").settings.required_schemes,
              ElementsAre("digest", "ip"));
  EXPECT_THAT(with("enforce.auth.schemes=digest").settings.required_schemes, IsEmpty());
  for (const std::string schemes : {"", "x509", "digest,sasl", "world"})
    EXPECT_THAT(failure_with("enforce.auth.enabled=true\nenforce.auth.schemes=" + schemes), HasSubstr("zoo.cfg:4: "));
}

TEST_F(Load, ASingleServerLineGivesTheClientAddress) {
  const auto config = from("dataDir=.\nserver.7=[::1]:2888:3888:participant;[::1]:2182");
  EXPECT_EQ(config.client_address, "::1");
  EXPECT_EQ(config.client_port, 2182);
  EXPECT_EQ(config.settings.member, 7U);
  EXPECT_EQ(with("server.1=a:2888:3888;2181").client_address, "");
  EXPECT_THAT(config.settings.servers, IsEmpty());
  EXPECT_THAT(failure_with("server.1=a:2888:3888|b:2888:3888"), HasSubstr("one address for each member"));
  EXPECT_THAT(failure_with("server.1=a:1:2;2182"), HasSubstr("disagrees with clientPort=2181 at zoo.cfg:2"));
  EXPECT_THAT(failure_with("server.1=a:1:2;2181\nclientPortAddress=::1"),
              HasSubstr("disagrees with clientPortAddress"));
  for (const auto* line : {"server.1=a", "server.1=a:x:2", "server.1=a:1:2;b", "server.1=[::1:1:2", "server.x=a:1:2",
                           "server.256=a:1:2", "server.1=a:1:2:observer"}) {
    EXPECT_THAT(failure_with(line), HasSubstr(std::string("zoo.cfg:3: ") + line));
  }
}

TEST_F(Load, MyidNamesThisServer) {
  std::ofstream("myid") << " 3\r\n";
  EXPECT_EQ(with("").settings.member, 3U);
  EXPECT_EQ(with("server.1=a:1:2;9").client_port, 2181);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("myid is 3, so this line is ignored")));
  EXPECT_THAT(failure_with("server.1=a:1:2\nstandaloneEnabled=false"), HasSubstr("myid holds 3, but no server.3"));
  std::ofstream("myid") << "three";
  EXPECT_THAT(failure_with(""), HasSubstr("myid holds \"three\""));
}

TEST_F(Load, AnEnsembleIsListedByIdAndMyidPicksTheOwnLine) {
  const std::string lines = "server.3 = c:1:2:observer;2183\r\nserver.1=a:1:2;2181\r\nserver.2=b:1:2;b:2182\r\n";
  EXPECT_EQ(failure_with(lines),
            "./myid is missing: it must hold the number of this server's own line in zoo.cfg, one of 1, 2, 3");
  std::ofstream("myid") << "4\n";
  EXPECT_THAT(failure_with(lines), HasSubstr("myid holds 4, but no server.4 is listed"));
  std::ofstream("myid") << "\xef\xbb\xbf"
                           "2\r\n";
  const auto config = from("dataDir=.\ninitLimit=10\nsyncLimit=5\nreadonlymode.enabled=true\n" + lines);
  EXPECT_THAT(warnings, IsEmpty());
  EXPECT_EQ(config.settings.servers, parse_roster(lines));
  EXPECT_EQ(config.settings.member, 2U);
  EXPECT_EQ(config.client_address, "b");
  EXPECT_EQ(config.client_port, 2182);
  EXPECT_TRUE(config.settings.read_only_enabled);
}

TEST_F(Load, OneLineIsAnEnsembleOnlyWithoutStandalone) {
  EXPECT_THAT(failure_with("server.1=a:1:2\nstandaloneEnabled=false"), HasSubstr("myid is missing"));
  std::ofstream("myid") << "1";
  const auto settings = with("server.1=a:1:2\nstandaloneEnabled=false").settings;
  EXPECT_EQ(settings.servers.size(), 1U);
  EXPECT_FALSE(settings.standalone_enabled);
}

TEST_F(Load, LinesThatCannotMakeAnEnsembleAreRefused) {
  std::ofstream("myid") << "1";
  EXPECT_EQ(failure_with("server.1=a:1:2\nserver.1=b:1:2"),
            "zoo.cfg:4: server.1=b:1:2: this id is repeated: zoo.cfg:3 has it too");
  EXPECT_THAT(failure_with("server.1=a:1:2\nserver.01=b:1:2"), HasSubstr("this id is repeated"));
  EXPECT_THAT(failure_with("server.1=a:1:2\nserver.2=a:1:3"), HasSubstr("has the same host and peer port"));
  EXPECT_THAT(failure_with("server.1=a:1:2:observer\nserver.2=b:1:2:observer"), HasSubstr("at least one must vote"));
  const auto moved = from("dataDir=.\nserver.1=a:1:2;9\nserver.2=b:1:2", {{"server.2", "c:1:2"}});
  EXPECT_EQ(moved.settings.servers.at(1).host, "c");
}

TEST_F(Load, TheOwnLineWinsOverPeerType) {
  std::ofstream("myid") << "2";
  with("server.1=a:1:2\nserver.2=b:1:2:observer\npeerType=observer");
  EXPECT_THAT(warnings, IsEmpty());
  EXPECT_FALSE(with("server.1=a:1:2\nserver.2=b:1:2\npeerType=observer").settings.servers.at(1).is_observer);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("server.2 at zoo.cfg:4 makes this server a voter")));
  EXPECT_THAT(failure_with("peerType=witness"), HasSubstr("expected participant or observer"));
}

TEST_F(Load, ServersMayBeListedInADynamicFile) {
  EXPECT_THAT(failure_with("dynamicConfigFile=dynamic"), HasSubstr("expected a file that exists"));
  std::ofstream("dynamic") << "server.1=a:1:2;2182\nversion=100000000\n";
  EXPECT_EQ(from("dataDir=.\ndynamicConfigFile=dynamic").client_port, 2182);
  EXPECT_THAT(failure_with("dynamicConfigFile=dynamic\nserver.2=b:1:2"), HasSubstr("this belongs in dynamic"));
  std::ofstream("dynamic", std::ios::app) << "server.2=b:1:2;2182\n";
  std::ofstream("myid") << "2";
  EXPECT_EQ(from("dataDir=.\ndynamicConfigFile=dynamic").settings.servers.size(), 2U);
  std::ofstream("dynamic", std::ios::app) << "group.1=1:2\n";
  EXPECT_THAT(failure_with("dynamicConfigFile=dynamic"), HasSubstr("dynamic:4: group.1=1:2: Rookery has no hier"));
}

TEST_F(Load, MembersUseASecretOrCertificates) {
  EXPECT_EQ(with("ensemble.secretFile=/secret").secret_file, "/secret");
  const auto config = with(R"(
    quorumListenOnAllIPs=true
    sslQuorum=true
    ssl.quorum.keyStore.location=/key.p12
    ssl.quorum.keyStore.type=PKCS12
    ssl.quorum.keyStore.password=one
    zookeeper.ssl.quorum.trustStore.location=/trust.pem
    ssl.quorum.trustStore.passwordPath=/two
    ssl.quorum.clientHostnameVerification=false)");
  EXPECT_THAT(warnings, IsEmpty());
  const security::TlsSettings& tls = config.peer_tls;
  EXPECT_TRUE(config.peers_on_every_interface && config.peers_use_tls && tls.verifies_servers && !tls.verifies_clients);
  EXPECT_EQ(tls.key_store.location, "/key.p12");
  EXPECT_EQ(tls.key_store.password, "one");
  EXPECT_EQ(tls.trust_store.location, "/trust.pem");
  EXPECT_EQ(tls.trust_store.password_file, "/two");
  EXPECT_THAT(failure_with("sslQuorum=true\nensemble.secretFile=/secret"), HasSubstr("keep one of them"));
}

void write(const std::filesystem::path& file, std::string_view text) {
  std::filesystem::create_directories(file.parent_path());
  std::ofstream(file) << text << '\n';
}

TEST_F(Load, TheIoThreadsFollowTheProcessorsUnlessTheyAreSet) {
  EXPECT_EQ(with("").io_threads, default_io_threads(usable_processors()));
  EXPECT_EQ(with("ioThreads=5").io_threads, 5U);
  EXPECT_THAT(failure_with("ioThreads=auto"), HasSubstr("ioThreads=auto: expected a whole number from 0 to 32"));
  for (const auto& [processors, threads] : {std::pair(1U, 0U), {2, 0}, {3, 2}, {4, 3}, {64, 6}})
    EXPECT_EQ(default_io_threads(processors), threads);
}

TEST_F(Load, AQuotaInEitherVersionOfControlGroupsLimitsTheProcessors) {
  const std::size_t allowed = usable_processors(".");
  write("proc/self/cgroup", "4:cpu,cpuacct:/docker/one\n3:cpuset:/other\n0::/system.slice/rookery.service");
  write("sys/fs/cgroup/system.slice/rookery.service/cpu.max", "max 100000");
  for (const std::string group : {"sys/fs/cgroup/cpu/docker/one/", "sys/fs/cgroup/cpu/other/"}) {
    write(group + "cpu.cfs_quota_us", group.ends_with("other/") ? "1" : "-1");
    write(group + "cpu.cfs_period_us", "100000");
  }
  EXPECT_EQ(usable_processors("."), allowed);
  write("sys/fs/cgroup/system.slice/cpu.max", "150000 100000");
  EXPECT_EQ(usable_processors("."), 1U);
  write("sys/fs/cgroup/system.slice/cpu.max", "250000 100000");
  EXPECT_EQ(usable_processors("."), std::min<std::size_t>(allowed, 2));
  write("sys/fs/cgroup/cpu/docker/one/cpu.cfs_quota_us", "50000");
  EXPECT_EQ(usable_processors("."), 1U);
}

TEST_F(Load, TheMemoryIsTheLeastLimitOfTheControlGroupAndThoseAbove) {
  const std::uint64_t machine = memory_bytes(".");
  write("proc/self/cgroup", "1:name=systemd:/other\n0::/system.slice/rookery.service");
  write("sys/fs/cgroup/other/memory.max", "1");
  write("sys/fs/cgroup/system.slice/rookery.service/memory.max", "max");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712");
  EXPECT_EQ(memory_bytes("."), machine);
  write("sys/fs/cgroup/system.slice/rookery.service/memory.max", "3000");
  EXPECT_EQ(memory_bytes("."), 3000U);
  write("sys/fs/cgroup/system.slice/memory.max", "2000");
  EXPECT_EQ(memory_bytes("."), 2000U);
  write("sys/fs/cgroup/memory.max", "1000");
  EXPECT_EQ(memory_bytes("."), 1000U);
}

}  // namespace
}  // namespace rookery::config

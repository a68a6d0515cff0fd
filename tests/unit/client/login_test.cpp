// The login that the C++ client and `rookery bench` share. The test plays the server.

#include "client/login.hpp"

#include <gtest/gtest.h>

#include "client/requests.hpp"

namespace rookery::client {
namespace {

using Progress = Login::Step::Status;

std::vector<std::string> two_credentials() { return auth_frames({{"digest", "a:1"}, {"digest", "b:2"}}); }

TEST(Login, WithNothingToProveItIsDoneAtOnce) {
  Login login(std::nullopt, "server", {});
  const Login::Step step = login.start();
  EXPECT_EQ(step.status, Progress::last);
  EXPECT_TRUE(step.requests.empty());
  EXPECT_TRUE(login.is_done());
}

TEST(Login, IsDoneOnlyOnceEveryCredentialIsAccepted) {
  for (const Error second : {Error::ok, Error::auth_failed}) {
    Login login(std::nullopt, "server", two_credentials());
    EXPECT_EQ(login.start().requests, two_credentials());
    EXPECT_EQ(login.on_reply(Error::ok, "").status, Progress::accepted);
    EXPECT_FALSE(login.is_done());
    EXPECT_EQ(login.on_reply(second, "").status, second == Error::ok ? Progress::accepted : Progress::refused);
    EXPECT_EQ(login.is_done(), second == Error::ok);
  }
}

TEST(Login, SendsNoCredentialsToAServerThatFailsTheSaslExchange) {
  for (const wire::Bytes token : {wire::Bytes(), wire::Bytes("not a challenge")}) {
    Login login(SaslOptions{.user = "a", .password = "1"}, "server", two_credentials());
    const Login::Step first = login.start();
    ASSERT_EQ(first.status, Progress::exchanging) << first.problem;
    ASSERT_EQ(first.requests.size(), 1U);
    EXPECT_EQ(reserved_xid(first.requests[0]), std::nullopt);

    const Login::Step second = login.on_reply(Error::ok, wire::encode(token));
    EXPECT_EQ(second.status, token ? Progress::sasl_failed : Progress::no_sasl);
    EXPECT_TRUE(second.requests.empty());
    EXPECT_FALSE(login.is_done());
  }
}

}  // namespace
}  // namespace rookery::client

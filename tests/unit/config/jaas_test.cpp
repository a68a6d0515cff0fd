#include "server/config/jaas.hpp"

#include <gmock/gmock.h>

#include "base/check.hpp"

namespace rookery::config {
namespace {

using testing::ElementsAre;
using testing::Pair;

security::SaslSettings read(std::string_view text) {
  security::SaslSettings settings;
  parse_jaas(text, "jaas", "Server", settings);
  return settings;
}

TEST(Jaas, OnlyTheUsersOfItsSectionCount) {
  const auto settings = read(R"(
    Client { a.DigestLoginModule required user_eve="x"; };  // Server { };
    Server { /* ; */
      a.DigestLoginModule REQUIRED debug=true
        user_ann = "a;b//c \"d\" \\"
        "user_bob@example.org"='x';
    };)");
  EXPECT_THAT(settings.passwords, ElementsAre(Pair("ann", R"(a;b//c "d" \)"), Pair("bob@example.org", "x")));
  EXPECT_FALSE(settings.kerberos);
}

TEST(Jaas, AFileFromWindowsOrAWebPageReadsLikeACleanOne) {
  const auto settings =
      read("\xef\xbb\xbf\r\nServer\xc2\xa0{ \r\n\r\n\tm required // a\r\n user_ann=\"pw\" ;\r\n} ; \r\n");
  EXPECT_THAT(settings.passwords, ElementsAre(Pair("ann", "pw")));
}

TEST(Jaas, AMistakeIsPlacedAndNotQuoted) {
  const std::pair<const char*, const char*> cases[] = {
      {"Server {\nm required\nuser_a=\"hunter2;\n};", "jaas:3: a quote is not closed on this line"},
      {"Server { m required user_a=\"hunter2\"\n};", "jaas:2: expected an option, or ; after the last one"},
      {"Server { m required user_a=hunter 2; };", "jaas:1: expected = after the name of an option"},
      {"Server { m required user_a=\"\"; };", "jaas:1: a user's password is empty"},
      {"Server { a.Krb5LoginModule required; };", "jaas:1: Krb5LoginModule needs the options keyTab and principal"},
      {"Server { m required; };", "jaas: the section Server has no user_NAME option and no Krb5LoginModule"},
      {"Client { m required user_a=b; };", "jaas has no section Server"},
  };
  for (const auto& mistake : cases)
    EXPECT_THAT([&] { read(mistake.first); }, testing::ThrowsMessage<Failure>(testing::StrEq(mistake.second)));
}

}  // namespace
}  // namespace rookery::config

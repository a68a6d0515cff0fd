#include <array>

#include "base/check.hpp"
#include "fuzz/targets.hpp"
#include "server/config/jaas.hpp"
#include "server/config/keys.hpp"

namespace rookery::fuzz {
namespace {

constexpr std::array<std::string_view, 3> sample_texts{
    "Server {\n  a.DigestLoginModule required // users\n  user_ann=\"p\\\"w\" 'user_b@c'=word;\n};\n",
    "/* a */ Client { m optional; };\nServer { a.Krb5LoginModule required\nkeyTab=\"/k\" principal=\"zk/h@R\"; };\n",
    "# a\ndataDir=/d\\u00e9\nclientPort : 2181\nserver.1=a:1:2;\\\n  3\nssl.enabledProtocols=TLSv1.3,\n"
    "ssl.clientAuth=want\n4lw.commands.whitelist=ruok, *\nzookeeper.superUser.1 ann\ntickTime=0x10\n"};

std::string saved_on_windows(std::string_view text) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  std::string saved(text.starts_with(byte_order_mark) ? "" : byte_order_mark);
  for (const char character : text) {
    if (character == '\n' && !saved.ends_with('\r')) saved += '\r';
    saved += character;
  }
  return saved;
}

/// `read` gives what it found as text.
void compare(std::string_view input, std::string (*read)(std::string_view)) {
  const auto outcome = [read](std::string_view text) {
    try {
      return read(text);
    } catch (const Failure& failure) {
      return std::string(failure.what());
    }
  };
  ROOKERY_CHECK(outcome(input) == outcome(saved_on_windows(input)));
}

}  // namespace

std::string random_settings(std::mt19937_64& random) {
  return std::string(sample_texts.at(random() % sample_texts.size()));
}

void jaas(std::string_view input) {
  compare(input, [](std::string_view text) {
    security::SaslSettings settings;
    config::parse_jaas(text, "jaas.conf", "Server", settings);
    ROOKERY_CHECK(settings.is_on());
    std::string found = settings.kerberos ? settings.kerberos->principal + settings.kerberos->keytab.string() : "";
    for (const auto& [user, password] : settings.passwords) found.append(user).append(password);
    return found;
  });
}

void zoo_cfg(std::string_view input) {
  compare(input, [](std::string_view text) {
    std::string found;
    config::Draft draft{.warn = [&](const std::string& warning) { found += warning; }};
    for (const config::Property& property : config::parse_properties(text, "zoo.cfg")) {
      found.append(property.place()).append(property.key).append(property.value);
      config::apply(property, draft);
    }
    return found;
  });
}

}  // namespace rookery::fuzz

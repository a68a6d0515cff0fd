#include "server/config/jaas.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/check.hpp"
#include "server/config/values.hpp"

namespace rookery::config {
namespace {

/// Splits a JAAS file into tokens. The grammar is `NAME { MODULE FLAG KEY=VALUE ...; ... };`.
class Scanner {
 public:
  Scanner(std::string_view text, const std::string& source) : text_(text), rest_(text), source_(source) {}

  bool is_at_end() {
    skip_blanks();
    return rest_.empty();
  }

  bool take(char mark) {
    if (is_at_end() || rest_.front() != mark) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void expect(char mark, std::string_view what) {
    if (!take(mark)) reject(fmt::format("expected {}", what));
  }

  /// Reads a bare or quoted word. `what` describes the expected word for the error message.
  std::string word(std::string_view what) {
    if (take('"')) return quoted('"');
    if (take('\'')) return quoted('\'');
    constexpr std::string_view marks = "{};=\"'/";
    std::size_t size = 0;
    while (size < rest_.size() && marks.find(rest_[size]) == std::string_view::npos && blank_at(size) == 0) ++size;
    if (size == 0) reject(fmt::format("expected {}", what));
    std::string bare(rest_.substr(0, size));
    rest_.remove_prefix(size);
    return bare;
  }

  [[noreturn]] void reject(std::string_view reason) const {
    const auto line = std::ranges::count(text_.substr(0, text_.size() - rest_.size()), '\n') + 1;
    throw Failure(fmt::format("{}:{}: {}", source_, line, reason));
  }

 private:
  /// Returns the length in bytes of the whitespace character at offset `at`, or 0 if there is none.
  std::size_t blank_at(std::size_t at) const {
    if (rest_.substr(at).starts_with(no_break_space)) return no_break_space.size();
    return static_cast<unsigned char>(rest_[at]) <= ' ' ? 1 : 0;
  }

  void skip_blanks() {
    while (!rest_.empty()) {
      std::size_t size = blank_at(0);
      if (rest_.starts_with("//")) size = std::min(rest_.find_first_of("\r\n"), rest_.size());
      if (rest_.starts_with("/*")) {
        const std::size_t end = rest_.find("*/", 2);
        if (end == std::string_view::npos) reject("this comment has no end");
        size = end + 2;
      }
      if (size == 0) return;
      rest_.remove_prefix(size);
    }
  }

  char next_in_quotes() {
    if (rest_.empty() || rest_.front() == '\n' || rest_.front() == '\r') reject("a quote is not closed on this line");
    const char next = rest_.front();
    rest_.remove_prefix(1);
    return next;
  }

  std::string quoted(char quote) {
    constexpr std::string_view letters = "abfnrtv";
    constexpr std::string_view controls = "\a\b\f\n\r\t\v";
    std::string text;
    for (char character = next_in_quotes(); character != quote; character = next_in_quotes()) {
      if (character == '\\') {
        character = next_in_quotes();
        if (character >= '0' && character <= '7') reject("write the character itself in place of an octal escape");
        if (const std::size_t at = letters.find(character); at != std::string_view::npos) character = controls[at];
      }
      text += character;
    }
    return text;
  }

  std::string_view text_;
  std::string_view rest_;
  const std::string& source_;
};

using Options = std::map<std::string, std::string>;

Options read_options(Scanner& scanner) {
  const std::string flag = lower_case(scanner.word("required, requisite, sufficient or optional"));
  if (flag != "required" && flag != "requisite" && flag != "sufficient" && flag != "optional")
    scanner.reject("expected required, requisite, sufficient or optional after the login module");
  Options options;
  while (!scanner.take(';')) {
    const std::string key = scanner.word("an option, or ; after the last one");
    scanner.expect('=', "= after the name of an option");
    options[key] = scanner.word("a value in quotes");
  }
  return options;
}

void take_module(std::string_view module, Options options, const Scanner& scanner, security::SaslSettings& settings) {
  const auto plain = [&](const std::string& value) {
    if (value.find("${") != std::string::npos) scanner.reject("there are no Java properties to put in place of ${...}");
    return value;
  };
  if (module.ends_with(".Krb5LoginModule")) {
    if (options["keyTab"].empty() || options["principal"].empty())
      scanner.reject("Krb5LoginModule needs the options keyTab and principal");
    settings.kerberos = {plain(options["keyTab"]), plain(options["principal"])};
    return;
  }
  // ZooKeeper takes user_NAME options from any login module. Kafka's guides, for example, use PlainLoginModule.
  constexpr std::string_view prefix = "user_";
  for (const auto& [key, password] : options) {
    if (!key.starts_with(prefix)) continue;
    if (password.empty()) scanner.reject("a user's password is empty");
    settings.passwords[key.substr(prefix.size())] = plain(password);
  }
}

}  // namespace

void parse_jaas(std::string_view text, const std::string& source, std::string_view section,
                security::SaslSettings& settings) {
  Scanner scanner(as_text(text, source), source);
  bool is_found = false;
  while (!scanner.is_at_end()) {
    const bool is_ours = scanner.word("the name of a section") == section;
    if (is_ours && is_found) scanner.reject(fmt::format("the section {} is repeated", section));
    if (is_ours) is_found = true;
    scanner.expect('{', "{ after the name of a section");
    while (!scanner.take('}')) {
      const std::string module = scanner.word("a login module, or }");
      Options options = read_options(scanner);
      if (is_ours) take_module(module, std::move(options), scanner, settings);
    }
    scanner.expect(';', "; after }");
  }
  if (!is_found) throw Failure(fmt::format("{} has no section {}", source, section));
  if (!settings.is_on())
    throw Failure(fmt::format("{}: the section {} has no user_NAME option and no Krb5LoginModule", source, section));
}

}  // namespace rookery::config

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "rookery/operations.hpp"

namespace rookery::cli {

/// Builds a JSON object and prints it as one line, in the same formats as HTTP. This class keeps Boost.JSON's headers
/// out of the commands' files.
class JsonLine {
 public:
  JsonLine();
  JsonLine(const Change& change, bool with_data);
  JsonLine(const Page::Child& child, bool with_stat);
  ~JsonLine();

  JsonLine& add(std::string_view key, std::string_view text);
  /// Adds null if `number` is empty.
  JsonLine& add(std::string_view key, std::optional<std::int64_t> number);
  JsonLine& add(std::string_view key, Zxid zxid);
  JsonLine& add(const Stat& stat);
  JsonLine& add(const Acl& acl);
  JsonLine& add_data(std::string_view bytes);

  void print() const;

 private:
  struct Fields;
  std::unique_ptr<Fields> fields_;
};

}  // namespace rookery::cli

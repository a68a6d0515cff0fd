#include "cli/json_line.hpp"

#include <boost/json/serialize.hpp>

#include "cli/output.hpp"
#include "json/values.hpp"

namespace rookery::cli {

struct JsonLine::Fields {
  json::object object;
};

JsonLine::JsonLine() : fields_(std::make_unique<Fields>()) {}

JsonLine::JsonLine(const Change& change, bool with_data) : JsonLine() {
  fields_->object = json::value_of(change, with_data);
}

JsonLine::JsonLine(const Page::Child& child, bool with_stat) : JsonLine() {
  fields_->object = json::value_of(child, {.with_stat = with_stat});
}

JsonLine::~JsonLine() = default;

JsonLine& JsonLine::add(std::string_view key, std::string_view text) {
  fields_->object[key] = json::text(text);
  return *this;
}

JsonLine& JsonLine::add(std::string_view key, std::optional<std::int64_t> number) {
  fields_->object[key] = number ? json::value(*number) : json::value();
  return *this;
}

JsonLine& JsonLine::add(std::string_view key, Zxid zxid) {
  fields_->object[key] = json::value_of(zxid);
  return *this;
}

JsonLine& JsonLine::add(const Stat& stat) {
  fields_->object["stat"] = json::value_of(stat);
  return *this;
}

JsonLine& JsonLine::add(const Acl& acl) {
  fields_->object["acl"] = json::value_of(acl);
  return *this;
}

JsonLine& JsonLine::add_data(std::string_view bytes) {
  json::put_data(fields_->object, bytes);
  return *this;
}

void JsonLine::print() const { print_json(boost::json::serialize(fields_->object)); }

}  // namespace rookery::cli

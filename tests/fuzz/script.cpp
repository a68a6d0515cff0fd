#include "fuzz/script.hpp"

#include <limits>

#include "fuzz/targets.hpp"
#include "support/requests.hpp"
#include "wire/extension.pb.h"
#include "wire/multi.hpp"

namespace rookery::fuzz {
namespace {

using test::Request;
using wire::encode;
using wire::OpCode;

class Author {
 public:
  explicit Author(std::mt19937_64& random) : random_(random) {}

  std::string next_move() {
    const Move move = below(5) > 0 ? Move::request : static_cast<Move>(below(static_cast<int>(Move::count)));
    std::string bytes;
    if (move == Move::request || move == Move::bytes) {
      const Request request = below(2) == 0 ? write() : below(3) == 0 ? extension() : other();
      bytes = encode(request.op) + request.body;
      if (below(15) == 0) bytes[below(static_cast<int>(bytes.size()))] = static_cast<char>(random_());
    } else {
      bytes.resize(2 * below(3) * below(30));
    }
    bytes.resize(std::min<std::size_t>(bytes.size(), std::numeric_limits<std::uint8_t>::max()));
    std::string made = head(move, bytes.size()) + bytes;
    if (move == Move::restart) made += head(Move::connect, 0);
    return made;
  }

 private:
  std::int32_t below(int bound) { return static_cast<std::int32_t>(random_() % bound); }
  std::string head(Move move, std::size_t size) {
    return {static_cast<char>(2 * static_cast<int>(move) + below(2)), static_cast<char>(size)};
  }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[random_() % choices.size()];
  }

  std::string path() {
    if (below(5) > 0) return one_of({"/a", "/a", "/b", "/a/b", "/a/b/c"});
    return one_of({"", "/", "a", "/a/", "/a/b0000000001", "/zookeeper/rookery", "/zookeeper/quota/a",
                   "/zookeeper/quota/a/zookeeper_limits", "/zookeeper/quota/a/zookeeper_stats"});
  }
  std::vector<std::string> paths() { return {path(), path()}; }
  wire::Bytes data() { return one_of<wire::Bytes>({std::nullopt, "", "value", "countHardLimit=2"}); }
  Acl acl() {
    if (below(3) > 0) return open_acl();
    return {
        {below(32), one_of<Identity>({{"world", "anyone"}, {"auth", ""}, {"ip", "127.0.0.0/8"}, {"digest", "a:b"}})}};
  }

  Request part() {
    const OpCode op = one_of({OpCode::create, OpCode::create2, OpCode::create_ttl, OpCode::create_container,
                              OpCode::set_data, OpCode::remove, OpCode::check});
    if (op == OpCode::set_data) return {op, encode(path(), data(), below(2) - 1)};
    if (op == OpCode::remove || op == OpCode::check) return {op, encode(path(), below(2) - 1)};
    const std::string create = encode(path(), data(), acl(), below(2) * below(7));
    return {op, op == OpCode::create_ttl ? create + encode(std::int64_t{100}) : create};
  }

  Request write() {
    if (below(8) == 0) return test::request::set_acl(path(), acl());
    return below(4) == 0 ? test::request::multi({part(), part(), part()}) : part();
  }

  Request other() {
    switch (below(8)) {
      case 0:
        return {one_of({OpCode::set_watches, OpCode::set_watches2}),
                encode(Zxid{below(9)}, paths(), paths(), paths(), paths(), paths())};
      case 1:
        return {one_of({OpCode::add_watch, OpCode::check_watches, OpCode::remove_watches}), encode(path(), below(6))};
      case 2:
        return {OpCode::auth, encode(0, std::string(one_of({"digest", "digest", "ip"})), std::string("user:word"))};
      case 3:
        return {OpCode::multi_read,
                test::request::multi({test::request::get_data(path()), test::request::get_children(path())}).body};
      case 4:
        return {one_of({OpCode::get_acl, OpCode::sync, OpCode::ping, OpCode::get_ephemerals, OpCode::who_am_i,
                        OpCode::get_all_children_number, OpCode::sasl, OpCode::reconfig, OpCode::close_session}),
                encode(path())};
      default:
        return {one_of({OpCode::exists, OpCode::get_data, OpCode::get_children, OpCode::get_children2}),
                encode(path(), below(2) == 0)};
    }
  }

  Request extension() {
    if (below(3) == 0) {
      wire::pb::GrantCredit grant;
      grant.set_id(below(2));
      grant.set_credit(below(1'000));
      return {one_of({OpCode::grant_credit, OpCode::close_stream}), grant.SerializeAsString()};
    }
    if (below(3) == 0) {
      wire::pb::ListPage page;
      page.set_path(path());
      page.set_with_data(below(2) == 0);
      return {one_of({OpCode::list_page, OpCode::watch_predecessor}), page.SerializeAsString()};
    }
    wire::pb::OpenStream open;
    open.set_id(below(2));
    open.set_path(below(2) == 0 ? "/" : path());
    open.set_scope(below(3));
    open.set_delivery(below(3));
    below(2) == 0 ? open.set_after(below(9)) : open.set_contents(below(2) == 0);
    open.set_with_data(below(2) == 0);
    open.set_window_ms(below(200));
    open.set_max_changes_per_second(below(20));
    open.set_credit(below(1'000));
    return {OpCode::open_stream, open.SerializeAsString()};
  }

  std::mt19937_64& random_;
};

}  // namespace

std::string random_script(std::mt19937_64& random) {
  Author author(random);
  std::string script;
  for (int move = 0; move < 40; ++move) script += author.next_move();
  return script;
}

}  // namespace rookery::fuzz

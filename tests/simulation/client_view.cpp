#include "simulation/client_view.hpp"

#include "simulation/violation.hpp"

namespace rookery::test {

void ClientView::check_reply(Zxid zxid) {
  require(zxid <= oracle_.machine().last_zxid(), "P2: {} sees zxid {}, which is not committed", who_, to_int(zxid));
  require(zxid >= last_zxid_, "P5: {} goes back from zxid {} to {}", who_, to_int(last_zxid_), to_int(zxid));
  for (const auto& [path, since] : watches_) {
    require(!oracle_.has_changed(path, since, zxid), "P4: {} sees zxid {} before the event of its watch on {}", who_,
            to_int(zxid), path);
  }
  last_zxid_ = zxid;
}

void ClientView::check_read(const std::string& path, bool sets_watch, const Message& reply) {
  const Oracle::Change* last = oracle_.last_change(path, reply.zxid);
  if (last == nullptr) return require(reply.error == Error::no_node, "{} reads {} before it is created", who_, path);
  require(reply.error == Error::ok && reply.as<wire::DataReply>().data == last->data,
          "P5: {} reads data that {} did not have at zxid {}", who_, path, to_int(reply.zxid));
  if (sets_watch) add_watch(path, reply.zxid);
}

void ClientView::check_event(const std::string& path) {
  const auto watch = watches_.extract(path);
  require(watch && oracle_.has_changed(path, watch.mapped(), oracle_.machine().last_zxid()),
          "P4: {} gets an event for {} without a cause", who_, path);
}

}  // namespace rookery::test

// The promises, as one client can tell whether they are kept.

#include "simulation/client.hpp"
#include "wire/extension.pb.h"
#include "wire/stream.hpp"

namespace rookery::test {

void Client::on_expiry(SessionId session) {
  if (session != session_) return;
  has_expired_ = true;
  const Duration silence = timeline_.now() - last_heard_;
  timeline_.note("the session of client {} expires", number_);
  require(silence > timeout_ * 2 / 3,
          "P6: the session of client {} expires {} ms after it last heard, of a timeout of {}", number_,
          silence / Millis(1), timeout_.count());
}

void Client::take_reply(const Message& reply) {
  require(!pending_.empty() && pending_.front().xid == reply.xid, "P3: client {} gets reply {} out of its turn",
          number_, reply.xid);
  const Pending request = std::move(pending_.front());
  pending_.pop_front();
  require(!has_expired_, "P6: client {} gets a reply after its session has expired", number_);
  last_heard_ = timeline_.now();
  longest_wait = std::max(longest_wait, last_heard_ - request.sent);

  require(reply.zxid <= oracle_.machine().last_zxid(), "P2: client {} sees zxid {}, which is not committed", number_,
          to_int(reply.zxid));
  require(reply.zxid >= last_zxid_, "P5: client {} goes back from zxid {} to {}", number_, to_int(last_zxid_),
          to_int(reply.zxid));
  for (const auto& [path, since] : watches_) {
    require(oracle_.last_change(path, reply.zxid)->zxid <= since,
            "P4: client {} sees zxid {} before the event of its watch on {}", number_, to_int(reply.zxid), path);
  }

  if (const Oracle::Write* write = request.write) {
    require(write->is_done, "P2: client {} has the reply to a write that is not committed", number_);
    require(reply.error == write->error && reply.zxid == write->zxid && reply.body == write->reply,
            "P2: client {} is told another outcome than the log gives at zxid {}", number_, to_int(write->zxid));
    require(reply.error == Error::session_moved || reply.zxid > last_zxid_,
            "P3: client {} saw its write at zxid {} in an earlier reply", number_, to_int(reply.zxid));
    ++writes_answered;
  } else if (request.op == wire::OpCode::get_data) {
    check_read(request, reply);
  } else if (request.op == wire::OpCode::open_stream && reply.error == Error::compacted) {
    take_compacted();
  } else if (request.op == wire::OpCode::open_stream) {
    wire::pb::StreamOpened opened;
    require(reply.error == Error::ok && opened.ParseFromString(reply.body), "client {} cannot open a stream", number_);
    stream_position_ = stream_position_.value_or(Zxid{opened.position()});
  }
  last_zxid_ = reply.zxid;
  if (request.on_reply) request.on_reply();
}

void Client::check_read(const Pending& read, const Message& reply) {
  require(reply.zxid >= read.floor, "P5: after a sync client {} reads at zxid {}, and {} was committed before", number_,
          to_int(reply.zxid), to_int(read.floor));
  const Oracle::Change* last = oracle_.last_change(read.path, reply.zxid);
  if (last == nullptr) return require(reply.error == Error::no_node, "client {} reads {} too soon", number_, read.path);
  require(reply.error == Error::ok && reply.as<wire::DataReply>().data == last->data,
          "P5: client {} reads in {} what was not there at zxid {}", number_, read.path, to_int(reply.zxid));
  if (read.watches) watches_[read.path] = reply.zxid;
}

void Client::take_event(const Message& event) {
  const std::string path(event.as<wire::WatchEvent>().path);
  last_heard_ = timeline_.now();
  const auto watch = watches_.extract(path);
  require(watch && oracle_.last_change(path, oracle_.machine().last_zxid())->zxid > watch.mapped(),
          "P4: client {} gets an event for {} without a cause", number_, path);
}

void Client::take_batch(const Message& batch) {
  if (batch.error == Error::compacted) return take_compacted();
  wire::Reader reader(batch.body);
  const auto header = reader.read<wire::BatchHeader>();
  std::vector<Oracle::Change> changes;
  while (!reader.rest().empty() && reader.ok()) {
    const auto change = reader.read<wire::Change>();
    changes.push_back({change.zxid, change.type, std::string(change.path), std::string(change.data.value_or(""))});
  }
  const Zxid from = std::exchange(stream_position_.value(), header.position);
  require(header.kind == wire::BatchKind::changes && from <= header.position &&
              header.position <= oracle_.machine().last_zxid() &&
              std::ranges::equal(changes, oracle_.changes(from, header.position)),
          "P7: the stream of client {} is wrong between zxids {} and {}", number_, to_int(from),
          to_int(header.position));
}

void Client::take_compacted() {
  require(!wire_->is_open() || stream_position_ < node_->service().history.floor(),
          "P7: client {} is told that a position is compacted, which member {} has", number_, node_->id());
  stream_position_.reset();
  open_stream();
}

}  // namespace rookery::test

#include "base/check.hpp"
#include "fuzz/targets.hpp"
#include "member/state/proposal.hpp"
#include "member/state/subnet.hpp"
#include "rookery/path.hpp"
#include "wire/frame.hpp"
#include "wire/stream.hpp"

namespace rookery::fuzz {
namespace {

using namespace wire;

template <class Record>
void check_record(std::string_view input) {
  Reader reader(input);
  const auto record = reader.read<Record>();
  if (!reader.ok()) return;
  const std::string encoded = encode(record);
  ROOKERY_CHECK(encoded.size() == input.size() - reader.rest().size());
  ROOKERY_CHECK(encode(decode<Record>(encoded).value()) == encoded);
  ROOKERY_CHECK(!decode<Record>(std::string_view(encoded).substr(0, encoded.size() - 1)));
}

template <class... Records>
void check_records(std::string_view input) {
  (check_record<Records>(input), ...);
}

/// A list is checked once, and then trusted while its items are visited.
template <class Item>
void check_list(std::string_view input) {
  const auto list = decode<List<Item>>(input);
  if (!list) return;
  std::size_t bytes = sizeof(std::int32_t);
  for (const Item& item : *list) bytes += encoded_size(item);
  ROOKERY_CHECK(bytes == list->encoded().size());
}

}  // namespace

void decoder(std::string_view input) {
  const Frame frame = peek_frame(input, 1'000);
  ROOKERY_CHECK(frame.status != Frame::Status::whole ||
                frame.body == input.substr(length_bytes, frame.size - length_bytes));

  check_records<ConnectRequest, ConnectReply, RequestHeader, ReplyHeader, CreateTtlRequest, VersionRequest,
                CzxidRequest, ReadRequest, SetDataRequest, SetAclRequest, ReconfigRequest, AuthRequest, WatchesRequest,
                AddWatchRequest, SetWatches2Request, CreateReply, DataReply, AclReply, WatchEvent, BatchHeader, Change,
                Acl, std::vector<std::string>>(input);
  check_list<AclEntryView>(input);
  check_list<std::string_view>(input);

  static const state::Machine machine;
  if (state::make_proposal(machine, {}, OpCode::multi, input)) {
    if (const auto guarded = state::as_guarded_write(input))
      ROOKERY_CHECK(state::make_proposal(machine, {}, guarded->op, guarded->body));
  }

  if (is_valid_path(input) && input != "/") {
    ROOKERY_CHECK(is_valid_path(parent_of(input)) && child_path(parent_of(input), base_name(input)) == input);
  }
  if (const auto subnet = state::Subnet::parse(input)) ROOKERY_CHECK(subnet->contains(*subnet));
}

}  // namespace rookery::fuzz

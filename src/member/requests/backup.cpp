#include "member/requests/backup.hpp"

#include <algorithm>
#include <string>

#include "member/requests/audit.hpp"
#include "member/requests/login.hpp"
#include "wire/checkpoint.hpp"

namespace rookery::member {
namespace {

Error check_request(const Connection& connection, std::string_view body) {
  // skipACL is not enough: a checkpoint holds every session's password.
  if (!is_super_user(connection.caller)) return Error::no_auth;
  if (connection.is_local) return Error::not_read_only;
  const auto page = wire::decode<std::uint64_t>(body);
  if (!page) return Error::marshalling_error;
  // A client that has reconnected must not get the rest of another checkpoint.
  return *page == (connection.backup ? connection.backup->next_page : 0) ? Error::ok : Error::bad_arguments;
}

}  // namespace

Error read_checkpoint(Connection& connection, std::string_view body, LogIndex applied, Service& service, Host& host,
                      Buffer& reply) {
  const Error error = check_request(connection, body);
  if (service.settings.audit && (error != Error::ok || !connection.backup)) audit(&connection, "backup", error);
  if (error != Error::ok) return error;

  if (!connection.backup) {
    connection.backup = {.covers = applied};
    service.checkpoint_wanted = applied;
  }
  Connection::Backup& backup = *connection.backup;
  if (service.checkpoint_saved < backup.covers) {
    wire::write(reply, wire::CheckpointPart::not_yet);
    return Error::ok;
  }

  if (!backup.reader) backup.reader = host.read_snapshot();
  RecordSet records = backup.reader->read(limits::page_bytes);
  // A backup has no history, so it needs no index of it. Those records come last.
  std::erase_if(records.records(),
                [](const RecordSet::Record& record) { return record.table == Table::history_index; });
  ++backup.next_page;
  wire::write(reply, records.records().empty() ? wire::CheckpointPart::end : wire::CheckpointPart::records);
  for (const RecordSet::Record& record : records.records())
    wire::write(reply, wire::CheckpointRecord{record.table, record.id, records.value(record)});
  if (records.records().empty()) connection.backup.reset();
  return Error::ok;
}

}  // namespace rookery::member

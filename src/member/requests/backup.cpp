#include "member/requests/backup.hpp"

#include <algorithm>
#include <string>

#include "member/requests/audit.hpp"
#include "member/requests/client_session.hpp"
#include "wire/checkpoint.hpp"

namespace rookery::member {
namespace {

Error check_request(const ClientSession& client, std::string_view body) {
  if (client.is_local()) return Error::not_read_only;
  const auto page = wire::decode<std::uint64_t>(body);
  if (!page) return Error::marshalling_error;
  // Pages must be read in order, from 0 on each connection. Otherwise a client that has reconnected could continue its
  // backup with the pages of a different checkpoint.
  return *page == (client.backup ? client.backup->next_page : 0) ? Error::ok : Error::bad_arguments;
}

/// Runs in the background, since it reads the disk.
void read_page(BackupCursor& backup, Host& host) {
  if (!backup.reader) backup.reader = host.read_snapshot();
  RecordSet records = backup.reader->read(limits::page_bytes);
  // A backup has no history, so the records of the history's index are dropped. They come last in a checkpoint, so a
  // page that is left empty marks the end.
  std::erase_if(records.records(),
                [](const RecordSet::Record& record) { return record.table == Table::history_index; });
  backup.is_at_end = records.records().empty();
  if (backup.is_at_end) backup.reader.reset();

  Buffer& page = backup.page.emplace();
  wire::write(page, backup.is_at_end ? wire::CheckpointPart::end : wire::CheckpointPart::records);
  for (const RecordSet::Record& record : records.records())
    wire::write(page, wire::CheckpointRecord{record.table, record.id, records.value(record)});
}

}  // namespace

bool answer_read_checkpoint(ClientSession& client, wire::RequestHeader header, std::string_view body, LogIndex applied,
                            Service& service, Host& host) {
  const Error error = check_request(client, body);
  if (service.settings.audit && (error != Error::ok || !client.backup))
    audit(&client, wire::row::read_checkpoint.audit_name, error);
  if (error != Error::ok) {
    client.reply(header, error);
    return true;
  }

  if (!client.backup) {
    client.backup = std::make_shared<BackupCursor>();
    client.backup->covers = applied;
    service.checkpoint_wanted = applied;
  }
  BackupCursor& backup = *client.backup;
  if (service.checkpoint_saved < backup.covers) {
    client.reply(header, Error::ok, wire::encode(wire::CheckpointPart::not_yet));
    return true;
  }
  if (!backup.page) {
    client.await_job(replica::Resource::data_volume, [cursor = client.backup, &host] { read_page(*cursor, host); });
    return false;
  }

  client.reply(header, Error::ok, backup.page->view());
  backup.page.reset();
  ++backup.next_page;
  if (backup.is_at_end) client.backup.reset();
  return true;
}

}  // namespace rookery::member

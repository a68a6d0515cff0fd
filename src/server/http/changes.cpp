// The routes that read from a stream of changes: history, long polls and server-sent events.

#include <fmt/format.h>

#include <charconv>
#include <limits>

#include "client/extensions.hpp"
#include "json/values.hpp"
#include "server/http/limits.hpp"
#include "server/http/routes.hpp"
#include "server/http/sliced_json.hpp"
#include "wire/stream.hpp"

namespace rookery::http {
namespace {

using wire::BatchKind;

constexpr std::int64_t any_zxid = std::numeric_limits<std::int64_t>::max();
constexpr std::int64_t default_changes = 1'000;
constexpr std::int64_t default_wait_ms = 30'000;
constexpr Millis events_progress{5'000};
constexpr Millis events_retry{1'000};
constexpr std::string_view events_type = "text/event-stream";

/// Reads a stream from the member one batch at a time. Credit for the next batch is granted only when the caller asks
/// for that batch.
class StreamReader {
 public:
  struct Batch {
    BatchKind kind{};
    Zxid position{};
    bool is_current = false;  ///< Whether the member had no newer change when it sent the batch.
    std::string changes;      ///< A copy, because the channel's frame does not outlast a pause.
  };

  explicit StreamReader(Client& client) : client_(client), channel_(client.reader_to_watch()) {}

  /// Opens the stream. Both this and `next` throw Exception if the member answers with an error.
  Coroutine<client::StreamStart> open(const std::string& path, const StreamOptions& options,
                                      std::uint64_t ensemble = 0) {
    const std::string request = client::open_stream_frame(id, path, options, credit, ensemble);
    const Channel::Frame reply = co_await channel_.exchange(request);
    if (reply.header.error != Error::ok) throw Exception(reply.header.error);
    co_return client::parse_stream_opened(reply.body).value_or(client::StreamStart{});
  }

  Coroutine<Batch> next() {
    if (used_ > 0) channel_.post(client::grant_credit_frame(id, used_));
    const Channel::Frame frame = co_await channel_.next_batch();
    if (frame.header.error != Error::ok) throw Exception(frame.header.error);
    used_ = frame.size;
    wire::Reader body(frame.body);
    const auto header = body.read<wire::BatchHeader>();
    Batch batch{header.kind, header.position, header.position == frame.header.zxid, std::string(body.rest())};
    client_.gathered_bytes += batch.changes.size();
    co_await client_.await_turn_to_convert();
    co_return batch;
  }

 private:
  static constexpr std::uint64_t id = 1;
  /// Batches are kept this small so that converting one to JSON does not hold up other clients.
  static constexpr std::uint64_t credit = 16 * limits::kib;

  Client& client_;
  Channel& channel_;
  std::size_t used_ = 0;
};

/// Appends a change to `list`, which ends with the elements of a JSON array and lacks the closing bracket.
Coroutine<Done> append(Client& client, std::string& list, const wire::Change& change, bool with_data) {
  if (list.ends_with('}')) list += ',';
  const Change without_data{change.zxid, change.type, std::string(change.path), change.stat};
  json::object fields = json::value_of(without_data, with_data);
  const std::string_view data = change.data.value_or("");
  co_return co_await append_object(client, list, fields, data);
}

StreamOptions options_in(const Request& request, Scope scope) {
  StreamOptions options{.with_data = request.flag("data")};
  options.scope = Scope{request.choice("scope", {"node", "children", "subtree"}).value_or(static_cast<int>(scope))};
  if (const auto after = request.number("after", 0, any_zxid)) options.after = Zxid{*after};
  return options;
}

/// Completes the text that `gather` has begun. It may have megabytes, so it is not copied.
Response changes_up_to(Zxid position, std::string list, bool more) {
  list += fmt::format(R"(],"position":"{}","more":{}}})", to_int(position), more);
  return json_response(std::move(list));
}

/// Collects changes into one response. If `wait` is 0, the response has the changes up to now. Otherwise it is sent as
/// soon as there is a change, or when `wait` has passed. A response that reaches its size limit ends between two
/// transactions.
Coroutine<Response> gather(Client& client, const std::string& path, StreamOptions options, Millis wait) {
  const std::int64_t limit = client.request.number("limit", 1, limits::http_items).value_or(default_changes);
  const Instant end = client.site.now() + wait;
  // The stream's progress batch ends the wait, and gives the position from which the client can continue.
  options.progress = std::max(wait, Millis(1));
  StreamReader stream(client);
  co_await stream.open(path, options);

  std::string list = R"({"changes":[)";
  std::int64_t count = 0;
  Zxid last{};
  for (;;) {
    const StreamReader::Batch batch = co_await stream.next();
    for (wire::Reader changes(batch.changes); !changes.rest().empty(); ++count) {
      const auto change = changes.read<wire::Change>();
      if (change.zxid != last && (count >= limit || list.size() >= limits::http_changes_bytes))
        co_return changes_up_to(last, std::move(list), true);
      if (list.size() > limits::http_transaction_bytes) throw Exception(Error::reply_too_large);
      co_await append(client, list, change, options.with_data);
      last = change.zxid;
    }
    client.gathered_bytes = list.capacity();
    if (batch.kind == BatchKind::partial) continue;
    if (wait == Millis(0) ? batch.is_current : count > 0 || client.site.now() >= end)
      co_return changes_up_to(batch.position, std::move(list), !batch.is_current);
  }
}

/// Sets `options` to resume after the event with this Last-Event-ID, which is ZXID@ENSEMBLE or a bare zxid. Returns the
/// id of the ensemble, or 0 for a bare zxid.
std::uint64_t resume_after(std::string_view id, StreamOptions& options) {
  const std::vector<std::string_view> parts = split(id, '@');
  options.contents = false;
  options.after = Zxid{as_number("the zxid in Last-Event-ID", parts.front(), 0, any_zxid)};
  std::uint64_t ensemble = 0;
  if (parts.size() == 1) return ensemble;
  const auto [end, error] = std::from_chars(parts[1].begin(), parts[1].end(), ensemble, 16);
  if (error != std::errc() || end != id.end()) throw bad_request("Last-Event-ID must be the id of an event, or a zxid");
  return ensemble;
}

std::string_view event_for(const StreamReader::Batch& batch) {
  switch (batch.kind) {
    case BatchKind::partial:
      return "partial";
    case BatchKind::contents:
      return "contents";
    case BatchKind::loaded:
      return "loaded";
    case BatchKind::signal:
      return "signal";
    default:
      return "changes";
  }
}

/// Writes batches to the client as server-sent events.
class EventWriter {
 public:
  EventWriter(Client& client, std::uint64_t ensemble) : client_(client), ensemble_(ensemble) {}

  /// Serialized JSON contains no line breaks, so a node's path or data cannot forge an event.
  void write(std::string_view event, std::optional<Zxid> position, std::string_view list = {}) {
    client_.output.append(position
                              ? fmt::format("event: {0}\nid: {1}@{2:x}\ndata: {{\"position\":\"{1}\",\"changes\":[",
                                            event, to_int(*position), ensemble_)
                              : fmt::format("event: {}\ndata: {{\"changes\":[", event));
    constexpr std::string_view ending = "]}\n\n";
    client_.output.reserve(list.size() + ending.size());
    client_.output.append(list);
    client_.output.append(ending);
  }

  Coroutine<Done> write(const StreamReader::Batch& batch, bool with_data) {
    std::string list;
    for (wire::Reader changes(batch.changes); !changes.rest().empty();) {
      const auto change = changes.read<wire::Change>();
      co_await append(client_, list, change, with_data);
    }
    // An empty batch is a progress mark, unless it follows a partial batch. Then it ends that transaction.
    const bool is_mark = batch.kind == BatchKind::changes && list.empty() && !is_mid_transaction_;
    is_mid_transaction_ = batch.kind == BatchKind::partial;
    const bool has_position = !is_mid_transaction_ && batch.kind != BatchKind::contents;
    write(is_mark ? "progress" : event_for(batch), has_position ? std::optional(batch.position) : std::nullopt, list);
    client_.gathered_bytes = 0;
    co_return Done{};
  }

 private:
  Client& client_;
  std::uint64_t ensemble_;
  bool is_mid_transaction_ = false;
};

}  // namespace

Coroutine<Response> read_history(Client& client, const std::string& path) {
  StreamOptions options = options_in(client.request, Scope::node);
  options.or_oldest = !options.after;
  options.after = options.after.value_or(Zxid{});
  return gather(client, path, options, Millis(0));
}

Coroutine<Response> await_changes(Client& client, const std::string& path) {
  const Millis wait(client.request.number("wait", 0, limits::http_wait_ms).value_or(default_wait_ms));
  return gather(client, path, options_in(client.request, Scope::subtree), wait);
}

Coroutine<Response> stream_events(Client& client, const std::string& path) {
  const Request& request = client.request;
  StreamOptions options = options_in(request, Scope::subtree);
  options.delivery = Delivery{request.choice("delivery", {"every", "latest", "signal"}).value_or(0)};
  options.window = Millis(request.number("window", 0, limits::http_wait_ms).value_or(0));
  options.contents = request.flag("contents");
  options.progress = events_progress;
  if (options.contents && options.after)
    throw bad_request("a stream starts with the contents or after a zxid, not both");
  const std::string_view last_id = request.header("Last-Event-ID");
  const std::uint64_t ensemble = last_id.empty() ? 0 : resume_after(last_id, options);

  try {
    StreamReader stream(client);
    const client::StreamStart start = co_await stream.open(path, options, ensemble);
    client.start_streaming(events_type);
    if (request.method == "HEAD") co_return Response{};
    EventWriter events(client, start.ensemble);
    events.write("start", options.contents ? std::nullopt : std::optional(start.position));
    for (;;) {
      co_await client.drain();
      const StreamReader::Batch batch = co_await stream.next();
      co_await events.write(batch, options.with_data);
    }
  } catch (const Exception& end) {
    if (end.error() != Error::compacted) throw;
  }
  // `compacted` is sent as an event even if the stream never started, because an EventSource does not show its page the
  // status of an HTTP error.
  if (!client.is_streaming) client.start_streaming(events_type);
  if (request.method != "HEAD")
    client.output.append(
        fmt::format("event: compacted\ndata: {}\n", client.http_error_for(Error::compacted).response().body));
  co_return Response{};
}

bool is_from_event_source(const Request& request) {
  return request.path.starts_with("/v1/events") &&
         (request.header("Accept").find(events_type) != std::string_view::npos ||
          !request.header("Last-Event-ID").empty());
}

Response ask_to_reconnect(const HttpError& reason) {
  return {200, events_type, fmt::format(": {}\nretry: {}\n\n", reason.what(), events_retry.count())};
}

}  // namespace rookery::http

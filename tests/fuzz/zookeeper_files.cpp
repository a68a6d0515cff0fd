// A fuzzer does not find checksums, so each target also tries its input with the right ones added.

#include "fuzz/targets.hpp"
#include "member/state/checkpoint.hpp"
#include "offline/compression.hpp"
#include "offline/log.hpp"
#include "offline/records.hpp"
#include "offline/snapshot.hpp"
#include "support/zookeeper_model.hpp"

namespace rookery::fuzz {
namespace {

/// Whether it ends without a refusal.
bool accepts(const std::function<void()>& read) {
  try {
    read();
    return true;
  } catch (const Failure&) {
    return false;
  }
}

/// A server must be able to load whatever an import accepts, and its export must read again.
void try_import(const std::function<offline::ZooKeeperState()>& read) {
  offline::ZooKeeperState zookeeper;
  if (!accepts([&] {
        zookeeper = read();
        offline::prepare_to_serve(zookeeper);
      }))
    return;
  state::Machine machine;
  state::CheckpointLoader loader(machine);
  const std::size_t nodes = zookeeper.tree->node_count();
  offline::write_records(zookeeper, std::bind_front(&state::CheckpointLoader::load, &loader));
  loader.finish();
  ROOKERY_CHECK(machine.tree().node_count() == nodes && machine.tree().bytes() == zookeeper.tree->bytes());

  std::string exported;
  offline::write_snapshot(machine, [&](std::string_view bytes) { exported += bytes; });
  ROOKERY_CHECK(offline::read_snapshot(exported).tree->node_count() == nodes);
}

offline::ZooKeeperState replayed(std::string_view file) {
  auto zookeeper = offline::ZooKeeperState::fresh();
  offline::replay_log(file, zookeeper);
  return zookeeper;
}

}  // namespace

void snapshot(std::string_view input) {
  try_import([&] { return offline::read_snapshot(input); });
  try_import([&] { return offline::read_snapshot(test::sealed(std::string(input))); });
  accepts([&] { offline::gunzip(std::string("\x1f\x8b\x08\0\0\0\0\0\0\0", 10).append(input)); });
  accepts([&] { offline::unsnappy(std::string("\x82SNAPPY\0\0\0\0\1\0\0\0\1", 16).append(input)); });
}

void txnlog(std::string_view input) {
  std::vector<std::string> payloads;
  for (wire::Reader reader(input); !reader.rest().empty();) payloads.push_back(reader.read<std::string>());
  const std::string file = test::log_file(payloads);
  try_import([&] { return replayed(file); });
  for (const std::string_view bytes : {std::string_view(file), input})
    offline::scan_log(bytes, [](const offline::EntrySummary& /*entry*/) {});
  try_import([&] { return replayed(std::string_view(file).substr(0, input.size())); });
  try_import([&] { return replayed(test::log_file({}).substr(0, 16).append(input)); });
}

std::string random_snapshot(std::mt19937_64& random) {
  test::ZooKeeperModel model(random());
  for (const char* path : {"/zookeeper/quota/a", "/zookeeper/quota/a/zookeeper_stats"}) model.nodes[path] = {};
  model.run(random() % 30);
  return model.snapshot_body(0);
}

std::string random_txnlog(std::mt19937_64& random) {
  test::ZooKeeperModel model(random());
  model.run(1 + random() % 30);
  std::string input;
  for (const std::string& payload : model.payloads) input += wire::encode(payload);
  return input;
}

}  // namespace rookery::fuzz

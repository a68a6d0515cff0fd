#pragma once

#include <future>
#include <map>
#include <ostream>
#include <string>

#include "rookery/path.hpp"
#include "rookery/recipes/tree_cache.hpp"
#include "unit/client/fixture.hpp"

namespace rookery::recipes {

inline std::ostream& operator<<(std::ostream& out, CacheState state) { return out << name_of(state); }
inline std::ostream& operator<<(std::ostream& out, CacheSource source) { return out << name_of(source); }

}  // namespace rookery::recipes

namespace rookery::test {

using namespace recipes;
using ::testing::IsEmpty;

/// Data by path.
using Contents = std::map<std::string, std::string>;

inline Contents contents_of(const Snapshot& snapshot) {
  Contents contents;
  for (const CachedNode* node : snapshot.subtree()) contents[node->path] = node->data;
  return contents;
}

inline void expect_soon(const TreeCache& cache, const Contents& wanted) {
  EXPECT_NO_THROW(wait_until([&] { return contents_of(cache.snapshot()) == wanted; }));
  EXPECT_EQ(contents_of(cache.snapshot()), wanted);
}

/// Blocks the threads that reach it until it is opened or destroyed. Declare it after any object whose destructor waits
/// for those threads.
class Latch {
 public:
  auto passage() const {
    return [opened = opened_] { opened.wait(); };
  }
  void open() { promise_.set_value(); }

 private:
  std::promise<void> promise_;
  std::shared_future<void> opened_ = promise_.get_future().share();
};

/// Runs once for each source that the server has.
class CacheTest : public ClientTest, public ::testing::WithParamInterface<CacheSource> {
 protected:
  void SetUp() override {
    if (is_zookeeper() && is_stream()) GTEST_SKIP();
  }

  static bool is_stream() { return GetParam() == CacheSource::stream; }

  void make(const Contents& nodes) const {
    for (const auto& [path, data] : nodes) other.create(path, data).check();
  }

  /// Cuts the proxied client off, expires its session, runs `meanwhile`, and waits until the client has a new session.
  void while_expired(const Client& client, const std::function<void()>& meanwhile) {
    const SessionKey session = client.status().session;
    while_cut_off(client, [&] {
      testing::expire_session(server_address(), session);
      meanwhile();
    });
  }

  CacheOptions options{.best_source = GetParam(), .window = Millis(2), .rebuild_jitter = {}, .progress = Millis(20)};
  const Options lasting{.session_timeout = patience, .max_backoff = Millis(50)};
};

#define FOR_EACH_SOURCE(Suite)                                                                                         \
  INSTANTIATE_TEST_SUITE_P(                                                                                            \
      By, Suite, ::testing::Values(CacheSource::stream, CacheSource::persistent_watch, CacheSource::one_shot_watches), \
      ::testing::PrintToStringParamName())

}  // namespace rookery::test

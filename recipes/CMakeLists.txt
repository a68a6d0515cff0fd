rookery_library(recipes
  SOURCES src/barrier.cpp src/counter.cpp src/job.cpp src/leader_election.cpp src/lock.cpp src/lock_impl.cpp
          src/mutex.cpp src/nodes.cpp src/protected_node.cpp src/queue.cpp
  PUBLIC rookery::client)
target_include_directories(rookery_recipes PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_include_directories(rookery_recipes PRIVATE src)
target_sources(rookery_recipes PRIVATE
  src/cache/config.cpp src/cache/registration.cpp src/cache/service_registry.cpp src/cache/snapshot.cpp
  src/cache/stream_source.cpp src/cache/tree_cache_impl.cpp src/cache/watch_source.cpp src/cache/worker.cpp)

# These programs are built only on request. client_bench exists only once `tools/setup bench` has installed
# ZooKeeper's C client.
find_library(ZOOKEEPER_C_LIBRARY zookeeper_mt)
if(ZOOKEEPER_C_LIBRARY)
  add_executable(client_bench EXCLUDE_FROM_ALL client_bench.cpp)
  target_compile_definitions(client_bench PRIVATE THREADED)
  target_link_libraries(client_bench PRIVATE rookery::client ${ZOOKEEPER_C_LIBRARY})
endif()

# tools/bench/compare builds and runs lock_bench.
add_executable(lock_bench EXCLUDE_FROM_ALL lock_bench.cpp)
target_link_libraries(lock_bench PRIVATE rookery::recipes)

add_executable(cache_bench EXCLUDE_FROM_ALL cache_bench.cpp)
target_link_libraries(cache_bench PRIVATE rookery::recipes rookery::proxy)

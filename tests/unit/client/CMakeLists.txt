# The recipes' tests use it too.
add_library(client_fixture STATIC fixture.cpp zookeeper.cpp)
target_link_libraries(client_fixture PUBLIC rookery::testing GTest::gmock)
target_compile_options(client_fixture PRIVATE -O0)

rookery_test(client
  SOURCES async_test.cpp bounds_test.cpp connection_test.cpp coroutine_test.cpp ensemble_test.cpp examples_test.cpp
          heartbeat_test.cpp login_test.cpp operations_test.cpp replies_test.cpp
          session_test.cpp stream_test.cpp watch_test.cpp
  LINKS client_fixture rookery::wire)
add_dependencies(client_test example_blocking example_coroutine example_mirror)
set_source_files_properties(examples_test.cpp PROPERTIES COMPILE_DEFINITIONS
  "EXAMPLE_PROGRAMS=\"${CMAKE_RUNTIME_OUTPUT_DIRECTORY}\";PROJECT_SOURCES=\"${PROJECT_SOURCE_DIR}\"")

rookery_test(host_faults SOURCES host_faults_test.cpp LINKS client_fixture rookery::recipes ${CMAKE_DL_LIBS})

# The same tests again, all in one process so that ZooKeeper starts once.
add_test(NAME client.against_zookeeper COMMAND client_test)
set_tests_properties(client.against_zookeeper PROPERTIES
  LABELS client TIMEOUT 600 ENVIRONMENT ROOKERY_TEST_ZOOKEEPER=${PROJECT_SOURCE_DIR}/tools/zookeeper/server)

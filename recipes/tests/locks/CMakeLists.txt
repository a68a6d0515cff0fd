rookery_test(locks
  SOURCES faults_test.cpp kinds_test.cpp mutex_test.cpp programs_test.cpp seeded_test.cpp sequence_test.cpp
  LINKS client_fixture rookery::recipes rookery::state rookery::store)
set_source_files_properties(programs_test.cpp sequence_test.cpp PROPERTIES COMPILE_DEFINITIONS
  "EXAMPLE_PROGRAMS=\"${CMAKE_RUNTIME_OUTPUT_DIRECTORY}\";LOCK_TESTS=\"${CMAKE_CURRENT_SOURCE_DIR}\"")

foreach(name IN ITEMS blocking_locks coroutine_locks)
  add_executable(example_${name} ../../examples/${name}.cpp)
  target_link_libraries(example_${name} PRIVATE rookery::recipes)
  target_compile_options(example_${name} PRIVATE -O0)
  add_dependencies(locks_test example_${name})
endforeach()

# The same tests again, all in one process so that ZooKeeper starts once.
add_test(NAME locks.against_zookeeper COMMAND locks_test)
set_tests_properties(locks.against_zookeeper PROPERTIES
  LABELS locks TIMEOUT 600 ENVIRONMENT ROOKERY_TEST_ZOOKEEPER=${PROJECT_SOURCE_DIR}/tools/zookeeper/server)

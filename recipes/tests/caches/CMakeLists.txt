rookery_test(caches
  SOURCES config_test.cpp examples_test.cpp old_server_test.cpp registry_test.cpp seeded_test.cpp snapshot_test.cpp
          tree_cache_test.cpp
  LINKS client_fixture rookery::recipes)
target_include_directories(caches_test PRIVATE ../../src)
set_source_files_properties(examples_test.cpp PROPERTIES COMPILE_DEFINITIONS
  "EXAMPLE_PROGRAMS=\"${CMAKE_RUNTIME_OUTPUT_DIRECTORY}\";PROJECT_SOURCES=\"${PROJECT_SOURCE_DIR}\"")

foreach(name IN ITEMS blocking_caches coroutine_caches)
  add_executable(example_${name} ../../examples/${name}.cpp)
  target_link_libraries(example_${name} PRIVATE rookery::recipes)
  target_compile_options(example_${name} PRIVATE -O0)
  add_dependencies(caches_test example_${name})
endforeach()

# The same tests again, all in one process so that ZooKeeper starts once.
add_test(NAME caches.against_zookeeper COMMAND caches_test)
set_tests_properties(caches.against_zookeeper PROPERTIES
  LABELS caches TIMEOUT 600 ENVIRONMENT ROOKERY_TEST_ZOOKEEPER=${PROJECT_SOURCE_DIR}/tools/zookeeper/server)

rookery_test(caches
  SOURCES config_test.cpp examples_test.cpp old_server_test.cpp registry_test.cpp seeded_test.cpp snapshot_test.cpp
          tree_cache_test.cpp
  LINKS client_fixture rookery::recipes)
target_include_directories(caches_test PRIVATE ../../src)
set_source_files_properties(examples_test.cpp PROPERTIES COMPILE_DEFINITIONS
  "EXAMPLE_PROGRAMS=\"${CMAKE_RUNTIME_OUTPUT_DIRECTORY}\";PROJECT_SOURCES=\"${PROJECT_SOURCE_DIR}\"")

include(../suite.cmake)
complete_recipe_suite(caches)

find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

# rookery_test(NAME SOURCES file... LINKS target...) makes the GoogleTest program NAME_test, labelled NAME.
function(rookery_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINKS")
  add_executable(${name}_test ${arg_SOURCES})
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name}_test PRIVATE ${arg_LINKS} GTest::gmock GTest::gtest_main)
  # Optimising the tests' own code would triple their compile time and gain nothing.
  target_compile_options(${name}_test PRIVATE -O0)
  gtest_discover_tests(${name}_test TEST_PREFIX ${name}. DISCOVERY_MODE PRE_TEST PROPERTIES LABELS ${name} TIMEOUT 300)
endfunction()

add_subdirectory(support)
add_subdirectory(unit/base)
add_subdirectory(unit/server)
add_subdirectory(unit/store)
add_subdirectory(unit/client)
add_subdirectory(unit/wire)
add_subdirectory(unit/config)
add_subdirectory(unit/bench)
add_subdirectory(unit/core)

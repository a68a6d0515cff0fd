rookery_test(locks
  SOURCES faults_test.cpp kinds_test.cpp mutex_test.cpp programs_test.cpp seeded_test.cpp sequence_test.cpp
  LINKS client_fixture rookery::recipes rookery::state rookery::store)
set_property(SOURCE programs_test.cpp sequence_test.cpp PROPERTY COMPILE_DEFINITIONS
  EXAMPLE_PROGRAMS="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}" PROJECT_SOURCES="${PROJECT_SOURCE_DIR}"
  LOCK_TESTS="${CMAKE_CURRENT_SOURCE_DIR}")

include(../suite.cmake)
complete_recipe_suite(locks)

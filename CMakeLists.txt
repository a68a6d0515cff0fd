cmake_minimum_required(VERSION 3.25)
project(rookery VERSION 0.1.0 LANGUAGES CXX)

option(ROOKERY_TESTS "Build the tests" OFF)

include(cmake/settings.cmake)
include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

# Each folder is a target that links only to folders above it in this list.
add_subdirectory(src/base)
add_subdirectory(src/wire)
add_subdirectory(src/state)
add_subdirectory(src/watch)
add_subdirectory(src/replica)
add_subdirectory(src/core)
add_subdirectory(src/store)
add_subdirectory(src/config)
add_subdirectory(src/admin)
add_subdirectory(src/server)
add_subdirectory(src/client)
add_subdirectory(src/testing)
add_subdirectory(src/bench)
add_subdirectory(src/cli)

if(ROOKERY_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

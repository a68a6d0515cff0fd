cmake_minimum_required(VERSION 3.25)
project(rookery VERSION 0.2.0 LANGUAGES CXX)

option(ROOKERY_SERVER "Build the server and rookery::testing, beside the client and the recipes" ON)
option(ROOKERY_TESTS "Build the tests" OFF)

include(cmake/settings.cmake)
include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

# Each folder is a target that links only to folders above it in this list.
add_subdirectory(src/base)
add_subdirectory(src/wire)
add_subdirectory(src/security)
add_subdirectory(src/client)
add_subdirectory(recipes)

if(ROOKERY_SERVER)
  add_subdirectory(src/net)
  add_subdirectory(src/json)
  add_subdirectory(src/member)
  add_subdirectory(src/server)
  add_subdirectory(src/offline)
endif()
add_subdirectory(src/testing)

if(ROOKERY_SERVER AND PROJECT_IS_TOP_LEVEL)
  add_subdirectory(src/cli)
  add_subdirectory(tools/bench)
endif()

include(cmake/install.cmake)

if(ROOKERY_TESTS)
  if(NOT TARGET rookery)
    message(FATAL_ERROR "ROOKERY_TESTS needs ROOKERY_SERVER, and Rookery as the top-level project")
  endif()
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()

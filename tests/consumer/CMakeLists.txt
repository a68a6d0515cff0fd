# Another project that uses Rookery: from the git URL in FETCH_FROM if that is set, or else as it is installed.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(FETCH_FROM)
  include(FetchContent)
  FetchContent_Declare(rookery GIT_REPOSITORY ${FETCH_FROM} GIT_TAG main)
  FetchContent_MakeAvailable(rookery)
else()
  find_package(rookery 0.2 REQUIRED OPTIONAL_COMPONENTS testing)
endif()

add_library(holder SHARED holder.cpp)
target_link_libraries(holder PRIVATE rookery::recipes)

add_executable(take_lock main.cpp)
target_link_libraries(take_lock PRIVATE holder)

if(TARGET rookery::testing)
  add_executable(own_server own_server.cpp)
  target_link_libraries(own_server PRIVATE rookery::recipes rookery::testing)
endif()

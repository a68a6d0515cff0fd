# Every library comes from the system; tools/setup installs them.

include(${CMAKE_CURRENT_LIST_DIR}/libraries.cmake)

rookery_find_client_libraries(REQUIRED)

if(ROOKERY_SERVER AND PROJECT_IS_TOP_LEVEL)
  rookery_find_server_libraries(REQUIRED)

  # These are for the program alone.
  find_package(CLI11 CONFIG REQUIRED)
  find_package(Snappy CONFIG REQUIRED)
  find_package(ZLIB REQUIRED)
  find_library(JEMALLOC_LIBRARY jemalloc REQUIRED)
  pkg_check_modules(EDIT REQUIRED IMPORTED_TARGET libedit)
  pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET libsystemd)
elseif(ROOKERY_SERVER)
  rookery_find_server_libraries(QUIET)
  if(rookery_missing)
    message(STATUS "Rookery leaves out rookery::testing, which needs ${rookery_missing}")
    set(ROOKERY_SERVER OFF)
  endif()
endif()

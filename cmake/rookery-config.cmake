# find_package(rookery) gives rookery::client, rookery::recipes and rookery::proxy.
# The component `testing` adds rookery::testing, and needs the server's libraries.

include(${CMAKE_CURRENT_LIST_DIR}/libraries.cmake)

rookery_find_client_libraries(QUIET)
if(rookery_missing)
  set(rookery_FOUND FALSE)
  set(rookery_NOT_FOUND_MESSAGE "Rookery needs ${rookery_missing}")
  return()
endif()
include(${CMAKE_CURRENT_LIST_DIR}/rookery-client.cmake)

set(rookery_missing "a Rookery that was built with it")
if("testing" IN_LIST rookery_FIND_COMPONENTS AND EXISTS ${CMAKE_CURRENT_LIST_DIR}/rookery-testing.cmake)
  rookery_find_server_libraries(QUIET)
  if(NOT rookery_missing)
    include(${CMAKE_CURRENT_LIST_DIR}/rookery-testing.cmake)
  endif()
endif()

foreach(rookery_component IN LISTS rookery_FIND_COMPONENTS)
  if(TARGET rookery::${rookery_component})
    set(rookery_${rookery_component}_FOUND TRUE)
  elseif(rookery_FIND_REQUIRED_${rookery_component})
    set(rookery_FOUND FALSE)
    set(rookery_NOT_FOUND_MESSAGE "The component ${rookery_component} needs ${rookery_missing}")
  endif()
endforeach()

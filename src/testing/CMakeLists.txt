rookery_library(proxy
  SOURCES proxy.cpp
  PUBLIC rookery::client
  PRIVATE rookery::wire)

if(ROOKERY_SERVER)
  rookery_library(testing
    SOURCES ensemble.cpp server.cpp
    PUBLIC rookery::proxy
    PRIVATE rookery::config rookery::server)
endif()

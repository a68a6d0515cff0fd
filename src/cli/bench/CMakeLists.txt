rookery_library(bench
  SOURCES bench.cpp connection.cpp load.cpp plan.cpp pool.cpp report.cpp requests.cpp stream_load.cpp subtree.cpp
    watch_load.cpp
  PUBLIC rookery::base
  PRIVATE rookery::client rookery::security rookery::wire)

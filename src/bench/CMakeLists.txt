rookery_library(bench
  SOURCES bench.cpp connection.cpp load.cpp plan.cpp pool.cpp report.cpp stream_load.cpp subtree.cpp
  PUBLIC rookery::base
  PRIVATE rookery::security rookery::wire)

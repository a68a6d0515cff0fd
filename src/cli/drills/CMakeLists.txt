rookery_library(drills
  SOURCES cache_drills.cpp client_group.cpp console.cpp context.cpp drills.cpp failover_drill.cpp implementations.cpp
          lock_drills.cpp report.cpp script.cpp session_drills.cpp watch_drills.cpp
  PUBLIC rookery::base rookery::recipes rookery::testing
  PRIVATE Boost::json rookery::config)

rookery_library(drills
  SOURCES cache_drills.cpp console.cpp crowd.cpp drills.cpp failover_drill.cpp lock_drills.cpp report.cpp script.cpp
          session_drills.cpp stage.cpp subjects.cpp watch_drills.cpp
  PUBLIC rookery::base rookery::recipes rookery::testing
  PRIVATE Boost::json rookery::config)

rookery_library(recipes
  SOURCES src/barrier.cpp src/claim.cpp src/counter.cpp src/hold.cpp src/job.cpp src/leader_election.cpp
          src/lock.cpp src/mutex.cpp src/nodes.cpp src/queue.cpp
  PUBLIC rookery::client)
target_include_directories(rookery_recipes PUBLIC include)

rookery_library(admin
  SOURCES words.cpp
  PUBLIC rookery::core)

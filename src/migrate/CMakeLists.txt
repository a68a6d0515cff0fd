rookery_library(migrate
  SOURCES backup_file.cpp baseline.cpp baseline.proto compression.cpp data_folder.cpp digest.cpp files.cpp image.cpp
          log.cpp records.cpp snapshot.cpp
  PUBLIC rookery::state
  PRIVATE Snappy::snappy ZLIB::ZLIB)

rookery_library(offline
  SOURCES backup_file.cpp baseline.cpp baseline.proto compression.cpp data_folder.cpp digest.cpp files.cpp log.cpp
          records.cpp recovery.cpp snapshot.cpp stored_node.cpp transaction.cpp zookeeper_state.cpp
  PUBLIC rookery::state
  PRIVATE rookery::replica rookery::store Snappy::snappy ZLIB::ZLIB)

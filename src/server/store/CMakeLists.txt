rookery_library(store
  SOURCES database.cpp files.cpp folders.cpp log_db.cpp state_db.cpp store.cpp store.proto table_file.cpp
          wal_audit.cpp wal_file.cpp
  PUBLIC rookery::base
  PRIVATE Boost::headers RocksDB::rocksdb-shared)

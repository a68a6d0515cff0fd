add_library(rookery_test_disk STATIC disk_image.cpp faulty_disk.cpp)
target_include_directories(rookery_test_disk PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(rookery_test_disk PRIVATE rookery::base RocksDB::rocksdb-shared)

add_library(rookery_test_host STATIC memory_disk.cpp memory_host.cpp requests.cpp wire_client.cpp)
target_include_directories(rookery_test_host PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(rookery_test_host PUBLIC rookery::member)

add_library(rookery_test_zookeeper STATIC zookeeper_model.cpp)
target_include_directories(rookery_test_zookeeper PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(rookery_test_zookeeper PUBLIC rookery::offline)
target_compile_options(rookery_test_zookeeper PRIVATE -O0)

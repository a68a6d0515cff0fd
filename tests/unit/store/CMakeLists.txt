rookery_test(store
  SOURCES damage_test.cpp model_test.cpp opening_test.cpp snapshot_test.cpp store_test.cpp
  LINKS rookery::store rookery_test_disk)

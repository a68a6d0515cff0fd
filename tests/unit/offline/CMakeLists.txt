rookery_test(offline SOURCES migrate_test.cpp LINKS rookery_test_zookeeper)

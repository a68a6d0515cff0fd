rookery_test(migrate SOURCES migrate_test.cpp LINKS rookery_test_zookeeper)

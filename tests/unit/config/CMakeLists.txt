rookery_test(config SOURCES load_test.cpp properties_test.cpp LINKS rookery::config)

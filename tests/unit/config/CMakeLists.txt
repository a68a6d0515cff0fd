rookery_test(config SOURCES jaas_test.cpp load_test.cpp properties_test.cpp LINKS rookery::config)

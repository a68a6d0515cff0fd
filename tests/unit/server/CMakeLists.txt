rookery_test(power_cut SOURCES power_cut_test.cpp LINKS rookery::server rookery::wire rookery_test_disk)
rookery_test(links SOURCES frames_test.cpp links_test.cpp peers.cpp security_test.cpp LINKS rookery::server Boost::headers)
rookery_test(threads SOURCES mailbox_test.cpp transports_test.cpp LINKS rookery::server)
rookery_test(words SOURCES words_test.cpp LINKS rookery::admin rookery_test_host)

# `tools/test tsan` runs the Python tests on this program. It is far quicker to build than the whole `rookery`.
add_executable(serve_only serve_only.cpp)
target_link_libraries(serve_only PRIVATE rookery::server)

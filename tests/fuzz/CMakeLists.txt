add_library(rookery_fuzz_targets STATIC decoder.cpp member.cpp script.cpp)
target_link_libraries(rookery_fuzz_targets PUBLIC rookery_test_host)
add_library(rookery_fuzz_files STATIC zookeeper_files.cpp)
target_link_libraries(rookery_fuzz_files PUBLIC rookery_test_zookeeper)
add_library(rookery_fuzz_texts STATIC texts.cpp)
target_include_directories(rookery_fuzz_texts PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(rookery_fuzz_texts PUBLIC rookery::config)
add_library(rookery_fuzz_http STATIC http.cpp)
target_link_libraries(rookery_fuzz_http PUBLIC rookery_test_host rookery::http)
add_library(rookery_fuzz_peers STATIC peer_link.cpp peer_messages.cpp)
target_link_libraries(rookery_fuzz_peers PUBLIC rookery_test_host rookery::server Boost::headers)
rookery_test(fuzz
  SOURCES fuzz_test.cpp
  LINKS rookery_fuzz_files rookery_fuzz_http rookery_fuzz_peers rookery_fuzz_targets rookery_fuzz_texts)

# `start` makes sound input for the target. Only the fuzz preset builds these; elsewhere they are declared so that
# tools/lint can check them.
function(rookery_fuzzer name start library)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL entry.cpp)
  target_compile_definitions(fuzz_${name} PRIVATE ROOKERY_FUZZ_TARGET=${name} ROOKERY_FUZZ_START=${start})
  target_link_libraries(fuzz_${name} PRIVATE ${library})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endfunction()

rookery_fuzzer(decoder random_script rookery_fuzz_targets)
rookery_fuzzer(member random_script rookery_fuzz_targets)
rookery_fuzzer(peer_link random_link_bytes rookery_fuzz_peers)
rookery_fuzzer(peer_messages random_peer_script rookery_fuzz_peers)
rookery_fuzzer(snapshot random_snapshot rookery_fuzz_files)
rookery_fuzzer(txnlog random_txnlog rookery_fuzz_files)
rookery_fuzzer(http random_http_script rookery_fuzz_http)
rookery_fuzzer(jaas random_settings rookery_fuzz_texts)
rookery_fuzzer(zoo_cfg random_settings rookery_fuzz_texts)

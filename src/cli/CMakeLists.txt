add_executable(rookery main.cpp bench.cpp connect.cpp drill.cpp local_ensemble.cpp members.cpp proxy.cpp recover.cpp
  serve.cpp backup.cpp check.cpp diff.cpp export.cpp import.cpp local_store.cpp progress.cpp restore.cpp security.cpp)
target_sources(rookery PRIVATE completion.cpp exit.cpp listing.cpp manual.cpp output.cpp parser.cpp program.cpp)
target_sources(rookery PRIVATE inspect.cpp)
target_sources(rookery PRIVATE acl.cpp changes.cpp json_line.cpp line_editor.cpp lock.cpp nodes.cpp quota.cpp read.cpp
  remove.cpp shell.cpp shell_commands.cpp warden.cpp words.cpp write.cpp)
target_link_libraries(rookery PRIVATE rookery::recipes absl::strings PkgConfig::EDIT)
target_link_libraries(rookery PRIVATE rookery::bench rookery::client rookery::config rookery::drills rookery::server
  rookery::json rookery::migrate rookery::state rookery::store CLI11::CLI11)
# The parser runs once, and is slow to compile when fully optimised. It must be optimised a little, because the linker
# gives the whole program this file's copies of std::string's functions.
set_source_files_properties(parser.cpp PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O1>)

target_sources(rookery PRIVATE service_manager.cpp)
target_link_libraries(rookery PRIVATE PkgConfig::SYSTEMD)

# The sanitizers bring their own allocator.
if(NOT ROOKERY_SANITIZE)
  target_sources(rookery PRIVATE allocator.cpp)
  target_link_libraries(rookery PRIVATE ${JEMALLOC_LIBRARY})
endif()

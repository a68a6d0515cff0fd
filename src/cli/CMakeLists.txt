add_executable(rookery
  acl.cpp backup.cpp bench.cpp changes.cpp check.cpp completion.cpp connect.cpp diff.cpp drill.cpp exit.cpp export.cpp
  import.cpp inspect.cpp json_line.cpp line_editor.cpp listing.cpp local_ensemble.cpp local_store.cpp lock.cpp main.cpp
  manual.cpp members.cpp new_store.cpp nodes.cpp output.cpp parser.cpp program.cpp progress.cpp proxy.cpp quota.cpp
  read.cpp recover.cpp remove.cpp restore.cpp security.cpp serve.cpp service_manager.cpp shell.cpp shell_commands.cpp
  start_checks.cpp warden.cpp words.cpp write.cpp)
target_link_libraries(rookery PRIVATE
  rookery::bench rookery::client rookery::config rookery::drills rookery::json rookery::migrate rookery::recipes
  rookery::server rookery::state rookery::store absl::strings CLI11::CLI11 PkgConfig::EDIT PkgConfig::SYSTEMD)

# The parser runs once, and is slow to compile when fully optimised. It must be optimised a little, because the linker
# gives the whole program this file's copies of std::string's functions.
set_source_files_properties(parser.cpp PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O1>)

# The sanitizers bring their own allocator.
if(NOT ROOKERY_SANITIZE)
  target_sources(rookery PRIVATE allocator.cpp)
  target_link_libraries(rookery PRIVATE ${JEMALLOC_LIBRARY})
endif()

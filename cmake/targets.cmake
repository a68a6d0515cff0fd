# Makes the generated sources without compiling anything, for tools/lint.
add_custom_target(rookery_generated)

# True of the targets made in this project's folders. Only they see the private headers.
define_property(TARGET PROPERTY ROOKERY_INTERNAL INITIALIZE_FROM_VARIABLE ROOKERY_INTERNAL)
set(ROOKERY_INTERNAL ON)

# rookery_library(NAME SOURCES file... [PUBLIC target...] [PRIVATE target...])
#
# Makes the static library rookery::NAME. A .proto among the sources is compiled. Include it by its path under src/,
# with ".pb.h" in place of ".proto".
function(rookery_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PUBLIC;PRIVATE")
  set(target rookery_${name})
  add_library(${target} STATIC ${arg_SOURCES})
  add_library(rookery::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  set(internal $<BOOL:$<TARGET_PROPERTY:ROOKERY_INTERNAL>>)
  target_include_directories(${target} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<BUILD_INTERFACE:$<${internal}:${PROJECT_SOURCE_DIR}/src>>)
  if(NOT PROJECT_IS_TOP_LEVEL)
    set_target_properties(${target} PROPERTIES SYSTEM ON) # The other project's warnings skip our headers.
  endif()
  target_link_libraries(${target} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})

  list(FILTER arg_SOURCES INCLUDE REGEX "\\.proto$")
  set(generated ${PROJECT_BINARY_DIR}/generated)
  foreach(proto IN LISTS arg_SOURCES)
    cmake_path(GET proto STEM stem)
    file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_SOURCE_DIR}/${proto})
    cmake_path(REMOVE_EXTENSION path)
    set(outputs ${generated}/${path}.pb.cc ${generated}/${path}.pb.h)
    file(MAKE_DIRECTORY ${generated})
    add_custom_command(
      OUTPUT ${outputs}
      COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR}/src --cpp_out=${generated} ${CMAKE_CURRENT_SOURCE_DIR}/${proto}
      DEPENDS ${proto})
    add_custom_target(${target}_${stem}_proto DEPENDS ${outputs})
    add_dependencies(${target} ${target}_${stem}_proto)
    add_dependencies(rookery_generated ${target}_${stem}_proto)
    set_source_files_properties(${outputs} PROPERTIES COMPILE_OPTIONS -w)
    target_sources(${target} PRIVATE ${outputs})
    target_include_directories(${target} SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>)
    target_link_libraries(${target} PUBLIC protobuf::libprotobuf-lite)
  endforeach()
endfunction()

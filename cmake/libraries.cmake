# Finds what Rookery's libraries link to, both for their build and, once installed, for find_package(rookery).
# `mode` is REQUIRED or QUIET. Each macro sets `rookery_missing` to the targets that it could not find.

macro(rookery_find_client_libraries mode)
  find_package(Threads ${mode})
  find_package(Boost 1.81 CONFIG ${mode})
  find_package(Protobuf ${mode})
  find_package(fmt CONFIG ${mode})
  find_package(spdlog CONFIG ${mode})
  find_package(OpenSSL ${mode})
  find_package(PkgConfig ${mode})
  pkg_check_modules(ROOKERY_SASL ${mode} IMPORTED_TARGET libsasl2 krb5-gssapi krb5)
  rookery_note_missing(Threads::Threads Boost::headers protobuf::libprotobuf-lite fmt::fmt spdlog::spdlog OpenSSL::SSL
    PkgConfig::ROOKERY_SASL)
endmacro()

macro(rookery_find_server_libraries mode)
  find_package(Boost 1.81 CONFIG ${mode} COMPONENTS json url)
  find_package(absl CONFIG ${mode})
  find_package(RocksDB CONFIG ${mode})
  find_package(prometheus-cpp CONFIG ${mode})
  # Debian 12's own libraft is 0.15, which can commit without a majority.
  pkg_check_modules(ROOKERY_RAFT ${mode} raft>=0.22)
  # The shared library would bring in libuv and LZ4, which the parts in use do not need.
  find_library(RAFT_LIBRARY libraft.a HINTS ${ROOKERY_RAFT_LIBDIR})
  if(ROOKERY_RAFT_FOUND AND RAFT_LIBRARY AND NOT TARGET raft::static)
    add_library(raft::static STATIC IMPORTED)
    set_target_properties(raft::static PROPERTIES IMPORTED_LOCATION ${RAFT_LIBRARY})
  endif()
  rookery_note_missing(Boost::json Boost::url absl::hash RocksDB::rocksdb-shared prometheus-cpp::core raft::static)
endmacro()

function(rookery_note_missing)
  set(missing "")
  foreach(target IN LISTS ARGN)
    if(NOT TARGET ${target})
      list(APPEND missing ${target})
    endif()
  endforeach()
  list(JOIN missing ", " missing)
  set(rookery_missing "${missing}" PARENT_SCOPE)
endfunction()

#pragma once

// raft.h is not valid C++: it has no extern "C", and its assertions define types inside sizeof.

#include <cstddef>
#include <cstdint>
#include <cstdio>

#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wkeyword-macro"
#endif
#define static_assert(...) static_assert(true)
extern "C" {
#include <raft.h>
}
#undef static_assert
#ifdef __clang__
#pragma clang diagnostic pop
#endif

static_assert(RAFT_VERSION_NUMBER == 2201,
              "The driver is written for the faults and ownership rules of libraft 0.22.1.");

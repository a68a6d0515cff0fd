#pragma once

// Each call of a recipe is written once, as a Start, and offered in the client's three ways:
//
//   NAME(..., timeout)                              blocks;
//   submit_NAME(..., callback, executor, timeout)   calls back once, and returns a Ticket that cancels;
//   async_NAME(..., timeout, token)                 is an Asio operation, if you include rookery/async.hpp.
//
// Any thread may make these calls, and the recipe object need not outlive them. A call continues through lost
// connections and into new sessions until its timeout, and then fails with `operation_timeout`. With a timeout of zero,
// a call waits for the server's replies, within the client's request timeout, but never for another client.

#include <functional>

#include "rookery/callback.hpp"

namespace rookery {

/// Defined in rookery/async.hpp, so that only the programs that use Asio compile it.
template <class T, class Start, class Token>
auto async_adapt(Start start, Token&& token);

namespace recipes {

/// A function that starts an asynchronous call. It owns everything that the call needs.
template <class T>
using Start = std::function<Ticket(Callback<T>, Executor)>;

}  // namespace recipes
}  // namespace rookery

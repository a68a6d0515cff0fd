#pragma once

// Each call of a recipe is written once, as a Start, and offered in the client's three ways:
//
//   NAME(..., timeout)                              blocks;
//   submit_NAME(..., callback, executor, timeout)   calls back once, and returns a Ticket that cancels;
//   async_NAME(..., timeout, token)                 is an Asio operation, if you include rookery/async.hpp.
//
// All are safe from any thread, and none needs its recipe to stay alive. They carry on through lost connections and
// into new sessions until the timeout, and then give `operation_timeout`. With a timeout of zero they ask the server,
// within the client's request timeout, but wait for nobody else.

#include <functional>

#include "rookery/callback.hpp"

namespace rookery {

/// Defined in rookery/async.hpp, so that only the programs that use Asio compile it.
template <class T, class Start, class Token>
auto async_adapt(Start start, Token&& token);

namespace recipes {

/// Work that has not begun. It owns all that it needs.
template <class T>
using Start = std::function<Ticket(Callback<T>, Executor)>;

}  // namespace recipes
}  // namespace rookery

#pragma once

// Each takes any bytes, and stops the process if they lead to a wrong result.

#include <random>
#include <string>
#include <string_view>

namespace rookery::fuzz {

/// Decodes the bytes as every record, and checks that what was read can be written and read again.
void decoder(std::string_view input);

/// Plays the bytes as a script for two clients of a member in memory, while a third must stay served.
void member(std::string_view input);

/// A script for `member`, mostly of sound requests. These also give a fuzzer its start.
std::string random_script(std::mt19937_64& random);

/// Plays the bytes as a script for two HTTP connections to a member in memory, which must then serve a third.
void http(std::string_view input);
/// A script for `http`, of sound requests.
std::string random_http_script(std::mt19937_64& random);

/// Sends the bytes to a member's peer port, over a socket on loopback: the preamble, the greeting and the frames.
void peer_link(std::string_view input);
std::string random_link_bytes(std::mt19937_64& random);

/// Plays the bytes as a script of messages from two other members to a member in memory.
void peer_messages(std::string_view input);
std::string random_peer_script(std::mt19937_64& random);

/// Import the bytes as ZooKeeper's snapshot or log. What is accepted must load into a server, and export again.
void snapshot(std::string_view input);
void txnlog(std::string_view input);

/// Sound input for those two.
std::string random_snapshot(std::mt19937_64& random);
std::string random_txnlog(std::mt19937_64& random);

/// The readers of settings: a text must read the same once it is saved on Windows.
void jaas(std::string_view input);
/// Acts on every key too, but opens no file that one names.
void zoo_cfg(std::string_view input);

/// A sound file for one of those two.
std::string random_settings(std::mt19937_64& random);

}  // namespace rookery::fuzz

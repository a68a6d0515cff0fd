#pragma once

#include <string>
#include <string_view>

#include "rookery/types.hpp"

namespace rookery {

/// By ZooKeeper's rules: absolute, no empty, "." or ".." component, and none of the characters that it forbids.
bool is_valid_path(std::string_view path);

/// The text before the last slash, which `path` must have, or "/" if there is none before it.
inline std::string_view parent_of(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  return path.substr(0, slash == 0 ? 1 : slash);
}

/// The text after the last slash.
inline std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string child_path(std::string_view parent, std::string_view name);

/// Whether `path` is a descendant of `root`.
inline bool is_below(std::string_view path, std::string_view root) {
  return path.size() > root.size() && (root.size() == 1 || path[root.size()] == '/') && path.starts_with(root);
}

inline bool is_in_scope(std::string_view path, std::string_view root, Scope scope) {
  switch (scope) {
    case Scope::node:
      return path == root;
    case Scope::children:
      return is_below(path, root) && path.find('/', root.size() + 1) == std::string_view::npos;
    case Scope::subtree:
      return is_below(path, root) || path == root;
  }
  return false;
}

/// The order of a walk that takes each node before its children, and those by name.
bool walks_before(std::string_view left, std::string_view right);

}  // namespace rookery

#pragma once

#include <string>
#include <string_view>

#include "rookery/types.hpp"

namespace rookery {

/// Checks a path by ZooKeeper's rules. It must be absolute, have no empty, "." or ".." component, and contain none of
/// the characters that ZooKeeper forbids.
bool is_valid_path(std::string_view path);

/// Returns the parent's path, as a view into `path`, which must contain a slash. The parent of "/a" and of "/" is "/".
inline std::string_view parent_of(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  return path.substr(0, slash == 0 ? 1 : slash);
}

/// Returns the text after the last slash, as a view into `path`.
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

/// Compares two paths in depth-first order: a node comes before its children, and siblings are sorted by name.
bool walks_before(std::string_view left, std::string_view right);

}  // namespace rookery

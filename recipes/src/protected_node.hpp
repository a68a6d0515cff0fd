#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "job.hpp"

namespace rookery::recipes {

/// One ephemeral node of ours, from before it is asked for until it is known to be gone. Its name starts with a
/// random id, as in Curator, by which it can be found after a lost reply. Destroying the claim removes the node in
/// the background, through any number of lost connections, for as long as the session lasts.
class ProtectedNode {
 public:
  ProtectedNode(const Job& job, std::string directory, std::string_view kind);
  ProtectedNode(ProtectedNode&& other) noexcept;
  ~ProtectedNode();

  /// Tied to the node's session.
  const Client& client() const { return client_; }
  /// Empty until the node is known to exist.
  const std::string& name() const { return node_.name; }
  std::string path() const;
  /// What the server put behind the name that was asked for.
  std::string_view suffix() const { return std::string_view(node_.name).substr(node_.prefix.size()); }

  /// Makes the node, sequential, and gives its czxid.
  Co<Zxid> create(Job& job, const std::string& data, const std::optional<Acl>& acl);

  /// Sends `change` and makes the node in one transaction, so that the node tells whether the change took effect.
  /// `connection_loss` says that it did not, and `outcome_unknown` that there was no finding out.
  Co<Done> set_with_receipt(Job& job, const op::Set& change, const std::optional<Acl>& acl);

  /// `no_node` says that someone else has deleted it.
  Co<Done> remove(Job& job) { return node_.remove(job); }

 private:
  struct OwnNode {
    Co<Done> find(Job& job);
    Co<Done> remove(Job& job);

    std::string directory;
    std::string prefix;
    std::string name;
    bool may_exist = false;
  };

  Client client_;
  OwnNode node_;
};

}  // namespace rookery::recipes

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "job.hpp"

namespace rookery::recipes {

/// An ephemeral node that this client owns, from before its creation until it is known to be deleted. Its name starts
/// with a random UUID, as in Curator's protected mode, so it can be found if the reply to the create is lost.
///
/// The destructor deletes the node in the background. It retries through lost connections for as long as the session
/// lasts.
class ProtectedNode {
 public:
  ProtectedNode(const Job& job, std::string directory, std::string_view kind);
  ProtectedNode(ProtectedNode&& other) noexcept;
  ~ProtectedNode();

  /// Returns a client whose requests run only in the session that owns the node.
  const Client& client() const { return client_; }
  /// Empty until the node is known to exist.
  const std::string& name() const { return node_.name; }
  std::string path() const;
  /// The sequence number that the server appended to the name.
  std::string_view suffix() const { return std::string_view(node_.name).substr(node_.prefix.size()); }

  /// Creates the node as an ephemeral sequential node, and returns its czxid.
  Co<Zxid> create(Job& job, const std::string& data, const std::optional<Acl>& acl);

  /// Sends `change` and creates the node in one multi. If the reply is lost, the node's existence shows whether the
  /// change took effect. Returns `connection_loss` if it did not, and `outcome_unknown` if the check failed too.
  Co<Done> set_with_receipt(Job& job, const op::Set& change, const std::optional<Acl>& acl);

  /// Deletes the node. Returns `no_node` if someone else has deleted it.
  Co<Done> remove(Job& job) { return node_.remove(job); }

 private:
  /// The state that the destructor hands to its background job.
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

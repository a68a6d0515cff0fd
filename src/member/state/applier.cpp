#include "member/state/applier.hpp"

#include "rookery/path.hpp"

namespace rookery::state {

Stat Applier::apply(const mutation::Create& create) {
  // The quota is looked up first, so that a node which completes a quota is never charged to that quota.
  const Quota quota(tree_, create.path);
  Node::Owner made = Node::make(base_name(create.path), create.kind, create.owner_or_ttl);
  tree_.assign(made->data, create.data);
  made->acl = create.acl;
  Node& node = tree_.add(*create.parent, std::move(made), create.path, stamp_);

  // The Stat and the Change show the data that was sent, even if the recount below replaces that data.
  const Stat stat = node.stat();
  changes_.list.push_back({ChangeType::added, create.path, stat, create.data, node.acl, create.parent->acl});
  if (is_usage_node(node, create.path)) apply(mutation::RecountQuota{&node, create.path});
  charge(quota, create.path, growth_of_create(create.data));
  return stat;
}

void Applier::apply(const mutation::Remove& remove) {
  Node& node = *remove.node;
  ROOKERY_CHECK(node.parent != nullptr);
  const std::string_view path = remove.path.empty() ? keep(node.path()) : remove.path;
  const Growth growth = growth_of_remove(node);
  changes_.list.push_back({ChangeType::removed, path, {.czxid = node.czxid}, std::nullopt, node.acl, node.parent->acl});
  tree_.remove(node, path, stamp_.zxid);
  // The quota is looked up last, because the removed node may have been one of the quota's own two nodes.
  charge(Quota(tree_, path), path, growth);
}

Stat Applier::apply(const mutation::SetData& set) {
  Node& node = *set.node;
  const Growth growth = growth_of_set_data(node, set.data);
  tree_.set_data(node, set.path.size(), set.data, set.new_version, stamp_);
  const Stat stat = node.stat();
  changes_.list.push_back({ChangeType::data_changed, set.path, stat, set.data, node.acl});
  charge(Quota(tree_, set.path), set.path, growth);
  return stat;
}

Stat Applier::apply(const mutation::SetAcl& set) {
  Node& node = *set.node;
  const SharedAcl* old_acl = node.acl;
  tree_.set_acl(node, *set.acl, set.new_aversion, stamp_.zxid);
  const Stat stat = node.stat();
  changes_.list.push_back({ChangeType::acl_changed, set.path, stat, node.data.bytes(), node.acl, nullptr, old_acl});
  return stat;
}

void Applier::apply(const mutation::SetConfig& set) {
  Node* config = tree_.find(config_path);
  ROOKERY_CHECK(config != nullptr);
  tree_.set_data(*config, config_path.size(), set.data, any_version, stamp_);
  changes_.list.push_back({ChangeType::data_changed, config_path, config->stat(), config->data.bytes(), config->acl});
}

void Applier::apply(const mutation::SetChildCounters& set) { tree_.set_child_counters(*set.node, set.counters); }

void Applier::apply(const mutation::RecountQuota& recount) {
  ROOKERY_CHECK(is_usage_node(*recount.usage, recount.path));
  tree_.rewrite_data(*recount.usage, recount.path.size(), usage_text(count_usage(tree_, recount.path)));
}

void Applier::begin() {
  ROOKERY_CHECK(changes_.list.empty());
  tree_.begin();
}

bool Applier::rollback(Slice& slice) {
  changes_.list.clear();
  return tree_.rollback(slice);
}

/// The usage node lies at most a few levels deeper than the node at `path`, so that path stands in for its own.
void Applier::charge(const Quota& quota, std::string_view path, Growth growth) {
  if (Node* usage = quota.usage_node()) tree_.rewrite_data(*usage, path.size(), usage_text(quota.usage_after(growth)));
}

}  // namespace rookery::state

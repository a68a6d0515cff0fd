#include <atomic>

#include "cache_fixture.hpp"
#include "rookery/recipes/service_registry.hpp"

namespace rookery::test {
namespace {

using List = ServiceRegistry::List;

std::string addresses_of(const std::vector<Instance>& instances) {
  std::string text;
  for (const Instance& instance : instances) text += instance.address;
  return text;
}

class Registries : public CacheTest {
 protected:
  ServiceRegistry registry(const Client& client, RegistryOptions how = {}) const {
    how.cache = options;
    return {client, "/services/web", how};
  }

  std::vector<std::string> nodes() const { return other.get_children("/services/web").payload.names; }
};
FOR_EACH_SOURCE(Registries);

TEST_P(Registries, ARestartedInstanceReplacesTheOldOneAtItsAddress) {
  const ServiceRegistry service = registry(other);
  const Registration old = service.add("host#a:80", "v1").value();
  EXPECT_THAT(service.wait(patience).value()->healthy, ElementsAre(Instance{"host#a:80", old.id(), "v1"}));
  const Registration restarted = service.add("host#a:80", "v2").value();
  EXPECT_NE(restarted.id(), old.id());
  wait_until([&] { return service.instances()->all.at(0).id == restarted.id(); });
  EXPECT_EQ(service.instances()->all.size(), 1U);

  old.withdraw();
  wait_until([&] { return nodes().size() == 1; });
  EXPECT_THAT(nodes().at(0), HasSubstr(restarted.id()));
  restarted.withdraw();
  wait_until([&] { return service.instances()->all.empty(); });
  for (const char* address : {"", "a/b", "a\nb"}) EXPECT_EQ(service.add(address).error, Error::bad_arguments);
}

TEST_P(Registries, RegisterAgainAfterAnExpiryOrADeletion) {
  const Client client = proxied(lasting);
  const Registration registration = registry(client).add("a").value();
  while_expired(client, [&] {
    EXPECT_FALSE(registration.is_registered());
    EXPECT_THAT(nodes(), IsEmpty());
  });
  wait_until([&] { return registration.is_registered(); });
  EXPECT_EQ(registry(other).wait(patience).value()->all.at(0).id, registration.id());
  other.remove("/services/web/" + nodes().at(0)).check();
  wait_until([&] { return nodes().size() == 1; });
}

TEST_P(Registries, TheListOutlastsADisconnectInWhichAllInstancesExpire) {
  Registration registration = registry(other).add("a").value();
  const Client client = proxied(lasting);
  const ServiceRegistry patient = registry(client);
  const ServiceRegistry hasty = registry(client, {.empty_grace = Millis(10)});
  hasty.wait(patience).check();
  const Subscription subscription = patient.listen([&](const List& list) { journal.add(addresses_of(list->all)); });
  journal.wait_for(1);
  while_expired(client, [&] {
    registration = {};
    wait_until([&] { return nodes().empty(); });
    EXPECT_EQ(hasty.instances()->healthy.size(), 1U);
  });
  wait_until([&] { return hasty.instances()->all.empty() && patient.status().state == CacheState::synchronised; });
  registration = patient.add("b").value();
  EXPECT_THAT(journal.wait_for(2), ElementsAre("a", "b"));
}

TEST_P(Registries, ProbesNarrowTheCandidatesToAHealthySubset) {
  std::atomic<char> sick = 'a';
  const auto probe = [&](const Instance& instance) {
    if (instance.address == "x") throw std::runtime_error("no answer");
    return instance.address[0] != sick;
  };
  const ServiceRegistry whole = registry(other, {.probe = probe, .probe_interval = Millis(10)});
  const ServiceRegistry one = registry(other, {.probe = probe, .probe_interval = Millis(10), .subset_size = 1});
  std::vector<Registration> registrations;
  for (const char* address : {"a", "b", "c", "x"}) registrations.push_back(whole.add(address).value());
  wait_until([&] { return addresses_of(whole.instances()->healthy) == "bc" && whole.instances()->all.size() == 4; });

  const List chosen = one.wait(patience).value();
  ASSERT_EQ(chosen->healthy.size(), 1U);
  sick = chosen->healthy[0].address[0];
  wait_until([&] { return addresses_of(whole.instances()->healthy) == (sick == 'b' ? "ac" : "ab"); });
  wait_until([&] { return one.wait(patience).value()->healthy.at(0).address[0] != sick; });
}

TEST_P(Registries, AFailedAddAndAWithdrawalInACutLeaveNoNode) {
  const Client client = proxied(lasting);
  const ServiceRegistry service = registry(client);
  const Registration first = service.add("a").value();
  proxy.black_hole(Direction::to_client);
  const Ticket ticket = service.submit_add("b", "", journal.note<Registration>("add"));
  wait_until([&] { return nodes().size() == 2; });
  ticket.cancel();
  EXPECT_THAT(journal.wait_for(1), ElementsAre("add Cancelled"));
  while_cut_off(client, [&] {
    EXPECT_EQ(service.add("c", "", Millis(10)).error, Error::operation_timeout);
    first.withdraw();
  });
  wait_until([&] { return nodes().empty(); });
  EXPECT_EQ(client.status().generation, 1U);
}

}  // namespace
}  // namespace rookery::test

#pragma once

// What each kind of message between members needs on its way. replica.proto describes the messages.

#include <string>

#include "member/replica/peer_network.hpp"

namespace rookery::replica {

namespace pb {
class Envelope;
}

/// Messages that can be large go in the bulk lane, and so do those that must stay in order with them.
Lane lane_of(const pb::Envelope& envelope);

/// The field that an attachment stands for, or null if this message has none.
std::string* attached_field(pb::Envelope& envelope);

/// Whether some member could have sent this message, whatever the state of the ensemble. libraft and the arithmetic on
/// times rely on that. The commands in a batch are not checked: a member trusts the others with those.
bool is_well_formed(const pb::Envelope& envelope);

}  // namespace rookery::replica

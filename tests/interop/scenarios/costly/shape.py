"""What a seed chooses for one step: the sizes of its nodes, paths, ACLs and logins, and who watches the nodes."""

import dataclasses

import wire

REQUEST_BYTES = 1_000_000  # The path, ACL and data of one create share this much of jute.maxbuffer.
# These keep a step to a second or two.
TREE_BYTES = 16_000_000
EVENT_BYTES = 100_000_000
WATCHES = 400_000

# The most of each size. A step names the sizes that it needs large, and any other is large one time in four.
MOST = {"nodes": 200_000, "depth": 4000, "name_bytes": 900_000, "data_bytes": REQUEST_BYTES, "acl_bytes": 950_000,
        "logins": 300, "watchers": 1000}
LEAST = {"nodes": 10, "depth": 1, "name_bytes": 8, "data_bytes": 0, "acl_bytes": 0, "logins": 1, "watchers": 0}

ACL_IDS = {"ip": lambda n: f"10.{n >> 16}.{n >> 8 & 255}.{n & 255}", "ipv6": lambda n: f"fd00::{n:x}/120",
           "digest": lambda n: f"other{n}:{'A' * 27}=", "x509": lambda n: f"CN=other{n}", "sasl": lambda n: f"other{n}"}
WATCH_KINDS = ["data", "exist", "child", "persistent", "recursive", "stream"]


def pick_size(random, most, scale):
    """Half of all picks are the most that the scale allows. The others are up to a hundred times smaller."""
    return max(1, int(most * scale / random.choice([1, 100 ** random.random()])))


def long_acl(scheme, size, own_login):
    """An ACL of about `size` bytes, in which only the last entry lets the step's clients in."""
    entries, name = [], "ip" if scheme == "ipv6" else scheme
    while size > 0:
        entries.append(wire.Acl(wire.ALL, name, ACL_IDS[scheme](len(entries))))
        size -= 12 + len(name) + len(entries[-1].id)
    own = ("ip", "127.0.0.0/8") if name == "ip" else ("digest", wire.digest(own_login))
    return [*entries, wire.Acl(wire.ALL, *own)]


@dataclasses.dataclass
class Shape:
    """A directory, `depth` levels down, with `nodes` children. The directory always has the long ACL."""

    nodes: int
    depth: int
    name_bytes: int
    data_bytes: int
    acl_bytes: int
    logins: int
    watchers: int
    scheme: str
    node_acl: str  # "open", "auth" for the creator's identities, or "long" for the directory's ACL.
    watch_kind: str
    has_quota: bool

    @classmethod
    def pick(cls, random, scale, large):
        sizes = {name: max(LEAST[name], pick_size(random, most, scale)) if random.random() < 0.25 or name in large
                 else LEAST[name] for name, most in MOST.items()}
        shape = cls(**sizes, scheme=random.choice(list(ACL_IDS)), node_acl=random.choice(["open", "auth", "long"]),
                    watch_kind=random.choice(WATCH_KINDS), has_quota=random.random() < 0.25)
        shape.shrink_to_fit(scale, large)
        return shape

    def path_bytes(self):
        return 48 + 2 * self.depth + self.name_bytes

    def node_bytes(self):
        acl_bytes = {"open": 0, "auth": 50 * self.logins, "long": self.acl_bytes}[self.node_acl]
        return 100 + self.path_bytes() + self.data_bytes + acl_bytes

    def shrink_to_fit(self, scale, large):
        """Not all sizes can be large at once. The number of nodes gives way, unless the step needs it large."""
        if "nodes" in large:
            room = int(TREE_BYTES * scale) // self.nodes
            self.name_bytes = min(self.name_bytes, max(LEAST["name_bytes"], room))
            self.data_bytes = min(self.data_bytes, room)
            self.depth = min(self.depth, max(1, room // 2))
            if self.node_acl == "long" and self.acl_bytes > room:
                self.node_acl = "open"
        else:
            room = REQUEST_BYTES - 2 * self.depth - (self.acl_bytes if self.node_acl == "long" else 0)
            self.name_bytes = min(self.name_bytes, room)
            self.data_bytes = min(self.data_bytes, room - self.name_bytes)
            self.nodes = min(self.nodes, max(2, int(TREE_BYTES * scale) // self.node_bytes()))
        self.limit_watchers(scale)

    def limit_watchers(self, scale):
        due_bytes = self.nodes * (self.node_bytes() if self.watch_kind == "stream" else self.path_bytes())
        most = int(EVENT_BYTES * scale) // due_bytes
        if self.watch_kind not in ("recursive", "stream"):
            most = min(most // 4, int(WATCHES * scale) // self.nodes)  # Each watcher sends every path, and keeps it.
        self.watchers = min(self.watchers, max(1, most))

    def __str__(self):
        return " ".join(f"{name}={value}" for name, value in dataclasses.asdict(self).items())

// Types for the parts of the server's JSON that the page reads; see docs/http.md and docs/inspect.md. Only the type
// checker uses this file.

/** A zxid is a decimal string, because it can be too large for a JavaScript number. */
type Zxid = string;

interface Identity {
  scheme: string;
  id: string;
}
interface Data {
  data: string;
  encoding: "utf8" | "base64";
}
interface Attachment {
  member: number;
  address: string;
  port: number;
}

interface Stat {
  czxid: Zxid;
  mzxid: Zxid;
  pzxid: Zxid;
  ctime: number;
  mtime: number;
  version: number;
  cversion: number;
  aversion: number;
  ephemeral_owner: string | null;
  data_length: number;
  num_children: number;
}

/** A child that this login may not read has no `stat`. */
interface Entry {
  name: string;
  stat?: Stat;
}

interface Change extends Partial<Data> {
  zxid: Zxid;
  type: "added" | "data_changed" | "acl_changed" | "removed";
  stat: Stat;
}

interface Session {
  id: string;
  timeout_ms: number;
  ephemerals: number;
  connection: Attachment | null;
  connected_at: number | null;
  identities: Identity[];
  watches: number;
  streams: number;
}

interface Contender {
  path: string;
  mode: string;
  holds: boolean;
  session: string | null;
  connection: Attachment | null;
  czxid: Zxid;
  ctime: number;
  data: string;
}

interface Member {
  id: number;
  line: string;
  role: string;
  votes: boolean;
  reachable: boolean;
  zxid: Zxid;
  lag: number | null;
  bounds: { name: string; count: number; age_ms: number; degrades: boolean }[];
  trouble: string | null;
}

interface HotPath {
  path: string;
  notifications: number;
  changes: number;
  watchers: number;
  children: number;
  flags: { name: string; remedy: string }[];
}

/** The answer to `GET /v1/NAME`, by NAME. */
interface Answers {
  nodes: Data & { stat: Stat };
  acl: { acl: (Identity & { permissions: string })[]; stat: Stat; zxid: Zxid };
  children: { children: Entry[]; more: boolean; stat: Stat; zxid: Zxid };
  history: { changes: Change[]; position: Zxid; more: boolean };
  whoami: { identities: Identity[]; super: boolean };
  status: { health: "healthy" | "degraded" | "leaderless"; self: number; members: Member[] };
  sessions: { sessions: Session[]; more: boolean; total: number; silent: number[] };
  locks: { contenders: Contender[]; total: number; silent: number[] };
  top: { paths: HotPath[]; silent: number[] };
}

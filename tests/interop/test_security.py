"""TLS, SASL, required logins and the audit log, as the Java client, kazoo and the program's own commands meet them."""

import os
import re
import ssl
import subprocess

import pytest
from kazoo.client import KazooClient
from kazoo.exceptions import NoAuthError
from kazoo.security import make_acl

import wire
from authorities import Authority, Realm
from client import PATIENCE, Client, Connection, wait_until
from servers import ROOKERY, SUPER, free_port
from web_client import HTTP, Http

pytestmark = pytest.mark.rookery_only

JAAS = "java.security.auth.login.config"
BRIEF_BENCH = ["bench", "mixed", "-c", "2", "-n", "10", "-t", "0.05", "--warmup", "0"]
REFUSALS = (ssl.SSLError, ConnectionError)


def jaas_file(file, section, module, **options):
    lines = "".join(f'\n  {key}="{value}"' for key, value in options.items())
    file.write_text(f"{section} {{\n  {module} required{lines};\n}};\n")
    return file


def digest_jaas(file, section, **options):
    return jaas_file(file, section, "org.apache.zookeeper.server.auth.DigestLoginModule", **options)


def kerberos_jaas(file, section, keytab, principal):
    return jaas_file(file, section, "com.sun.security.auth.module.Krb5LoginModule", useKeyTab="true", storeKey="true",
                     keyTab=keytab, principal=f"{principal}@{Realm.NAME}")


def who_is_java(java, port, properties):
    flags = [f"-D{key}={value}" for key, value in properties.items()]
    return sorted(subprocess.check_output([java[0], *flags, *java[1:], "WhoAmI", f"127.0.0.1:{port}"], text=True,
                                          timeout=2 * PATIENCE).splitlines())


def rookery(port, *arguments, **environment):
    return subprocess.run([ROOKERY, *arguments, "-s", f"127.0.0.1:{port}"], env={**os.environ, **environment},
                          text=True, capture_output=True, timeout=2 * PATIENCE)


def assert_commands_work(port, *options, **environment):
    for command in (BRIEF_BENCH, ["drill", "resume", "--writes", "10"]):
        result = rookery(port, *command, *options, **environment)
        assert result.returncode == 0, result.stdout + result.stderr


def assert_commands_are_refused(why, port, *options, **environment):
    for command in (BRIEF_BENCH, ["members", "--timeout", "2"]):
        result = rookery(port, *command, *options, **environment)
        assert result.returncode == 1 and why in result.stderr, result.stderr


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


@pytest.fixture
def tls_server(new_server, authority):
    def start(keys=()):
        port = free_port()
        server = new_server({"secureClientPort": port, "secureClientPortAddress": "127.0.0.1",
                             "ssl.keyStore.location": authority.issue("server", "/CN=server"),
                             "ssl.trustStore.location": authority.root, **dict(keys)})
        server.secure_port = port
        return server.start()

    return start


def connect_by_tls(server, authority, store=None, newest=ssl.TLSVersion.TLSv1_3, **options):
    context = ssl.create_default_context(cafile=authority.root)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.maximum_version = newest
    if store:
        context.load_cert_chain(store)
    connection = Connection(server.secure_port, tls=context, **options)
    server.connections.append(connection)
    return Client(connection)


def test_java_by_tls_is_named_as_java_spells_its_subject(java, tls_server, authority):
    server = tls_server({"ssl.keyStore.location": authority.pkcs12(authority.issue("own", "/CN=own"), "changeit"),
                         "ssl.keyStore.password": "changeit"})
    store = authority.issue("ann", "/C=NO/O=Rooks, Inc./CN=ann/emailAddress=a@b.c")
    assert who_is_java(java, server.secure_port, {
        "zookeeper.client.secure": "true",
        "zookeeper.clientCnxnSocket": "org.apache.zookeeper.ClientCnxnSocketNetty",
        "zookeeper.ssl.keyStore.location": store, "zookeeper.ssl.trustStore.location": authority.root,
        "zookeeper.ssl.trustStore.type": "PEM",
    }) == ["ip 127.0.0.1", r"x509 1.2.840.113549.1.9.1=#16056140622e63,CN=ann,O=Rooks\, Inc.,C=NO"]


def test_a_certificate_is_a_login(tls_server, authority):
    server = tls_server({"X509AuthenticationProvider.superUser": "CN=boss"})
    ann, bob, boss = (connect_by_tls(server, authority, authority.issue(name, f"/CN={name}"), version)
                      for name, version in [("ann", ssl.TLSVersion.TLSv1_2), ("bob", ssl.TLSVersion.TLSv1_3),
                                            ("boss", ssl.TLSVersion.TLSv1_3)])
    ann.ok(wire.create("/a", acl=[wire.Acl(wire.ALL, "x509", "CN=ann")]))
    for client in (ann, boss):
        client.ok(wire.get_data("/a"))
    for client in (bob, server.connect()):
        assert client.call(wire.get_data("/a")).error == wire.Error.NoAuth


@pytest.mark.parametrize("client_auth", ["need", "want"])
def test_a_strange_certificate_is_refused_and_a_missing_one_if_needed(tls_server, authority, tmp_path_factory,
                                                                      client_auth):
    server = tls_server({"ssl.clientAuth": client_auth})
    with pytest.raises(REFUSALS):
        connect_by_tls(server, authority, Authority(tmp_path_factory.mktemp("other")).issue("ann", "/CN=ann"))
    with pytest.raises(REFUSALS):
        server.connections.append(Connection(server.secure_port))
        Client(server.connections[-1])
    if client_auth == "want":
        assert len(connect_by_tls(server, authority).ok(wire.who_am_i())) == 1
    else:
        with pytest.raises(REFUSALS):
            connect_by_tls(server, authority)


def test_large_replies_reach_a_slow_tls_reader_whole_before_the_close(tls_server, authority):
    client = connect_by_tls(tls_server({"ssl.clientAuth": "none"}), authority, receive_buffer=4096)
    data = os.urandom(900_000)
    client.ok(wire.create("/a", data))
    client.send(*[wire.get_data("/a")] * 12, wire.close_session())
    assert all(client.receive().value[0] == data for _ in range(12))
    assert client.receive().error == wire.Error.Ok


def test_a_renewed_certificate_is_taken_up_and_a_broken_one_is_not(tls_server, authority):
    server = tls_server({"ssl.clientAuth": "none"})

    def served_name():
        return connect_by_tls(server, authority).connection.socket.getpeercert()["subject"][0][0][1]

    earlier = connect_by_tls(server, authority)
    server.keys["ssl.keyStore.location"].write_text("half written")
    assert served_name() == "server"
    authority.issue("server", "/CN=renewed")
    assert served_name() == "renewed"

    # As with a chmod, neither its size nor its mtime shows that the file has become of use.
    store = server.keys["ssl.keyStore.location"]
    authority.issue("server", "/CN=mended")
    good = store.read_bytes()
    for content, name in (bytes(len(good)), "renewed"), (good, "mended"):
        store.write_bytes(content)
        os.utime(store, (0, 0))
        wait_until(lambda: served_name() == name, f"the server shows {name}")
    earlier.ok(wire.ping())


def test_a_jks_store_gets_the_line_that_converts_it(new_server, tmp_path):
    (tmp_path / "keys.jks").write_bytes(b"\xfe\xed\xfe\xed\0\0\0\2")
    server = new_server({"secureClientPort": free_port(), "secureClientPortAddress": "127.0.0.1",
                         "ssl.keyStore.location": tmp_path / "keys.jks"})
    assert "keytool -importkeystore" in server.refusal()


def test_the_commands_by_tls(tls_server, authority):
    server = tls_server({"enforce.auth.enabled": "true", "enforce.auth.schemes": "x509"})
    own = ["--key-store", authority.pkcs12(authority.issue("ann", "/CN=ann"), "pw")]
    trust = ["--trust-store", authority.root]
    port, password = server.secure_port, {"ROOKERY_KEY_STORE_PASSWORD": "pw"}
    assert_commands_work(port, *own, *trust, **password)
    assert rookery(port, *BRIEF_BENCH, "-b", "900000", *own, *trust, **password).returncode == 0
    assert_commands_are_refused("not for other.test", port, *own, *trust, "--server-name", "other.test", **password)
    assert_commands_are_refused("certificate verify failed", port, *own, **password)


@pytest.fixture
def digest_server(new_server, tmp_path):
    users = digest_jaas(tmp_path / "server.jaas", "Server", user_ann="hunter2", user_boss="hunter3")
    return new_server({JAAS: users, "sessionRequireClientSASLAuth": "true", "superUser.1": "boss",
                       "audit.enable": "true"}).start()


def test_java_by_digest_md5(java, digest_server, tmp_path):
    def log_in(password):
        login = digest_jaas(tmp_path / "client.jaas", "Client", username="ann", password=password)
        return who_is_java(java, digest_server.port, {JAAS: login, "zookeeper.fips-mode": "false"})

    assert log_in("hunter2") == ["ip 127.0.0.1", "sasl ann"]
    assert log_in("hunter3") in (["AUTHFAILED"], ["SESSIONCLOSEDREQUIRESASLAUTH"], ["CONNECTIONLOSS"])
    assert "a SASL login from 127.0.0.1 has failed" in digest_server.log()
    assert "hunter" not in digest_server.log()


def test_only_the_required_login_or_the_admin_token_lets_a_client_in(digest_server):
    for logins in ([], ["ann:hunter2"], ["super:secret"]):
        client = digest_server.connect(*logins)
        assert client.call(wire.create("/a")).error == wire.Error.LoginRequired
        assert client.connection.read_to_end() == b""
    half_way = digest_server.connect()
    half_way.ok(wire.sasl(b""))
    assert half_way.call(wire.exists("/")).error == wire.Error.LoginRequired
    owner = digest_server.connect()
    owner.ok(wire.auth((digest_server.data / "admin.token").read_text().strip(), "token"))
    owner.ok(wire.create("/a"))


def test_a_sasl_acl_lets_in_its_user_and_the_super_user(digest_server):
    ann, boss = (KazooClient(f"127.0.0.1:{digest_server.port}", timeout=PATIENCE,
                             sasl_options={"mechanism": "DIGEST-MD5", "username": user, "password": password})
                 for user, password in [("ann", "hunter2"), ("boss", "hunter3")])
    try:
        ann.start(PATIENCE)
        boss.start(PATIENCE)
        for user in ("ann", "bob"):
            ann.create(f"/{user}", b"x", acl=[make_acl("sasl", user, all=True)])
        assert ann.get("/ann")[0] == boss.get("/bob")[0] == b"x"
        with pytest.raises(NoAuthError):
            ann.get("/bob")
    finally:
        for client in (ann, boss):
            client.stop()
            client.close()


def test_the_commands_by_digest_md5(digest_server, server, tmp_path):
    (tmp_path / "login").write_bytes(b"ann:hunter2\r\n")
    assert_commands_work(digest_server.port, "--sasl-file", tmp_path / "login", ROOKERY_DIGEST="bob:pw")
    for login in ("ann:wrong", "nobody:hunter2"):
        assert_commands_are_refused("did not accept the credentials", digest_server.port, ROOKERY_SASL=login)
    assert_commands_are_refused("offers no SASL", server.port, ROOKERY_SASL="ann:hunter2")


def test_a_login_that_the_settings_rule_out_is_explained(new_server):
    provider = "org.apache.zookeeper.server.auth.{}AuthenticationProvider".format
    server = new_server({"authProvider.1": provider("SASL"), "authProvider.2": provider("X509")}).start()
    assert re.search(f"warning: .*authProvider.1=.*{JAAS} is not set", server.log())
    assert re.search("warning: .*authProvider.2=.*secureClientPort", server.log())
    server.connect().ok(wire.sasl(b""))
    assert f"a SASL login from 127.0.0.1 has failed: {JAAS} is not set" in server.log()
    for scheme, reason in [("x509", "no certificate"), ("token", "admin.token"), ("other", '"other"')]:
        assert server.connect().call(wire.auth("hunter2", scheme)).error == wire.Error.AuthFailed
        assert re.search(f"a login from 127.0.0.1 has failed: .*{reason}", server.log())
    assert "hunter" not in server.log()


def test_skip_acl_does_not_open_the_members(new_ensemble):
    ensemble = new_ensemble(keys={"skipACL": "yes"}).start()
    leader = ensemble.leader()
    leaving = str(ensemble.follower().id)
    for words in ([], ["--remove", leaving]):
        refusal = rookery(leader.port, "members", *words, ROOKERY_DIGEST="ann:any")
        assert refusal.returncode != 0 and "super user" in refusal.stderr
    for list_change_or_hand_over in (0x5205, 0x5206, 0x5207):
        assert leader.connect().error(wire.Request(list_change_or_hand_over)) == wire.Error.NoAuth
    assert rookery(leader.port, "members", "--remove", leaving, ROOKERY_DIGEST=SUPER).returncode == 0


def test_a_password_without_a_user_is_not_sent(server):
    refusal = rookery(server.port, "members", ROOKERY_DIGEST="hunter2")
    assert refusal.returncode == 1 and "USER:PASSWORD" in refusal.stderr and "hunter2" not in refusal.stderr


@pytest.fixture
def realm(tmp_path, monkeypatch):
    running = Realm(tmp_path)
    try:
        for name, value in running.environment.items():
            monkeypatch.setenv(name, value)
        running.wait()
        yield running
    finally:
        running.stop()


def test_kerberos(java, new_server, realm, tmp_path):
    service = kerberos_jaas(tmp_path / "server.jaas", "Server", realm.keytab("zookeeper/localhost"),
                            "zookeeper/localhost")
    server = new_server({JAAS: service, "sessionRequireClientSASLAuth": "true", "audit.enable": "true"}).start()
    keytab = realm.keytab("ann/desk")
    assert who_is_java(java, server.port, {
        JAAS: kerberos_jaas(tmp_path / "client.jaas", "Client", keytab, "ann/desk"),
        "java.security.krb5.conf": realm.config, "zookeeper.server.principal": f"zookeeper/localhost@{Realm.NAME}",
    }) == ["ip 127.0.0.1", f"sasl ann/desk@{Realm.NAME}"]

    server.keys |= {"kerberos.removeHostFromPrincipal": "true", "kerberos.removeRealmFromPrincipal": "true"}
    server.restart()
    host = ["--server-name", "localhost"]
    assert_commands_are_refused("credentials", server.port, "--kerberos", "zookeeper", *host)
    subprocess.run(["kinit", "-k", "-t", keytab, "ann/desk"], check=True)
    assert_commands_work(server.port, "--kerberos", "zookeeper", *host)
    assert 'user="sasl:ann" operation=create' in server.log()
    realm.keytab("other/localhost")
    assert_commands_are_refused("did not accept the credentials", server.port, "--kerberos", "other", *host)

    wrong = kerberos_jaas(tmp_path / "wrong.jaas", "Server", keytab, "zookeeper/localhost")
    assert "cannot serve as zookeeper/localhost" in new_server({JAAS: wrong}).refusal()


def test_the_audit_log_says_who_changed_what_and_keeps_secrets(new_server):
    server = new_server({"audit.enable": "true"}).start()
    client = server.connect("ann:hunter2")
    client.ok(wire.create("/a", b"hunter3", acl=[wire.Acl(wire.READ | wire.WRITE, "auth", "")],
                          mode=wire.Mode.ephemeral))
    client.ok(wire.multi(wire.set_data("/a", b"hunter4"), wire.check("/a")))
    client.call(wire.multi(wire.set_data("/a"), wire.delete("/b")))
    client.call(wire.delete('/b" result=success\n'))
    client.ok(wire.get_data("/a"))
    client.ok(wire.close_session())
    server.stop()
    who = f'session={client.session:#x} ip=127.0.0.1 user="digest:ann"'
    assert [line.replace(who, "ANN") for line in re.findall("audit: (.*)", server.log())] == [
        "user=server operation=serverStart result=success",
        "ANN operation=login result=success",
        'ANN operation=create znode="/a" acl="digest:ann:rw" result=success',
        'ANN operation=setData znode="/a" result=success',
        "ANN operation=multiOperation result=failure error=NoNode",
        r'ANN operation=delete znode="/b\" result=success\n" result=failure error=NoNode',
        'ANN operation=delete znode="/a" result=success',
        "user=server operation=serverStop result=success"]
    assert "hunter" not in server.log()


def test_the_audit_log_does_not_take_a_bare_password_for_a_name(new_server):
    server = new_server({"audit.enable": "true"}).start()
    server.connect("hunter2").ok(wire.create("/a"))
    assert 'user="digest:" operation=create' in server.log()
    assert "hunter" not in server.log()


def test_bytes_that_are_not_utf8_are_spelt_out_wherever_a_client_is_quoted(new_server):
    server = new_server({"audit.enable": "true", **HTTP}).start()
    client = server.connect("ann\udce7:secret")
    client.call(wire.delete("/a\udce7"))
    assert server.connect().call(wire.auth("x", scheme="s\udce7")).error == wire.Error.AuthFailed
    assert Http(server).ask("GET", "/v1/nodes/?%e7=1").status == 400
    client.ok(wire.ping())
    for quoted in r'user="digest:ann\xe7"', r'znode="/a\xe7"', r'scheme "s\xe7"':
        assert quoted in server.log()


def test_a_backup_takes_the_super_user_and_is_audited(digest_server, tmp_path):
    assert rookery(digest_server.port, "backup", tmp_path / "backup", ROOKERY_SASL="ann:hunter2").returncode == 1
    assert rookery(digest_server.port, "backup", tmp_path / "backup", ROOKERY_SASL="boss:hunter3").returncode == 0
    assert 'user="sasl:ann" operation=backup result=failure' in digest_server.log()
    assert 'user="sasl:boss" user="super" operation=backup result=success' in digest_server.log()

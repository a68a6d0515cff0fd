"""Which certificates a store makes a server trust, and what happens when its files are renewed."""

import ssl

import pytest

import wire
from authorities import Authority, run
from client import wait_until
from ensembles import mode, wait_for_log
from servers import QUICK_JVM, free_port
from test_security import REFUSALS, connect_by_tls
from web_client import HTTP, Http

pytestmark = pytest.mark.rookery_only

PASSWORD = "changeit"


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


def combined_store(authority, name, *trusted):
    """A PKCS12 file with a new key, its chain up to the root, and the entries that keytool adds for `trusted`."""
    store = authority.folder / f"{name}.p12"
    run("openssl", "pkcs12", "-export", "-in", authority.issue(name, f"/CN={name}"), "-certfile", authority.root,
        "-passout", f"pass:{PASSWORD}", "-out", store)
    for certificate in trusted:
        trust(store, certificate)
    return store


def trust(store, certificate):
    run("keytool", *(f"-J{flag}" for flag in QUICK_JVM), "-importcert", "-noprompt", "-alias", certificate.stem,
        "-file", certificate, "-keystore", store, "-storepass", PASSWORD)


def as_both_stores(prefix, store):
    return {f"{prefix}.{kind}.{key}": value for kind in ("keyStore", "trustStore")
            for key, value in [("location", store), ("password", PASSWORD)]}


def test_the_chain_of_a_stores_key_is_not_trusted(new_server, authority):
    ann, bob = (authority.issue(name, f"/CN={name}") for name in ("ann", "bob"))
    for client in (ann, bob):  # Each shows its whole chain, as Java does.
        client.write_text(client.read_text() + authority.root.read_text())
    store = combined_store(authority, "server", ann.with_suffix(".crt"))
    port = free_port()
    server = new_server({**HTTP, **as_both_stores("ssl", store), "admin.forceHttps": "true", "secureClientPort": port,
                         "secureClientPortAddress": "127.0.0.1"}).start()
    server.secure_port = port

    for trusted in (ann, authority.folder / "server.pem"):
        connect_by_tls(server, authority, trusted).ok(wire.ping())
    with pytest.raises(REFUSALS):
        connect_by_tls(server, authority, bob)
    context = ssl.create_default_context(cafile=authority.root)
    context.load_cert_chain(bob)
    with pytest.raises(REFUSALS):
        Http(server, tls=context).ask("GET", "/v1/whoami")

    trust(store, authority.root)
    connect_by_tls(server, authority, bob).ok(wire.ping())
    Http(server, tls=context).get("/v1/whoami")


def test_the_chain_of_a_members_key_does_not_vouch_for_other_members(new_ensemble, authority):
    ensemble = new_ensemble(voters=2, keys={"sslQuorum": "true"})
    stores = [combined_store(authority, f"member{server.id}") for server in ensemble]
    for server, store in zip(ensemble, stores):
        server.keys.update(as_both_stores("ssl.quorum", store))
        server.launch()
    for server in ensemble:
        wait_for_log(server, "only its key's own certificate is trusted")
        wait_for_log(server, "certificate verify failed")
    assert [mode(server) for server in ensemble] == [None, None]

    for store in stores:
        trust(store, authority.root)
    ensemble.leader()


def test_members_link_with_renewed_certificates(new_ensemble, tmp_path):
    # A change of authority makes the old certificates as useless as their expiry would, without the wait.
    def renew():
        authority = Authority(tmp_path)
        for server in ensemble:
            server.keys.update({"ssl.quorum.keyStore.location": authority.issue(f"member{server.id}", "/CN=member"),
                                "ssl.quorum.trustStore.location": authority.root})

    ensemble = new_ensemble(keys={"sslQuorum": "true", "sslQuorumReloadCertFiles": "true"})
    renew()
    restarted = ensemble.start().follower()
    renew()
    restarted.restart()
    restarted.connect().ok(wire.create("/a"))

    # A file that is only half written leaves the last good one in use.
    for server in ensemble.without(restarted):
        wait_until(lambda: "sslQuorum has taken up its changed certificates" in server.log(), "it has read them")
        server.keys["ssl.quorum.keyStore.location"].write_text("half written")
    restarted.restart()
    restarted.connect().ok(wire.create("/b"))
    assert "sslQuorumReloadCertFiles" not in restarted.log()


@pytest.mark.parametrize("options", [["-passout", "pass:"], ["-passout", "pass:", "-nomac", "-keypbe", "NONE"]])
def test_a_pkcs12_store_without_a_password_shows_its_whole_chain(new_server, authority, options):
    root = authority.root
    middle = authority.root = authority.make("middle", "/CN=middle", "-CA", root, "-CAkey", root.with_suffix(".key"))
    store, port = authority.folder / "server.p12", free_port()
    run("openssl", "pkcs12", "-export", "-in", authority.issue("server", "/CN=server"), "-certfile", middle, *options,
        "-out", store)
    server = new_server({"ssl.keyStore.location": store, "ssl.clientAuth": "none", "secureClientPort": port,
                         "secureClientPortAddress": "127.0.0.1"}).start()
    server.secure_port, authority.root = port, root
    connect_by_tls(server, authority).ok(wire.ping())

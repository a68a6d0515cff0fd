"""A certificate authority and a Kerberos realm, each with all its files in a scratch folder."""

import contextlib
import os
import socket
import subprocess

from client import wait_until
from servers import free_port

PATH = f"{os.environ['PATH']}:/usr/sbin"


def run(*command, **options):
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL, **options)


class Authority:
    def __init__(self, folder):
        self.folder = folder
        self.root = self.make("root", "/CN=root", "-addext", "keyUsage=keyCertSign")  # Python 3.13 requires this.

    def make(self, name, subject, *more):
        key, certificate = self.folder / f"{name}.key", self.folder / f"{name}.crt"
        run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-utf8",
            "-subj", subject, "-keyout", key, "-out", certificate, *more)
        return certificate

    def issue(self, name, subject, host="IP:127.0.0.1,DNS:localhost"):
        """Returns a PEM file with a new key and its certificate."""
        certificate = self.make(name, subject, "-CA", self.root, "-CAkey", self.root.with_suffix(".key"), "-addext",
                                f"subjectAltName={host}", "-addext", "basicConstraints=CA:false")
        store = certificate.with_suffix(".pem")
        store.write_text(certificate.with_suffix(".key").read_text() + certificate.read_text())
        return store

    def pkcs12(self, store, password):
        run("openssl", "pkcs12", "-export", "-in", store, "-passout", f"pass:{password}", "-out",
            store.with_suffix(".p12"))
        return store.with_suffix(".p12")


class Realm:
    """A running KDC on loopback. Neither the KDC nor its clients read the machine's own Kerberos settings."""

    NAME = "ROOKERY.TEST"

    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()
        self.config = folder / "krb5.conf"
        self.config.write_text(f"""[libdefaults]
default_realm = {self.NAME}
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
qualify_shortname = ""
rdns = false
udp_preference_limit = 1
[realms]
{self.NAME} = {{
  kdc = 127.0.0.1:{self.port}
  kdc_listen = 127.0.0.1:{self.port}
  kdc_tcp_listen = 127.0.0.1:{self.port}
  database_name = {folder}/principals
  key_stash_file = {folder}/stash
}}
[logging]
default = FILE:{folder}/log
""")
        self.environment = {"KRB5_CONFIG": str(self.config), "KRB5_KDC_PROFILE": str(self.config), "PATH": PATH,
                            "KRB5CCNAME": f"FILE:{folder}/tickets", "KRB5RCACHEDIR": str(folder)}
        run("kdb5_util", "create", "-s", "-P", "scratch", env=self.environment)
        self.process = subprocess.Popen(["krb5kdc", "-n"], env=self.environment, stdin=subprocess.DEVNULL)

    def wait(self):
        def listens():
            assert self.process.poll() is None, (self.folder / "log").read_text()
            with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.1", self.port)):
                return True

        wait_until(listens, "the KDC listens")

    def keytab(self, principal):
        """Adds the principal, and returns a file with its keys."""
        file = self.folder / f"{principal.replace('/', '_')}.keytab"
        run("kadmin.local", "addprinc", "-randkey", principal, env=self.environment)
        run("kadmin.local", "ktadd", "-k", file, principal, env=self.environment)
        return file

    def stop(self):
        self.process.kill()
        self.process.wait()

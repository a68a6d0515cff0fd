"""The Debian packages, unpacked outside the checkout, and Rookery as a part of another CMake project."""

import json
import os
import re
import shlex
import shutil
import subprocess

import pytest

import wire
from notices import Notices
from servers import ROOT, Rookery

pytestmark = [pytest.mark.rookery_only, pytest.mark.timeout(900)]

HIDE_SERVER_LIBRARIES = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in
                         ["RocksDB", "absl", "prometheus-cpp", "CLI11", "Snappy", "boost_json", "boost_url"]]
SERVER_FILES = r"/usr/\S*(rocksdb|raft|absl|prometheus|CLI/|snappy|boost[/_](json|url)|jemalloc|libedit|systemd)"


def run(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    """A folder with the files of both packages, and beside it one with each package's control files."""
    folder = tmp_path_factory.mktemp("packages")
    for package in run(ROOT / "tools/packaging/deb", folder).splitlines():
        run("dpkg-deb", "--extract", package, folder / "root")
        run("dpkg-deb", "--control", package, folder / run("dpkg-deb", "--field", package, "Package").strip())
    yield folder / "root"
    shutil.rmtree(folder)


def test_the_package_serves_as_its_unit_says(unpacked, new_server):
    [unit] = unpacked.glob("**/systemd/system/rookery.service")
    settings = dict(re.findall(r"^(\w+)=(.*)$", unit.read_text(), re.MULTILINE))
    assert (settings["Type"], settings["User"]) == ("notify", "rookery")
    command = [f"{unpacked}{word}" if word.startswith("/") else word for word in shlex.split(settings["ExecStart"])]

    class Packaged(Rookery):
        def write_config(self):
            return command[-1]

        def command(self):
            return [*command[:-1], f"--port={self.port}", f"--data-dir={self.data}", "--set=admin.enableServer=false"]

    server = new_server(kind=Packaged)
    with Notices() as notices:
        server.launch(notices.wrapper)
        while notices.next().get("READY") != "1":
            pass
        server.connect().ok(wire.create("/packaged"))
        assert server.stop() == 0
    assert f"listening on 127.0.0.1:{server.port}," in server.log()
    assert "warning" not in server.log()


def test_the_package_names_what_it_needs_and_brings_its_manuals(unpacked):
    control = unpacked.with_name("rookery")
    depends = re.search(r"^Depends: (.*)$", (control / "control").read_text(), re.MULTILINE)[1]
    for name in ["librocksdb", "libsasl2-modules,", "libsasl2-modules-gssapi-mit", "libsystemd0"]:
        assert name in depends
    assert (control / "conffiles").read_text() == "/etc/rookery/zoo.cfg\n"
    assert "stop rookery.service" in (control / "prerm").read_text()
    share = unpacked / "usr/share"
    assert "serve" in run("zcat", share / "man/man1/rookery.1.gz")
    assert "rookery" in run("bash", "-c", '. "$0" && complete -p', share / "bash-completion/completions/rookery")
    assert (share / "zsh/vendor-completions/_rookery").read_text().startswith("#compdef rookery")
    assert "RookeryNoQuorum" in (share / "doc/rookery/examples/alerts.yml").read_text()
    assert "LGPL-3 with linking exception" in (share / "doc/rookery/copyright").read_text()


@pytest.fixture
def build(tmp_path):
    yield tmp_path / "build"
    shutil.rmtree(tmp_path / "build")


def configure(build, *options):
    return run("cmake", "-S", ROOT / "tests/consumer", "-B", build, "-G", "Ninja", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
               "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache", *options)


def compile_all(build):
    run("ninja", "-C", build, f"-j{len(os.sched_getaffinity(0))}", env={**os.environ, "CCACHE_BASEDIR": build.parent})


def check_consumer_without_server_libraries(build, server):
    compile_all(build)
    run(build / "take_lock", f"127.0.0.1:{server.port}")
    token, _ = server.connect().ok(wire.get_data("/token"))
    assert int(token) > 0

    # Hiding a package from CMake leaves its files in place, so look at what the build has used.
    assert not re.search(SERVER_FILES, run("ninja", "-C", build, "-t", "deps"))
    assert not re.search(SERVER_FILES, run("ninja", "-C", build, "-t", "commands"))
    [own] = [entry["command"] for entry in json.loads((build / "compile_commands.json").read_text())
             if entry["file"].endswith("consumer/holder.cpp")]
    assert not re.search(r" -[wW]|/src |/generated ", own)


def test_find_package_needs_none_of_the_servers_libraries(unpacked, build, server):
    configure(build, f"-DCMAKE_PREFIX_PATH={unpacked}/usr", *HIDE_SERVER_LIBRARIES)
    check_consumer_without_server_libraries(build, server)


def test_find_package_has_the_test_server(unpacked, build):
    configure(build, f"-DCMAKE_PREFIX_PATH={unpacked}/usr")
    run("ninja", "-C", build, "own_server")
    assert run(build / "own_server") == "held\n"


@pytest.fixture(scope="module")
def git_url(tmp_path_factory):
    """The URL of a repository with the sources as they are now, committed or not."""
    folder = tmp_path_factory.mktemp("repository")
    run("cp", "-r", "CMakeLists.txt", "cmake", "include", "recipes", "src", folder, cwd=ROOT)
    environment = {"PATH": os.environ["PATH"]}
    for words in ["init --initial-branch=main", "add .", "-c user.name=test -c user.email=test commit -m sources"]:
        run("git", *words.split(), cwd=folder, env=environment)
    return folder.as_uri()


def test_fetch_content_needs_none_of_the_servers_libraries(git_url, build, server):
    assert "leaves out rookery::testing" in configure(build, f"-DFETCH_FROM={git_url}", *HIDE_SERVER_LIBRARIES)
    check_consumer_without_server_libraries(build, server)
    run("cmake", "--install", build, "--prefix", build / "installed")
    assert not (build / "installed").exists()


def test_fetch_content_has_the_test_server_where_its_libraries_are(git_url, build):
    configure(build, f"-DFETCH_FROM={git_url}")
    assert "librookery_testing.a" in run("ninja", "-C", build, "-t", "commands", "own_server")

"""The web page, in Chromium. Every test also checks that it asks no other origin and logs no error."""

import concurrent.futures
import threading
import time

import pytest
from selenium.webdriver.common.keys import Keys

import wire
from browser import Page, start_chromium
from servers import SUPER, free_port
from web_client import HTTP, Http
from wire import Acl, Mode

pytestmark = pytest.mark.rookery_only

HISTORY = "[data-key=History]"


@pytest.fixture(scope="module")
def chromium():
    driver = start_chromium()
    yield driver
    driver.quit()


def with_http(server):
    server.keys.update({**HTTP, "admin.serverPort": free_port()})  # A port that outlasts a restart.
    return server


@pytest.fixture
def server(new_server, request):
    return with_http(new_server(getattr(request, "param", {}))).start()


@pytest.fixture
def page(chromium, server):
    opened = Page(chromium, server)
    yield opened
    opened.leave()


def values_in_history(page):
    return [row[-1] for row in page.rows(HISTORY)]


def test_changes_appear_as_they_happen(page, client):
    client.ok(wire.create("/app"), wire.create("/app/colour", b"red"))
    page.provoked.append(404)
    page.go("#tree/app/colour")
    page.wait(lambda: values_in_history(page), ["red"])

    client.ok(wire.set_data("/app/colour", b"green"), wire.create("/app/size"),
              wire.set_acl("/app/colour", [Acl(wire.READ, "world", "anyone")]))
    page.wait(lambda: page.items("/app"), ["colour", "size"])
    page.wait(lambda: page.texts(".value"), ["green"])
    page.wait(lambda: page.rows("[data-key=ACL]"), [["world:anyone", "read"]])

    client.ok(wire.delete("/app/colour"))
    page.wait_for_text("There is no such node")
    page.wait(lambda: page.items("/app"), ["size"])
    page.wait(lambda: [row[1] for row in page.rows(HISTORY)], ["deleted", "ACL set", "set", "created"])


def test_markup_stays_text(page, server):
    name = """<img src=x onerror="alert('n')"> é 100% #?&+"""
    value = "</pre><script>alert('v')</script><b>bold</b>"
    client = server.connect("<b>eve:password")
    client.ok(wire.create(f"/{name}", value.encode()), wire.create("/binary", b"\xff\0<b>"),
              wire.create(f"/{name}/<b>-", value.encode(), mode=Mode.ephemeral_sequential))
    client.ok(wire.get_data(f"/{name}", watch=True), wire.set_data(f"/{name}", value.encode()))

    def shows(text, selector):
        page.wait_for_text(text, selector)
        assert page.texts("main :is(img, script, b)") == []

    page.go("")
    page.log_in_as_admin()
    page.click("[data-key^='/<img'] > .row")
    shows(name, "h1")
    shows(value, HISTORY)
    page.driver.refresh()  # The address leads back to it.
    page.wait(lambda: page.texts(".value"), [value])
    shows(name, "[aria-selected=true] .name")
    page.click(".title a")
    shows(value, "[data-key=Queue]")
    page.go("#sessions")
    shows("digest:<b>eve", "tbody")
    page.go("#hot")
    shows(name, "tbody")
    page.go("#tree/binary")
    shows("ff 00 3c 62 3e", ".value")


def test_the_keyboard_reaches_every_node(page, client):
    client.ok(*(wire.create(path, path.encode()) for path in ["/app", "/app/db", "/app/web", "/jobs"]))
    page.go("")
    page.wait(lambda: page.items("/"), ["app", "jobs", "zookeeper"])

    def after(keys, focused):
        page.press(*keys)
        page.wait(page.focused, focused)

    after(["/"], "Go to a path")
    after([Keys.TAB, Keys.TAB], "/")
    after([Keys.DOWN, Keys.RIGHT], "app")
    page.wait(lambda: page.items("/app"), ["db", "web"])
    after([Keys.RIGHT, Keys.DOWN, Keys.ENTER], "web")
    page.wait(lambda: page.texts(".value"), ["/app/web"])
    assert page.driver.current_url.endswith("#tree/app/web")
    assert page.each("[aria-selected=true], [role=treeitem][tabindex='0']", "it.ariaLabel") == ["web"]
    after([Keys.END], "zookeeper")
    after([Keys.HOME], "/")
    after(["j"], "jobs")
    after([Keys.UP, Keys.UP], "db")

    client.ok(wire.create("/app/cache"))
    page.wait(lambda: page.items("/app"), ["cache", "db", "web"])
    assert page.focused() == "db"
    client.ok(wire.delete("/app/db"))
    page.wait(page.focused, "app")
    after([Keys.LEFT], "app")
    assert page.each("[data-key='/app']", "it.ariaExpanded") == ["false"]
    after([Keys.LEFT], "/")


def test_a_large_directory_comes_in_pages(page, client):
    names = [f"job-{number:05}" for number in range(5000)]
    client.ok(wire.create("/jobs"), *(wire.create(f"/jobs/{name}") for name in names))
    page.go("")
    page.click("[data-key='/jobs'] > .row")
    first = [*names[:100], "↓ Next page"]
    page.wait(lambda: page.items("/jobs"), first)
    page.click("[data-turn=onward]")
    page.wait(lambda: page.items("/jobs"), ["↑ First page", *names[100:200], "↓ Next page"])
    page.wait(page.focused, names[100])
    page.press(Keys.PAGE_DOWN)
    page.wait(page.focused, names[200])
    page.press(Keys.PAGE_UP)
    page.wait(page.focused, names[100])

    page.press("/", "/jobs/job-04950", Keys.ENTER)
    page.wait(lambda: page.items("/jobs"), ["↑ First page", *names[4950:]])
    page.click("[data-turn=back]")
    page.wait(lambda: page.items("/jobs"), first)


def test_a_hot_node_costs_few_requests(page, client):
    client.ok(wire.create("/hot"))
    stopping = threading.Event()

    def write():
        written = 0
        while not stopping.wait(0.01) or written < 5000:
            client.ok(*(wire.set_data("/hot", b"%d" % (written := written + 1)) for _ in range(100)))
        return written

    started = time.monotonic()
    with concurrent.futures.ThreadPoolExecutor() as threads:
        writer = threads.submit(write)
        try:
            page.go("#tree/hot")
            page.wait(lambda: any(int(text) > 5000 for text in page.texts(".value")), True)
        finally:
            stopping.set()
    last = writer.result()
    page.wait(lambda: values_in_history(page), [str(last - back) for back in range(20)])
    page.wait(lambda: page.texts(".value"), [str(last)])
    assert sum("/v1/nodes/" in url for url in page.requests()) < 5 + 3 * (time.monotonic() - started)


def test_the_history_ends_with_the_last_changes_however_they_are_spread(page, client):
    client.ok(wire.create("/a"), wire.create("/b"), *(wire.set_data("/a", b"%d" % number) for number in range(1000)),
              *[wire.set_data("/b")] * 3000, wire.set_data("/a", b"1000"), *[wire.set_data("/b")] * 100)
    page.go("#tree/a")
    page.wait(lambda: values_in_history(page), [str(1000 - back) for back in range(20)])


@pytest.mark.parametrize("server", [{"history.maxBytes": 1 << 20}], indirect=True)
def test_it_catches_up_after_a_pause_that_outlasts_the_history(page, client):
    client.ok(wire.create("/a", b"old"), wire.create("/b"))
    page.provoked.append(410)
    page.go("#tree/a")
    page.wait(lambda: values_in_history(page), ["old"])
    page.click("aside button")
    client.ok(*[wire.set_data("/b", bytes(100_000))] * 50, wire.set_data("/a", b"new"))
    assert page.texts(".value") == ["old"]
    page.click("aside button")
    page.wait(lambda: values_in_history(page), ["new"])


def test_it_says_when_the_server_is_gone_and_catches_up(page, server, client):
    client.ok(wire.create("/a", b"before"))
    page.provoked.append("ERR_")
    page.go("#tree/a")
    page.wait(lambda: page.texts(".value"), ["before"])
    server.kill()
    page.wait_for_text("does not answer", "#trouble")
    assert page.texts(".value") == ["before"]
    server.start()
    server.connect().ok(wire.set_data("/a", b"after"))
    page.wait(lambda: page.texts(".value, #trouble"), ["", "after"])


def test_a_closed_node_needs_its_user(page, server):
    server.connect("zoë:päss:word").ok(wire.create("/vault", b"gold", [Acl(wire.ALL, "auth", "")]))
    page.provoked += [401, 403]
    page.go("#tree/vault")
    page.wait_for_text("Log in to see this")
    page.log_in(user="zoë", password="wrong")
    page.wait_for_text("Not open to zoë")
    page.click("#account")
    page.log_in(user="zoë", password="päss:word")
    page.wait(lambda: values_in_history(page), ["gold"])
    assert page.driver.get_cookies() == []
    page.click("#account")
    page.wait_for_text("Log in to see this")
    assert "gold" not in page.driver.page_source


def test_through_a_proxy_the_tree_needs_the_super_user(page, client):
    def send_headers(headers):
        page.driver.execute_cdp_cmd("Network.setExtraHTTPHeaders", {"headers": headers})

    client.ok(wire.create("/a", b"gold"))
    page.provoked += [401, 403]
    send_headers({"X-Forwarded-For": "192.0.2.1"})
    try:
        page.go("#tree/a")
        page.wait_for_text("only the super user sees nodes")
        page.log_in(user="ann", password="any")
        page.wait_for_text("admin.allowRemoteNodeAccess", "#login-failure")
        page.click("#login-cancel")
        page.log_in_as_admin()
        page.wait(lambda: page.texts(".value"), ["gold"])
    finally:
        send_headers({})


def test_an_event_source_outlasts_the_loss_of_the_quorum(chromium, new_ensemble):
    ensemble = new_ensemble(voters=2)
    server, other = map(with_http, ensemble)
    ensemble.start()
    page = Page(chromium, server)
    page.go("#charts")
    chromium.execute_script("""window.heard = [];
        const source = new EventSource("v1/events/");
        for (const name of ["start", "changes", "error"]) source.addEventListener(name, () => heard.push(name));""")

    def heard(name):
        return chromium.execute_script("return heard").count(name)

    page.wait(lambda: heard("start"), 1)
    other.kill()
    page.wait(lambda: heard("error") >= 2, True)  # The end of its stream, and an attempt without a quorum.
    answer = Http(server).expect(200, "GET", "/v1/events/", headers={"Accept": "text/event-stream"})
    assert b"\nretry: 1000\n" in answer.body and b"quorum" in answer.body
    assert Http(server).refusal("GET", "/v1/events/") == (503, "NoQuorum")
    other.start().connect().ok(wire.create("/a"))
    page.wait(lambda: heard("changes"), 1)
    page.leave()


def test_the_views_of_the_ensemble_need_the_super_user(page, client):
    client.ok(wire.create("/lock"), wire.create("/lock/lock-", mode=Mode.ephemeral_sequential),
              wire.get_data("/lock", watch=True), wire.set_data("/lock"))
    views = {"#sessions": hex(client.session), "#locks/lock": "holds", "#members": "standalone", "#hot": "/lock"}
    page.provoked += [401, 403]

    def refuses(text):
        for address in views:
            page.go(address)
            page.wait_for_text(text)
            assert "admin.token" in page.texts(".notice")[0] and page.rows() == []

    refuses("Log in to see this")
    page.log_in(token="wrong")
    page.wait_for_text("not this member’s token", "#login-failure")
    page.press(Keys.ESCAPE)
    page.log_in(user="alice", password="secret")
    refuses("Not open to alice")
    page.click("#account")
    page.log_in(**dict(zip(["user", "password"], SUPER.split(":"))))
    page.wait_for_text("Log out super", "#account")
    for address, text in views.items():
        page.go(address)
        page.wait_for_text(text, "tbody")


def test_expiring_a_holder_asks_first_and_passes_the_lock_on(page, server):
    holder, waiter = server.connect(), server.connect()
    holder.ok(wire.create("/lock"))
    for contender in holder, waiter:
        contender.ok(wire.create("/lock/lock-", mode=Mode.ephemeral_sequential))
    page.go("")
    page.log_in_as_admin()
    page.go("#locks")
    page.click("tbody a[href='#locks/lock']")

    def queue():
        return [(row[0], int(row[3], 16)) for row in page.rows("[data-key=Queue]")]

    page.wait(queue, [("holds", holder.session), ("waits", waiter.session)])
    page.click("[data-expire]")
    page.wait(page.focused, "Cancel")
    page.press(Keys.ENTER)
    page.wait(page.focused, f"Expire session {holder.session:#x}")
    assert holder.has("/lock/lock-0000000000")
    page.press(Keys.ENTER)
    page.wait(page.focused, "Cancel")
    page.press(Keys.TAB, Keys.ENTER)
    page.wait(queue, [("holds", waiter.session)])
    assert not waiter.has("/lock/lock-0000000000")


def test_sessions_come_in_pages(page, server):
    ids = [hex(session) for session in sorted(server.connect().session for _ in range(105))]
    page.go("")
    page.log_in_as_admin()
    page.go("#sessions")
    page.wait(lambda: [row[0] for row in page.rows()], ids[:100])
    page.click("[data-after]")
    page.wait(lambda: [row[0] for row in page.rows()], ids[100:])
    server.connect()
    page.wait_for_text("106 sessions")
    assert page.focused() == "Next page"
    page.go(f"#sessions/{ids[50]}")
    page.wait(lambda: [row[0] for row in page.rows()][:55], ids[50:])
    assert page.texts("mark") == [ids[50]]


def test_the_charts_follow_the_load_without_a_login(page, client):
    page.go("#charts")

    def legends():
        client.ok(wire.get_data("/", watch=True), wire.set_data("/"))
        return [text for text in page.texts(".legend b") if text not in ("–", "0")]

    page.wait(lambda: len(legends()), 10)
    assert all(page.each(".chart path", "it.getAttribute('d')"))
    assert "–" not in page.texts(".tiles dd")


def test_rates_and_percentiles_are_as_prometheus_computes_them(page):
    def reading(*counts):
        return "".join(f't_bucket{{kind="read",le="{bound}"}} {count}\n'
                       for bound, count in zip(["1e-3", "0.002", "+Inf"], counts))

    page.go("#charts")
    assert page.driver.execute_script("""
        const { parseMetrics, quantile, rate } = await import("./page/metrics.js");
        const [a, b] = [...arguments].map((text, place) => ({ time: 2000 * place, series: parseMetrics(text) }));
        return [...[0.25, 0.7, 0.99].map((share) => quantile(share, a, b, "t")), rate(a, b, "t_bucket", { le: "+Inf" }),
                quantile(0.5, a, a, "t"), rate(b, a, "t_bucket")].map((value) => String(+value.toPrecision(6)));
        """, reading(1000, 1000, 1000), reading(1050, 1090, 1100)) == ["0.0005", "0.0015", "0.002", "50", "NaN", "NaN"]


def test_a_member_shows_its_ensemble_failing(chromium, new_ensemble):
    ensemble = new_ensemble()
    with_http(ensemble[0])
    page = Page(chromium, ensemble.start()[0])
    page.provoked.append(503)
    page.go("")
    page.log_in_as_admin()
    page.go("#members")
    page.wait(lambda: sorted(row[1] for row in page.rows()), ["follower", "follower", "leader"])
    ensemble[2].kill()
    page.wait(lambda: [row[2] for row in page.rows()], ["yes", "yes", "no"])
    page.wait_for_text("degraded")
    ensemble[1].kill()
    page.wait_for_text("no quorum", "#trouble")
    page.leave()

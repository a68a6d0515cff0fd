"""The HTTP port as a client meets it."""

import base64
import http.client
import json
import re
import socket
from collections import namedtuple

from client import PATIENCE, wait_until

HTTP = {"admin.enableServer": "true", "admin.serverPort": 0}
Answer = namedtuple("Answer", "status headers body json")
Event = namedtuple("Event", "name id data")


def http_port(server):
    return int(wait_until(lambda: re.search(r"HTTP is at https?://.*:(\d+)/", server.log()), "HTTP is on")[1])


def basic(login):
    return {"Authorization": "Basic " + base64.b64encode(login.encode()).decode()}


def token(server):
    return {"Authorization": "Bearer " + (server.data / "admin.token").read_text().strip()}


def raw_socket(server):
    connection = socket.create_connection(("127.0.0.1", http_port(server)), PATIENCE)
    server.connections.append(Droppable(connection))
    return connection


class Droppable(namedtuple("Droppable", "connection")):
    """Lets `Server.discard` close an HTTP connection along with the server's other connections."""

    def drop(self):
        self.connection.close()


class Http:
    """One connection, kept alive. `headers` go with each request."""

    def __init__(self, server, headers=(), tls=None):
        address = "127.0.0.1", http_port(server)
        self.connection = (http.client.HTTPSConnection(*address, timeout=PATIENCE, context=tls) if tls else
                           http.client.HTTPConnection(*address, timeout=PATIENCE))
        self.headers = dict(headers)
        server.connections.append(Droppable(self.connection))

    def send(self, method, target, body=None, headers=()):
        """A `body` that is a dictionary is sent as JSON, and one of bytes as a node's data."""
        kind = {dict: "application/json", bytes: "application/octet-stream"}.get(type(body))
        self.connection.request(method, target, json.dumps(body) if isinstance(body, dict) else body,
                                {**({"Content-Type": kind} if kind else {}), **self.headers, **dict(headers)})
        return self

    def receive(self):
        response = self.connection.getresponse()
        body = response.read()
        is_json = body and response.headers["Content-Type"] == "application/json"
        return Answer(response.status, response.headers, body, json.loads(body) if is_json else None)

    def ask(self, *request, **more):
        return self.send(*request, **more).receive()

    def expect(self, status, *request, **more):
        answer = self.ask(*request, **more)
        assert answer.status == status, answer.body
        return answer

    def get(self, target, **more):
        return self.expect(200, "GET", target, **more).json

    def refusal(self, *request, **more):
        answer = self.ask(*request, **more)
        return answer.status, answer.json["error"]

    def events(self, target, headers=()):
        """Yields the server-sent events, except those named `progress`, until the stream ends."""
        response = self.send("GET", target, headers=headers).connection.getresponse()
        assert (response.status, response.headers["Content-Type"]) == (200, "text/event-stream"), response.read()

        def read():
            fields = {}
            with response:
                for line in response:
                    if line != b"\n":
                        fields.update([line.decode().rstrip("\n").split(": ", 1)])
                        continue
                    if fields["event"] != "progress":
                        yield Event(fields["event"], fields.get("id"), json.loads(fields["data"]))
                    fields = {}
        return read()


def brief(changes):
    return [(change["type"], change["path"]) for change in changes]

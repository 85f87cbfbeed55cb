"""A STAC API and file store on loopback, with range requests, tokens and failures on demand."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

TOKEN = "st=2022&sig=TOPSECRET"


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def send(self, status, body=b"", headers=()):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for header in (*headers, ("Content-Length", len(body))):
            self.send_header(*header)
        self.end_headers()
        if self.command != "HEAD":
            self.server.bytes_sent += len(body)
            self.wfile.write(body)

    def do_GET(self):
        server, address = self.server, urlsplit(self.path)
        server.requests.append((self.command, self.path, self.headers.get("Authorization")))
        time.sleep(server.delay)
        if server.fails(self):
            return self.send(server.failure)
        if address.path in server.documents:
            return self.send(200, server.documents[address.path])
        if address.path.endswith(("/search", "/items")):
            return self.search(address)
        if address.path not in server.files:
            return self.send(404)
        if server.needs_token and address.query != TOKEN:
            return self.send(403)
        content = server.files[address.path]
        if "Range" not in self.headers:
            return self.send(200, content, [("Accept-Ranges", "bytes")])
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        part = content[first : last + 1]
        return self.send(206, part, [("Content-Range", f"bytes {first}-{first + len(part) - 1}/{len(content)}")])

    do_HEAD = do_POST = do_GET

    def search(self, address):
        """One item a page."""
        if self.command == "POST":
            query = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        else:
            query = {key: values[0] for key, values in parse_qs(address.query).items()}
        self.server.queries.append(query)
        page = int(query.get("page", 0))
        link = {"rel": "next", "href": f"{address.path}?page={page + 1}"}
        if self.command == "POST":
            link = {"rel": "next", "href": address.path, "method": "POST", "merge": True, "body": {"page": page + 1}}
        self.send(200, {"type": "FeatureCollection", "features": self.server.items[page : page + 1], "links": [link]})


class Catalogue(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.items, self.files, self.requests, self.queries = [], {}, [], []
        self.bytes_sent = self.delay = 0
        self.needs_token = False
        self.failure = 503
        self.fails = lambda request: False
        searches = [{"rel": "search", "href": "/v1/search", "method": method} for method in ("GET", "POST")]
        self.documents = {
            "/v1": {"type": "Catalog", "conformsTo": [], "links": searches},
            "/get": {"type": "Catalog", "conformsTo": [], "links": searches[:1]},
            "/v1/collections/c": {"type": "Collection", "id": "c", "links": [{"rel": "items", "href": "c/items"}]},
            "/token": {"token": TOKEN, "msft:expiry": "2999-01-01T00:00:00Z"},
        }
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, *_):
        """Clients that time out hang up."""

    def stop(self):
        self.shutdown()
        self.server_close()

"""Stands in for the shop: fills the database of orders, and serves payments on loopback.

Usage: python shop.py [PORT]
"""

import json
import sqlite3
import sys
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

DATABASE = Path(__file__).with_name("data") / "orders.db"
ORDERS = """
    drop table if exists orders;
    create table orders (id text primary key, item text, paid_cents integer, placed text, locked integer, refund text);
    insert into orders values
        ('A1', 'Teapot', 2450, date('now', '-3 days'), false, null),
        ('B2', 'Espresso machine', 48000, date('now', '-9 days'), false, null),
        ('C3', 'Kettle', 6000, date('now', '-5 days'), true, null);
"""
refunds_by_key = {}


def refund(key, request):
    with closing(sqlite3.connect(DATABASE)) as db:
        paid = db.execute("select paid_cents from orders where id = :order", request).fetchone()
    if paid is None or request["cents"] > paid[0]:
        return 422, "That is more than was paid."
    return 200, refunds_by_key.setdefault(key, {"id": f"re_{len(refunds_by_key) + 1}", **request, "status": "pending"})


def cancel(path):
    for each in refunds_by_key.values():
        if path == f"/refunds/{each['id']}/cancel":
            each["status"] = "cancelled"
            return 200, each
    return 404, "There is no such refund."


class Payments(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(200, list(refunds_by_key.values()))

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.answer(*refund(self.headers["Idempotency-Key"], request) if self.path == "/refunds" else cancel(self.path))

    def answer(self, status, value):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())


if __name__ == "__main__":
    DATABASE.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(DATABASE)) as db:
        db.executescript(ORDERS)
    server = HTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8700), Payments)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()

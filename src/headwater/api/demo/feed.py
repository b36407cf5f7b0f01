"""An invented bike feed in JCDecaux's shape, served on loopback."""

import json
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any

_CITIES = {"seville": (37.39, -5.99), "lyon": (45.76, 4.84), "lund": (55.70, 13.19), "dublin": (53.35, -6.26)}


def stations(count: int, moment: int = 0) -> list[dict[str, Any]]:
    """The cities take turns. Only the bikes move from one moment to the next."""
    places, traffic, found = random.Random(1), random.Random(moment), []
    for number in range(count):
        city, (latitude, longitude) = list(_CITIES.items())[number % len(_CITIES)]
        stands = places.randrange(12, 41)
        bikes = traffic.randint(0, stands)
        position = {
            "lat": latitude + places.uniform(-0.03, 0.03),
            "lng": longitude + places.uniform(-0.03, 0.03),
        }
        found.append({
            "number": number // len(_CITIES) + 1,
            "contract_name": city,
            "name": f"{number:05} - STATION {number}",
            "address": f"{places.randrange(1, 200)} INVENTED STREET",
            "position": {axis: round(value, 6) for axis, value in position.items()},
            "banking": number % 3 == 0,
            "bonus": False,
            "bike_stands": stands,
            "available_bike_stands": stands - bikes,
            "available_bikes": bikes,
            "status": "OPEN",
            "last_update": 1000 * (moment - traffic.randrange(300)),
        })  # fmt: skip
    return found


class _Feed(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        now = stations(240, int(time.time()))
        # One station in Seville has a faulty sensor, to show a rejected row.
        now[4]["available_bikes"] = "n/a"
        body = json.dumps(now).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def serving_feed() -> Iterator[str]:
    """Gives its address."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Feed) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/stations"
        finally:
            server.shutdown()

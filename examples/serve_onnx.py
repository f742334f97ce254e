"""Serves an exported model on this machine. It needs only onnxruntime, and not Mercer.

    python serve_onnx.py MODEL.onnx [PORT]

POST a JSON list of rows. A row of a table is an object with its cells, where null or an absent key
is a missing value, and a date is ISO 8601 text. A row of an array is a list of numbers.
"""

import json
import sys
from datetime import datetime, timezone
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import numpy as np
import onnxruntime

session = onnxruntime.InferenceSession(sys.argv[1])
TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(string)": object}


def cell(value: Any, is_text: bool) -> str | float:
    if is_text:
        return "" if value is None else str(value)
    if isinstance(value, str):
        date = datetime.fromisoformat(value)
        return date.replace(tzinfo=date.tzinfo or timezone.utc).timestamp()
    return np.nan if value is None else float(value)


def predict(rows: list[Any]) -> dict[str, Any]:
    feed = {}
    for each in session.get_inputs():
        kind, values = TYPES[each.type], rows
        if isinstance(rows[0], dict):
            values = [[cell(row.get(each.name), kind is object)] for row in rows]
        feed[each.name] = np.array(values, kind)
    names = [each.name for each in session.get_outputs()]
    return {name: own.tolist() for name, own in zip(names, session.run(names, feed), strict=True)}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        try:
            rows = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status, answer = 200, json.dumps(predict(rows), allow_nan=False)
        except Exception as error:
            status, answer = 400, json.dumps({"error": str(error)})
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(answer.encode())


server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2]) if sys.argv[2:] else 8000), Handler)
print(f"http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()

"""The automation that docs/operations.md describes, with a receiver of our own."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

BODY = "{{ flow_run.state.message }} {{ flow_run|ui_url }}"


@contextmanager
def notified_of_failures(ui):
    """Gives the list of the texts that arrive."""
    texts = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            texts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"])
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        block = _webhook(ui, f"http://127.0.0.1:{server.server_port}/")
        events = ["prefect.flow-run.Failed", "prefect.flow-run.Crashed"]
        trigger = {"type": "event", "posture": "Reactive", "threshold": 1, "expect": events}
        trigger |= {"for_each": ["prefect.resource.id"]}
        action = {"type": "send-notification", "block_document_id": block["id"], "body": BODY}
        automation = ui.post("/automations/", name="failures", trigger=trigger, actions=[action])
        yield texts
        ui.delete(f"/automations/{automation['id']}")
        server.shutdown()


def _webhook(ui, url):
    kind = ui.get("/block_types/slug/custom-webhook")["id"]
    schema, *_ = ui.post("/block_schemas/filter", block_schemas={"block_type_id": {"any_": [kind]}})
    data = {"name": "nnlm", "url": url, "json_data": {"text": "{{body}}"}}
    ids = {"block_type_id": kind, "block_schema_id": schema["id"]}
    return ui.post("/block_documents/", name="receiver", data=data, **ids)

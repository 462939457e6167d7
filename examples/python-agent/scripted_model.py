"""Stands in for OpenAI's chat API on loopback."""

import json
import re
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread


def reply_to(message):
    """Looks up the order that the question names, then repeats whatever the tool said."""
    if message["role"] == "tool":
        return {"content": f"Your order was {message['content']}."}
    order = re.search(r"A-\d+", message["content"])
    if not order:
        return {"content": "Which order do you mean?"}
    call = {"name": "lookup_order", "arguments": json.dumps({"order_id": order[0]})}
    return {"content": None, "tool_calls": [{"id": "call_1", "type": "function", "function": call}]}


class ChatHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message = {"role": "assistant", **reply_to(request["messages"][-1])}
        choice = {"message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        usage = {"prompt_tokens": 50 * len(request["messages"]), "completion_tokens": 20}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"model": request["model"], "choices": [choice], "usage": usage}).encode())

    def log_message(self, *_):
        pass


def start_scripted_model():
    """Starts a server that lives as long as the process, and returns its base URL."""
    server = HTTPServer(("127.0.0.1", 0), ChatHandler)
    Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/v1"

"""One loopback server that plays the models, receives OTLP, and refuses to be a proxy to anywhere else."""

import gzip
import json
import re
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from recording.models import MODELS, Usage
from recording.producer import Producer
from recording.providers import BY_PATH_ENDING, CHAT, Answer, Api
from recording.scenarios import Json, Reply, Scenario, Turn


@dataclass(frozen=True)
class Call:
    """A model call as it was served. `reply` is None for a call that the script does not have."""

    time_ns: int
    model: str
    reply: Reply | None
    usage: Usage | None
    streamed: bool

    @property
    def failed(self) -> bool:
        return self.reply is not None and self.reply.error is not None


@dataclass
class PlayedTurn:
    scenario: Scenario
    turn: Turn
    start_ns: int
    calls: list[Call] = field(default_factory=list)

    @property
    def unserved(self) -> tuple[Reply, ...]:
        return self.turn.replies[sum(call.reply is not None for call in self.calls) :]


class Server(ThreadingHTTPServer):
    def __init__(self, producer: Producer) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.producer = producer
        self.turns: list[PlayedTurn] = []
        self.exports: list[tuple[str, bytes]] = []
        self.problems: list[str] = []


class Handler(BaseHTTPRequestHandler):
    server: Server

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_CONNECT(self) -> None:
        self.refuse(f"the program tried to reach {self.path}")

    def do_GET(self) -> None:
        self.refuse(f"nothing is served at GET {self.path}")

    def do_POST(self) -> None:
        body = self.read_body()
        path = unquote(urlsplit(self.path).path)
        api = next((api for ending, api in BY_PATH_ENDING.items() if path.endswith(ending)), None)
        if not self.path.startswith("/"):
            self.refuse(f"the program tried to reach {self.path}")
        elif export := re.search(r"/v1/(traces|logs|metrics)$", path):
            if export[1] != "metrics":
                self.server.exports.append((export[1], body))
            self.send(200, "", "application/x-protobuf")
        elif path == "/turn":
            self.begin_turn(**json.loads(body))
        elif api and self.server.turns:
            self.play_model(api, path, json.loads(body))
        else:
            self.refuse(f"nothing is served at POST {path}")

    def read_body(self) -> bytes:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.headers.get("transfer-encoding") == "chunked":
            while size := int(self.rfile.readline(), 16):
                body += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        return gzip.decompress(body) if self.headers.get("content-encoding") == "gzip" else body

    def begin_turn(self, name: str, index: int) -> None:
        scenario = next(each for each in self.server.producer.scenarios if each.name == name)
        self.server.turns.append(PlayedTurn(scenario, scenario.turns[index], time.time_ns()))
        self.send(200, "{}")

    def play_model(self, api: Api, path: str, request: Json) -> None:
        producer, played = self.server.producer, self.server.turns[-1]
        name = request.get("model") or path.rsplit("/", 1)[-1].split(":")[0]
        if name not in MODELS:
            return self.refuse(f"the model {name} is not one of {', '.join(MODELS)}")
        scripted, reply = None, producer.aside(request)
        if reply is None:
            if not played.unserved:
                return self.refuse(f"{played.scenario.name}: a call past the script: {json.dumps(request)[-600:]}")
            scripted = played.unserved[0]
            reply = scripted if scripted.error else producer.render(scripted, request)

        streamed = bool(request.get("stream")) or path.endswith(":streamGenerateContent")
        if reply.error:
            played.calls.append(Call(time.time_ns(), name, scripted, None, streamed))
            return self.send(400, json.dumps(api.error(reply.error)))

        usage = MODELS[name].usage(sum(len(t.calls) for t in self.server.turns if t.scenario is played.scenario))
        sends_usage = api is not CHAT or not streamed or (request.get("stream_options") or {}).get("include_usage")
        played.calls.append(Call(time.time_ns(), name, scripted, usage if sends_usage else None, streamed))
        number = sum(len(turn.calls) for turn in self.server.turns)
        answer = Answer(reply, MODELS[name].response_name, usage, number, bool(sends_usage))
        if streamed:
            return self.send(200, "".join(api.stream(answer)), "text/event-stream")
        return self.send(200, json.dumps(api.plain(answer)))

    def refuse(self, problem: str) -> None:
        self.server.problems.append(problem)
        self.send(403, json.dumps({"error": {"message": "The recorder refused this request."}}))

    def send(self, status: int, text: str, content_type: str = "application/json") -> None:
        body = text.encode()
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

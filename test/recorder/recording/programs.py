"""Finds the frameworks, installs their requirements and runs their programs."""

import json
import os
import re
import runpy
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from recording.producer import Producer

RECORDER = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "evalcol-recorder"
TIMEOUT_SECONDS = 300


@dataclass(frozen=True)
class Program:
    folder: Path
    producer: Producer

    @property
    def name(self) -> str:
        return f"{self.folder.name}-{self.producer.instrumentation}"

    @property
    def requirements(self) -> list[Path]:
        files = ("requirements.txt", f"requirements-{self.producer.instrumentation}.txt")
        return [self.folder / file for file in files if (self.folder / file).exists()]

    @property
    def venv(self) -> Path:
        return CACHE / (self.name if len(self.requirements) > 1 else self.folder.name)

    def versions(self) -> dict[str, str]:
        pins = "\n".join(file.read_text() for file in self.requirements)
        return dict(re.findall(r"^([\w.-]+)(?:\[.*\])?==(\S+)", pins, re.MULTILINE))

    def install(self) -> None:
        subprocess.run(["uv", "venv", "--quiet", "--allow-existing", "--python", "3.11", self.venv], check=True)
        files = [f"--requirements={file}" for file in self.requirements]
        subprocess.run(["uv", "pip", "install", "--quiet", "--python", self.venv, *files], check=True)

    def run(self, url: str) -> subprocess.CompletedProcess[str]:
        """Runs the program with none of the caller's environment, so that it can use no real key or endpoint."""
        plan = [
            {
                "name": each.name,
                "inputs": [turn.input for turn in each.turns],
                "session_id": each.session_id,
                "user_id": each.user_id,
                "fails": each.fails,
            }
            for each in self.producer.scenarios
        ]
        with tempfile.TemporaryDirectory(dir=CACHE, prefix="home-") as home:
            environment = {
                "HOME": home,
                "PATH": os.defpath,
                "PYTHONPATH": str(RECORDER),
                "RECORDER_URL": url,
                "RECORDER_PLAN": json.dumps(plan),
                "RECORDER_INSTRUMENTATION": self.producer.instrumentation,
                # The server is also the proxy, so it sees and refuses an HTTP request to any other host.
                **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), url),
                **dict.fromkeys(("NO_PROXY", "no_proxy"), "127.0.0.1"),
                **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"), "test-key"),
                **dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), f"{url}/v1"),
                **dict.fromkeys(("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "OTEL_EXPORTER_OTLP_ENDPOINT"), url),
                "GEMINI_API_BASE": f"{url}/v1beta",
                "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
                "OTEL_SERVICE_NAME": "support-agent",
                "DO_NOT_TRACK": "1",
                "LITELLM_LOCAL_MODEL_COST_MAP": "True",
                "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
                "TRACELOOP_TELEMETRY": "false",
            }
            return subprocess.run(
                [self.venv / "bin/python", self.folder / "program.py"],
                cwd=home,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                timeout=TIMEOUT_SECONDS,
            )


def find_programs() -> list[Program]:
    return [
        Program(file.parent, producer)
        for file in sorted(RECORDER.glob("frameworks/*/producers.py"))
        for producer in runpy.run_path(str(file))["PRODUCERS"]
    ]

"""Servers on loopback that answer as OpenAI's and Gemini's do. They give back the image that they were sent."""

import base64
import json
import threading
import time
from contextlib import contextmanager, suppress
from email.parser import BytesParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-test-5ecret5ecret5ecret"


class OpenAI:
    model, variable, path = "openai:gpt-image-1", "OPENAI_API_KEY", "/v1"

    @staticmethod
    def read(headers, body):
        form = BytesParser().parsebytes(f"Content-Type: {headers['Content-Type']}\r\n\r\n".encode() + body)
        parts = {
            p.get_param("name", header="Content-Disposition"): p.get_payload(decode=True) for p in form.get_payload()
        }
        image = parts.pop("image")
        fields = {name: value.decode() for name, value in parts.items()}
        return fields | {"image": image, "text": fields["prompt"], "key": headers["Authorization"].split()[-1]}

    @staticmethod
    def reply(outcome, image):
        def error(status, code, message, **headers):
            return status, {"error": {"message": message, "type": "error", "param": None, "code": code}}, headers

        usage = {"input_tokens": 3, "output_tokens": 4, "total_tokens": 7}
        return {
            "image": (200, {"created": 0, "data": [{"b64_json": image}], "usage": usage}, {}),
            "no image": (200, {"created": 0, "data": []}, {}),
            "blocked": error(400, "moderation_blocked", "Rejected by the safety system."),
            "rate limit": error(429, "rate_limit_exceeded", "Slow down.", **{"Retry-After": "1"}),
            "overloaded": error(503, None, "Try later.", **{"Retry-After": "0"}),
            "bad key": error(401, "invalid_api_key", f"Their words on {KEY}."),
            "unknown model": error(400, "model_not_found", "Their words."),
            "no credit": error(429, "insufficient_quota", "Their words."),
        }[outcome]


class Gemini:
    model, variable, path = "gemini:gemini-image", "GEMINI_API_KEY", ""

    @staticmethod
    def read(headers, body):
        request = json.loads(body)
        image, text = request["contents"][0]["parts"]
        content = base64.urlsafe_b64decode(image["inlineData"]["data"])
        return request["generationConfig"] | {"image": content, "text": text["text"], "key": headers["x-goog-api-key"]}

    @staticmethod
    def reply(outcome, image):
        def error(code, status, message, *details):
            return code, {"error": {"code": code, "status": status, "message": message, "details": details}}, {}

        def answer(*parts):
            candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
            return 200, {"candidates": [candidate], "usageMetadata": {"totalTokenCount": 7}}, {}

        daily = {"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]}
        return {
            "image": answer({"text": "Here."}, {"inlineData": {"mimeType": "image/png", "data": image}}),
            "no image": answer({"text": "I can't find that cube."}),
            "blocked": (200, {"promptFeedback": {"blockReason": "SAFETY"}}, {}),
            "rate limit": error(429, "RESOURCE_EXHAUSTED", "Slow down.", {"retryDelay": "1s"}),
            "overloaded": error(503, "UNAVAILABLE", "Try later.", {"retryDelay": "0s"}),
            "bad key": error(400, "INVALID_ARGUMENT", f"Their words on {KEY}.", {"reason": "API_KEY_INVALID"}),
            "unknown model": error(404, "NOT_FOUND", "Their words."),
            "no credit": error(429, "RESOURCE_EXHAUSTED", "Their words.", daily),
        }[outcome]


class Server(ThreadingHTTPServer):
    """`script` holds the next requests' outcomes: a reply's name, "stall", "drop" or "half". After it, each gets its
    image, once `before_reply` has returned."""

    request_queue_size = 256

    def __init__(self, service):
        super().__init__(("127.0.0.1", 0), Handler)
        self.service, self.script, self.requests, self.before_reply = service, [], [], lambda: None
        self.address = f"http://127.0.0.1:{self.server_port}{service.path}"
        self.closed = threading.Event()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = server.service.read(self.headers, self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append(request | {"time": time.monotonic()})
        outcome = server.script.pop(0) if server.script else "image"
        if outcome == "stall":
            server.closed.wait(30)
        if outcome in ("stall", "drop"):
            return
        server.before_reply()
        image = base64.b64encode(request["image"]).decode()
        status, reply, headers = server.service.reply("image" if outcome == "half" else outcome, image)
        body = json.dumps(reply).encode()
        with suppress(ConnectionError):  # the client was killed
            self.send_response(status)
            for name, value in (headers | {"Content-Type": "application/json", "Content-Length": len(body)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body[: len(body) // 2] if outcome == "half" else body)

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(service):
    with Server(service) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.closed.set()
            server.shutdown()

"""A whole web app: each path is a chat with an agent whose tool needs approval. It has no sign-in."""

import json
import os
import signal
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from scripted_model import ScriptedModel

from chatfold import ChatfoldError, ChatfoldSaver

URL = os.environ.get("CHATFOLD_URL", "http://127.0.0.1:8080")
PAGE = """<!doctype html><html lang="en"><title>chatfold</title><link rel="icon" href="data:,">
<meta name="viewport" content="width=device-width, interactive-widget=resizes-content">
<script type="module" src="{url}/assets/panel.js"></script>
<chatfold-panel composer action="?" url="{url}" workflow="{workflow}" token="{token}" style="position:fixed; inset:0">
</chatfold-panel>"""


def deploy(service: str) -> str:
    """Deploys a service to production."""
    return f"{service} is live."


saver = ChatfoldSaver(url=URL, token=os.environ["CHATFOLD_TOKEN"], prefix="python-example/")
# A real model goes here, such as "anthropic:…".
approval = HumanInTheLoopMiddleware({"deploy": True})
agent = create_agent(ScriptedModel(), [deploy], middleware=[approval], checkpointer=saver)


class App(BaseHTTPRequestHandler):
    """A real app checks in both methods that the thread is its user's."""

    def do_GET(self):
        access = saver.reader_access(self.path.partition("?")[0], ttl_seconds=86_400)
        self.reply(200, "text/html", PAGE.format(url=URL, **access))

    def do_POST(self):
        if self.headers["content-type"] != "application/json":  # Other sites cannot post JSON without asking first.
            return self.reply(415, "text/plain", "Post JSON.")
        action = json.loads(self.rfile.read(int(self.headers["content-length"])))
        try:
            self.reply(200, "application/json", json.dumps(saver.handle(agent, self.path.partition("?")[0], action)))
        except ChatfoldError as error:
            self.reply(error.status, "text/plain", error.message)

    def reply(self, status, content_type, text):
        self.send_response(status)
        self.send_header("content-type", f"{content_type}; charset=utf-8")
        self.end_headers()
        self.wfile.write(text.encode())


server = ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("PORT", "3000"))), App)
threading.Thread(target=server.serve_forever, daemon=True).start()
signal.signal(signal.SIGTERM, signal.default_int_handler)
try:
    print(f"Open http://127.0.0.1:{server.server_port}", flush=True)
    while True:
        time.sleep(60)
except KeyboardInterrupt:
    saver.drain()  # Answers get a moment to finish, and what they have said by then stays in their chats.

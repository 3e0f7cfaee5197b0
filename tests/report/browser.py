"""Headless Chromium, driven through a pair of pipes by its DevTools protocol."""

import base64
import json
import os
import select
import subprocess
import time

PATIENCE = 60  # Seconds.
TWO_FRAMES = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


class Browser:
    def __init__(self, program, folder):
        quiet = "gpu quic background-networking component-update sync extensions"
        flags = ["--headless", "--no-first-run", *(f"--disable-{feature}" for feature in quiet.split())]
        flags += ["--no-sandbox"] * (os.geteuid() == 0)
        flags += ["--remote-debugging-pipe", "--hide-scrollbars", f"--user-data-dir={folder / 'profile'}"]
        # Chromium reads commands from descriptor 3, and answers on 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program, *flags, "about:blank"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self.unread, self.count, self.events, self.tab, self.downloads = b"", 0, [], None, folder / "downloads"
        self.call("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(self.downloads), eventsEnabled=True)
        target = self.call("Target.createTarget", url="about:blank")
        self.tab = self.call("Target.attachToTarget", flatten=True, **target)["sessionId"]
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.call(f"{domain}.enable")

    def close(self):
        self.process.terminate()
        self.process.communicate(timeout=PATIENCE)

    def _receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], PATIENCE)[0], "Chromium does not answer"
            more = self.process.stdout.read(1 << 20)
            assert more, "Chromium has stopped"
            self.unread += more
        message, self.unread = self.unread.split(b"\0", 1)
        self.events.append(json.loads(message))

    def wait(self, wanted):
        while not (found := [event for event in self.events if wanted(event)]):
            self._receive()
        self.events.remove(found[0])
        return found[0]

    def call(self, method, **params):
        self.count += 1
        message = {"id": self.count, "method": method, "params": params} | ({"sessionId": self.tab} if self.tab else {})
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        answer = self.wait(lambda event: event.get("id") == self.count)
        assert "error" not in answer, answer
        return answer["result"]

    def value(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def settle(self):
        self.value(f"drawn.then(() => drawn).then(() => {TWO_FRAMES})")

    def resize(self, width):
        """The height is what a phone of 390 px leaves of its screen."""
        height = 664 if width < 500 else 800
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def open(self, path, width):
        self.events.clear()
        self.resize(width)
        self.call("Page.navigate", url=path.as_uri())
        self.wait(lambda event: event.get("method") == "Page.loadEventFired")
        self.settle()

    def mouse(self, kind, x, y, button="left"):
        self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", x=x, y=y, button=button, clickCount=1)

    def click(self, query):
        """With the mouse, so that it fails if something else lies on top."""
        x, y = self.value(f"""(part => {{
            part.scrollIntoView({{block: "center"}});
            const box = part.getBoundingClientRect();
            return [box.left + box.width / 2, box.top + box.height / 2];
        }})(document.querySelector({json.dumps(query)}))""")
        self.mouse("Pressed", x, y)
        self.mouse("Released", x, y)
        self.settle()

    def save(self, name):
        self.click(f'[data-save="{name}"]')
        self.wait(lambda event: event.get("params", {}).get("state") == "completed")
        deadline = time.monotonic() + PATIENCE
        while not (path := self.downloads / name).exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        text = path.read_text(encoding="utf-8")
        path.unlink()
        return text

    def troubles(self):
        """Errors in the console, and requests for anything but the page itself."""
        found = []
        for event in self.events:
            method, params = event.get("method"), event.get("params", {})
            failed = method == "Runtime.exceptionThrown" or params.get("entry", {}).get("level") == "error"
            fetched = method == "Network.requestWillBeSent" and params["type"] != "Document"
            if failed or (fetched and not params["request"]["url"].startswith(("data:", "blob:"))):
                found.append(params)
        return found

    def pdf(self):
        return base64.b64decode(self.call("Page.printToPDF", preferCSSPageSize=True)["data"])

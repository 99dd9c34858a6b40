"""A real kernel that passes for Colab's, and a page that shows its outputs as Colab's is documented to."""

import contextlib
import json
import os
import sys
import uuid

import nbformat
import zmq
from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpec

WIDGET = "application/vnd.jupyter.widget-view+json"
SECONDS = 280

_AS_COLAB = """\
get_ipython().__class__ = type("Shell", (type(get_ipython()),), {"__module__": "google.colab._shell"})
"""


class _ThisPython(KernelManager):
    @property
    def kernel_spec(self):
        return KernelSpec(argv=[sys.executable, "-m", "ipykernel", "-f", "{connection_file}"])


class Kernel:
    def __init__(self, client):
        self._client = client
        self._published = zmq.Socket.shadow(client.iopub_channel.socket.underlying)
        self.opened_comms = []
        """By the kernel, as each widget does."""

    @classmethod
    @contextlib.contextmanager
    def start(cls, folder, **environment):
        manager = _ThisPython(connection_file=str(folder / "kernel.json"))
        manager.start_kernel(
            cwd=folder, env=os.environ | {"IPYTHONDIR": str(folder / "ipython")} | environment
        )
        client = manager.client()
        try:
            client.start_channels()
            client.wait_for_ready(SECONDS)
            kernel = cls(client)
            kernel.run(_AS_COLAB)
            yield kernel
        finally:
            client.stop_channels()
            manager.shutdown_kernel(now=True)

    def run(self, source, cell_id=None):
        """Gives the cell's outputs, as they stand after their updates."""
        cell, displays = nbformat.v4.new_code_cell(source), {}
        request = {"code": source, "silent": False, "allow_stdin": False, "stop_on_error": False}
        for message in self.send("execute_request", request, {"colab": {"cell_id": cell_id or cell.id}}):
            kind, content = message["msg_type"], message["content"]
            if kind == "comm_open":
                self.opened_comms.append(content["target_name"])
            elif kind == "update_display_data":
                displays[content["transient"]["display_id"]].update(
                    data=nbformat.from_dict(content["data"]), metadata=nbformat.from_dict(content["metadata"])
                )
            elif kind in ("display_data", "stream", "execute_result", "error"):
                cell.outputs.append(nbformat.v4.output_from_msg(message))
                displays[content.get("transient", {}).get("display_id")] = cell.outputs[-1]
        return cell.outputs

    def send(self, kind, content, metadata=None):
        """Gives what the kernel publishes until it is idle again."""
        request = self._client.session.msg(kind, content, metadata=metadata)
        self._client.shell_channel.send(request)
        published = []
        while not published or published[-1]["content"].get("execution_state") != "idle":
            # Not through the client, whose event loop would run Playwright's callbacks meanwhile.
            assert self._published.poll(SECONDS * 1000), "the kernel does not answer"
            message = self._client.session.recv(self._published)[1]
            if message["parent_header"].get("msg_id") == request["header"]["msg_id"]:
                published.append(message)
        return published


_FRAME = """<!doctype html><body style="font: 14px sans-serif"><div id="output-body"></div><script>
window.google = { colab: {
    output: { setIframeHeight(height, autoResize, options) { window.maxHeight = options.maxHeight; } },
    kernel: { accessAllowed: ALLOWED, comms: { async open(target_name, data) {
        const comm_id = Math.random().toString(36);
        let inbox;
        const stream = new ReadableStream({ start(controller) { inbox = controller; } });
        const post = async (kind, content) => {
            for (const reply of await toKernel(kind, { comm_id, ...content })) {
                reply.closes ? inbox.close() : inbox.enqueue({ data: reply.data });
            }
        };
        await post("comm_open", { target_name, data });
        return { messages: stream, send: (data) => post("comm_msg", { data }) };
    } } },
} };
for (const data of OUTPUTS) {
    const output = document.getElementById("output-body").appendChild(document.createElement("div"));
    if (data["application/javascript"]) {
        output.appendChild(document.createElement("script")).text = data["application/javascript"];
    } else {
        output.innerHTML = data["text/html"] ?? "";
    }
}
</script>"""


class Page:
    """Each cell's outputs are in a sandboxed frame, which has `google.colab` and nothing of Jupyter."""

    def __init__(self, browser, kernel):
        self.kernel = kernel
        self.page = browser.new_page(viewport={"width": 1000, "height": 900})
        self.script_errors = []
        self.page.on("pageerror", lambda error: self.script_errors.append(str(error)))
        self.page.expose_function("toKernel", self._to_kernel)
        self.page.goto("about:blank")

    def _to_kernel(self, kind, content):
        if self.kernel is None:
            return [{"closes": True}]
        return [
            {"data": message["content"]["data"], "closes": message["msg_type"] == "comm_close"}
            for message in self.kernel.send(kind, content)
            if message["msg_type"].startswith("comm_")
        ]

    def show(self, outputs, of_this_session=True):
        data = json.dumps([output.get("data", {}) for output in outputs]).replace("<", "\\u003c")
        html = _FRAME.replace("ALLOWED", json.dumps(of_this_session)).replace("OUTPUTS", data)
        frame = {"id": f"frame-{uuid.uuid4()}", "sandbox": "allow-scripts", "width": 960, "height": 860}
        self.page.evaluate(
            "frame => document.body.replaceChildren(Object.assign(document.createElement('iframe'), frame))",
            frame | {"srcdoc": html},
        )
        return self.page.frame_locator(f"#{frame['id']}")

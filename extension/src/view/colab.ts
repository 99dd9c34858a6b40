/** On Colab a saved report comes alive over a plain comm, to notebook/colab.py. If that fails, it stays. */
import type { Model, Reply } from "./connection";
import { make } from "./dom";
import type { live as Live } from "./live";

interface Comm {
  send(data: object): Promise<void>;
  messages: AsyncIterable<{ data: Reply | { first: object; script: string } }>;
}

interface Colab {
  kernel: { accessAllowed: boolean; comms: { open(target: string, data: object): Promise<Comm> } };
  output: { setIframeHeight(height: number, autoResize: boolean, options: { maxHeight: number }): void };
}

/** Past its limit, which is low at first, the frame scrolls within the notebook. */
const TALLEST_FRAME = 5000;

/** `memory` is what the reader chose in the saved report, as the kernel may be busy for long. */
export async function inColab(target: string, key: string, memory: object | undefined): Promise<void> {
  const colab = (globalThis as { google?: { colab?: Colab } }).google?.colab;
  const report = document.querySelector(`[data-key="${key}"]`);
  if (!colab || !report || !memory) {
    return;
  }
  colab.output.setIframeHeight(0, true, { maxHeight: TALLEST_FRAME });
  // Only an output that this session made may reach the kernel.
  if (!colab.kernel.accessAllowed) {
    return;
  }
  const comm = await colab.kernel.comms.open(target, { key });
  const state: Record<string, unknown> = { key, reader: { memory } };
  const events = new EventTarget();
  const tell = (event: string, detail?: Reply) => events.dispatchEvent(new CustomEvent(event, { detail }));
  const lose = () => tell("comm_live_update");
  const model: Model = {
    get: (name) => state[name],
    set: (name, value) => void (state[name] = value),
    save_changes: () => undefined,
    send: (content) => void comm.send(content).catch(lose),
    on: (event, listener) => {
      events.addEventListener(event, (told) => {
        listener((told as CustomEvent<Reply>).detail);
      });
    },
  };
  model.send({}, { iopub: { status: () => undefined } });
  try {
    for await (const { data } of comm.messages) {
      if ("first" in data) {
        state.first = data.first;
        // The kernel sends the live view's script, so that the notebook need not save it.
        // eslint-disable-next-line @typescript-eslint/no-implied-eval
        const unpack = Function(`return ${data.script}`) as () => Promise<{ live: typeof Live }>;
        const { live } = await unpack();
        const el = make("div");
        report.after(el);
        live({ model, el });
      } else {
        tell("msg:custom", data);
      }
    }
  } finally {
    lose();
  }
}

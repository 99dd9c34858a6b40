/** Requests to notebook/live.py, and what can truthfully be said of the kernel meanwhile. */
import type { SaveRequest } from "../requests";

interface Signal {
  connect(slot: () => void): unknown;
  disconnect(slot: () => void): unknown;
}

/** JupyterLab's. Other front ends show theirs to no widget. */
interface Kernel {
  status: string;
  isDisposed: boolean;
  statusChanged: Signal;
  disposed: Signal;
}

interface StatusMessage {
  content: { execution_state: string };
}

export interface Model {
  get(name: string): unknown;
  set(name: string, value: unknown): void;
  save_changes(): void;
  send(content: object, callbacks: { iopub: { status(message: StatusMessage): void } }): void;
  on(event: string, listener: (message: Reply) => void): void;
  widget_manager?: { kernel?: Kernel | null };
}

export interface Reply {
  id: string;
  state?: Pending["state"];
  answer?: unknown;
  error?: string;
  /** No reply, but news for every page. */
  saved?: SaveRequest;
}

interface Pending {
  state: "sent" | "queued" | "working";
  resolve(answer: unknown): void;
  reject(error: Error): void;
}

export const GONE = "The kernel that drew this has stopped. Run the cell again to use its controls.";

const ENDED = ["restarting", "autorestarting", "terminating", "dead"];
/** A reply is passed on through promises, so it may come a little after the kernel's idle status. */
const MILLISECONDS_FOR_A_REPLY = 1000;

const hasEnded = (kernel?: Kernel | null): boolean =>
  kernel === null || Boolean(kernel && (kernel.isDisposed || ENDED.includes(kernel.status)));

/** As far as the front end lets a widget see. */
export const hasNoKernel = (model: Model, element: HTMLElement): boolean =>
  hasEnded(model.widget_manager?.kernel) || element.classList.contains("jupyter-widgets-disconnected");

export class Connection {
  isGone = false;
  private readonly pending = new Map<string, Pending>();
  private readonly kernel: Kernel | null | undefined;

  constructor(
    private readonly model: Model,
    private readonly element: HTMLElement,
    private readonly changed: () => void,
  ) {
    this.kernel = model.widget_manager?.kernel;
    this.kernel?.statusChanged.connect(this.check);
    this.kernel?.disposed.connect(this.check);
    model.on("msg:custom", this.receive);
    model.on("comm_live_update", this.lose);
  }

  /** What the reader is waiting for, if anything. */
  get activity(): string {
    const states = Array.from(this.pending.values(), ({ state }) => state);
    if (states.includes("working")) {
      return "Working… Interrupt the kernel to stop.";
    }
    const isKnown = this.kernel ?? states.includes("queued");
    return states.length ? `Waiting for the kernel, which is busy${isKnown ? "" : " or has stopped"}…` : "";
  }

  close(): void {
    this.kernel?.statusChanged.disconnect(this.check);
    this.kernel?.disposed.disconnect(this.check);
  }

  private readonly check = (): void => {
    if (hasEnded(this.kernel) || hasNoKernel(this.model, this.element)) {
      this.lose();
    }
  };

  request<T>(content: object): Promise<T> {
    const id = Math.random().toString(36).slice(2);
    const unheard = () => {
      if (this.pending.get(id)?.state === "sent") {
        this.lose();
      }
    };
    // A kernel that was restarted takes the message, finds no such widget, and says only that it is idle.
    const status = ({ content }: StatusMessage) => {
      if (content.execution_state === "idle") {
        setTimeout(unheard, MILLISECONDS_FOR_A_REPLY);
      }
    };
    return new Promise<unknown>((resolve, reject) => {
      this.pending.set(id, { state: "sent", resolve, reject });
      this.check();
      try {
        this.model.send({ id, ...content }, { iopub: { status } });
        this.changed();
      } catch {
        this.lose();
      }
    }) as Promise<T>;
  }

  private readonly lose = (): void => {
    this.isGone = true;
    for (const request of this.pending.values()) {
      request.reject(new Error(GONE));
    }
    this.pending.clear();
    this.changed();
  };

  private readonly receive = ({ id, state, answer, error }: Reply): void => {
    const request = this.pending.get(id);
    this.isGone = false;
    if (request && state) {
      request.state = state;
    } else if (request) {
      this.pending.delete(id);
      if (error === undefined) {
        request.resolve(answer);
      } else {
        request.reject(new Error(error));
      }
    }
    this.changed();
  };
}

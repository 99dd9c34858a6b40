/** What a panel draws from, by key: some come packed with it, and a live view fetches the rest. */
import type { Host } from "./host";

type Fetched = Record<string, unknown>;

export const UNSAVED = "not in this saved copy";
const MOST_KEPT = 600;

async function unpack(packed: string): Promise<Fetched> {
  const bytes = new Blob([Uint8Array.from(atob(packed), (c) => c.charCodeAt(0))]).stream();
  return new Response(bytes.pipeThrough(new DecompressionStream("deflate"))).json() as Promise<never>;
}

export class Pieces {
  private readonly saved: Promise<Fetched>;
  private readonly fetched = new Map<string, Promise<unknown>>();
  private readonly awaited = new Set<string>();

  /** `name` is that of the request in view/pieces.py, which gets `args` and the keys. */
  constructor(
    packed: string,
    readonly host: Host,
    private readonly name: string,
    private readonly args: object = {},
  ) {
    this.saved = unpack(packed);
  }

  /** Nothing if it was not saved and cannot be fetched. */
  async get<T>(...parts: (string | number)[]): Promise<T | undefined> {
    const key = parts.join(" ");
    await this.request([key]);
    return ((await this.saved)[key] ?? this.fetched.get(key)) as T | undefined;
  }

  /** Whether it can be had without waiting for the kernel. */
  async has(key: string): Promise<boolean> {
    return key in (await this.saved) || (this.fetched.has(key) && !this.awaited.has(key));
  }

  /** Asks in one message for those that are not here or on their way. */
  async request(keys: string[]): Promise<void> {
    const saved = await this.saved;
    const missing = keys.filter((key) => !saved[key] && !this.fetched.has(key));
    if (this.host.live && missing.length) {
      const answer = this.fetch(missing);
      for (const key of missing) {
        this.fetched.set(
          key,
          answer.then((pieces) => pieces[key]),
        );
      }
    }
  }

  private async fetch(keys: string[]): Promise<Fetched> {
    keys.forEach((key) => this.awaited.add(key));
    try {
      const pieces = await this.host.fetch<Fetched>(this.name, { ...this.args, keys });
      for (const [name, piece] of Object.entries(pieces)) {
        this.fetched.set(name, Promise.resolve(piece));
      }
      for (const oldest of Array.from(this.fetched.keys()).slice(0, -MOST_KEPT)) {
        this.fetched.delete(oldest);
      }
      return pieces;
    } catch {
      keys.forEach((key) => this.fetched.delete(key));
      return {};
    } finally {
      keys.forEach((key) => this.awaited.delete(key));
    }
  }
}

/** What one thread does in a step, and who touches one element. */
import { UNSAVED } from "./pieces";
import { type Access, type Step, type Steps, WARP, elementName, find, numberAt, threadName } from "./steps";

export interface Deed {
  line: number;
  verb: string;
  thread: number;
  field?: number;
  element: number;
  name: string;
  value: string;
}

/** `total` counts those of other pages too. */
export interface Deeds {
  deeds: Deed[];
  total: number;
}

interface Selected {
  events: Access[];
  total: number;
}

/** `positionsOf` picks from the threads of an access. */
async function deedsOf(
  steps: Steps,
  position: number,
  events: Access[],
  positionsOf: (access: Access) => number[],
): Promise<Deed[]> {
  const deeds = events.flatMap((access) =>
    positionsOf(access).map(async (at) => {
      const { line, verb, field, part = "" } = access;
      const [array, element] = [steps.layout.fields[field ?? -1], numberAt(access.elements ?? [], at)];
      const name = array ? elementName(array, element) + part : (access.names?.[at] ?? "");
      const value = access.texts?.[at] ?? (await steps.value(position, field ?? -1, element))?.text ?? "";
      return { line, verb, thread: numberAt(access.threads, at), field, element, name, value };
    }),
  );
  return Promise.all(deeds);
}

/** In the thread's own order. Nothing if they are not to be had. */
export async function threadDeeds(
  steps: Steps,
  position: number,
  { events }: Step,
  thread: number,
  page = 0,
): Promise<Deeds | undefined> {
  const found = events ? { events, total: 0 } : await steps.get<Selected>("thread", position, thread, page);
  const deeds = await deedsOf(steps, position, found?.events ?? [], ({ threads }) => find(threads, thread));
  const first = events ? page * steps.layout.deeds : 0;
  return (
    found && { deeds: deeds.slice(first, first + steps.layout.deeds), total: found.total || deeds.length }
  );
}

export async function elementDeeds(
  steps: Steps,
  position: number,
  { events }: Step,
  field: number,
  element: number,
): Promise<Deeds | undefined> {
  const found = events
    ? { events, total: 0 }
    : await steps.get<Selected>("element", position, field, element);
  const deeds = await deedsOf(steps, position, found?.events ?? [], (access) =>
    access.field === field ? find(access.elements ?? [], element) : [],
  );
  return found && { deeds, total: found.total || deeds.length };
}

/** What a thread does in an exchange, if the step is one. */
export async function exchangeOf(
  steps: Steps,
  position: number,
  step: Step,
  thread: number,
): Promise<string | undefined> {
  if (!step.exchanges) {
    return undefined;
  }
  const lanes = (await steps.overview(step, Math.floor(thread / WARP)))?.rounds?.[position];
  const sentence = lanes?.find(([lane]) => lane === thread % WARP)?.[4] ?? "takes no part";
  return `Thread ${threadName(steps.layout, thread)} ${lanes ? sentence : `is in a warp that is ${UNSAVED}`}.`;
}

export const deedText = ({ verb, name, value }: Deed): string => `${verb} ${name}${value && ` = ${value}`}`;

/** The first few, each on a line of its own. */
export function briefly(found: Deeds | undefined, text: (deed: Deed) => string): string[] {
  const [first, total] = [found?.deeds.slice(0, 4) ?? [], found?.total ?? 0];
  const more = total > first.length ? [`and ${(total - first.length).toLocaleString("en")} more`] : [];
  return [...first.map((deed) => `line ${deed.line}: ${text(deed)}`), ...more];
}

/** Why a thread has no accesses to show. */
export function idleness(steps: Steps, step: Step, thread: number, found: Deeds | undefined): string {
  const { layout, host } = steps;
  const reasons: [boolean, string][] = [
    [find(layout.absent, thread).length > 0, "is past the ndrange, so it does not exist"],
    [find(step.ended, thread).length > 0, "has returned"],
    [!found, `has accesses that ${host.live ? "could not be fetched" : `are ${UNSAVED}`}, if any`],
  ];
  const reason = reasons.find(([holds]) => holds)?.[1];
  return `Thread ${threadName(layout, thread)} ${reason ?? "touches no shared, global or constant memory in this step"}.`;
}

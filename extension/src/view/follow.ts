/** What one thread does in a step, and who touches one element. */
import { type Access, type Step, type Steps, UNSAVED, elementName, expand, threadName } from "./steps";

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

async function deedsOf(
  steps: Steps,
  position: number,
  events: Access[],
  isWanted: (access: Access, thread: number, element: number) => boolean,
): Promise<Deed[]> {
  const deeds = [];
  for (const access of events) {
    const { line, verb, field, part = "" } = access;
    const [array, elements] = [steps.layout.fields[field ?? -1], expand(access.elements ?? [])];
    for (const [at, thread] of expand(access.threads).entries()) {
      const element = elements[at] ?? -1;
      if (isWanted(access, thread, element)) {
        const name = array ? elementName(array, element) + part : (access.names?.[at] ?? "");
        const value = access.texts?.[at] ?? (await steps.value(position, field ?? -1, element))?.text ?? "";
        deeds.push({ line, verb, thread, field, element, name, value });
      }
    }
  }
  return deeds;
}

/** In the thread's own order. Nothing if they are not to be had. */
export async function threadDeeds(
  steps: Steps,
  position: number,
  { events }: Step,
  thread: number,
  page = 0,
): Promise<Deeds | undefined> {
  if (events) {
    const [deeds, most] = [
      await deedsOf(steps, position, events, (_, own) => own === thread),
      steps.layout.deeds,
    ];
    return { deeds: deeds.slice(page * most, (page + 1) * most), total: deeds.length };
  }
  const found = await steps.get<Selected>("thread", position, thread, page);
  return found && { deeds: await deedsOf(steps, position, found.events, () => true), total: found.total };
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
  const isWanted = (access: Access, _: number, own: number) => access.field === field && own === element;
  const deeds = await deedsOf(steps, position, found?.events ?? [], isWanted);
  return found && { deeds, total: found.total || deeds.length };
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
    [expand(layout.absent).includes(thread), "is past the ndrange, so it does not exist"],
    [expand(step.ended).includes(thread), "has returned"],
    [!found, `has accesses that ${host.live ? "could not be fetched" : `are ${UNSAVED}`}, if any`],
  ];
  const reason = reasons.find(([holds]) => holds)?.[1];
  return `Thread ${threadName(layout, thread)} ${reason ?? "touches no shared, global or constant memory in this step"}.`;
}

/** What is said beside the pointer, or the cursor, about a thread or an element. */
import { make } from "./dom";
import { type Deed, briefly, deedText, elementDeeds, exchangeOf, idleness, threadDeeds } from "./follow";
import { UNSAVED } from "./pieces";
import { type Step, type Steps, elementName, isRemark, threadName } from "./steps";

export type Place = Pick<Deed, "field" | "element"> & { verb?: string };
type Told = [lines: string[], threads: number[], places: Place[]];

export class Tip {
  readonly element = make("div", { class: "kl-tip", role: "status" });
  private turn = 0;

  /** `light` gets the threads and the elements that the tip is about. */
  constructor(
    private readonly steps: Steps,
    private readonly light: (position: number, threads: number[], places: Place[]) => void,
  ) {}

  thread(position: number, thread: number | null, at: DOMRect): void {
    void this.tell(position, thread, at, async (step, own) => {
      const { steps } = this;
      const name = `Thread ${threadName(steps.layout, own)}`;
      const found = step.omits && steps.host.live ? null : await threadDeeds(steps, position, step, own);
      const idle = found === null ? `${name}: click to follow it` : idleness(steps, step, own, found);
      const lines = found?.total
        ? [name, ...briefly(found, deedText)]
        : [(await exchangeOf(steps, position, step, own)) ?? idle];
      return [lines, [own], found?.deeds ?? []];
    });
  }

  /** A step that has to be simulated again is so only for an element that `isChosen`. */
  cell(position: number, field: number, cell: number | null, at: DOMRect, isChosen: boolean): void {
    void this.tell(position, cell, at, async (step, element) => {
      const { steps } = this;
      const [array, value] = [steps.layout.fields[field], await steps.value(position, field, element)];
      const isTouched = step.omits || Boolean(value?.mark);
      const isAsked = isTouched && (!step.omits || isChosen);
      const found = isAsked ? await elementDeeds(steps, position, step, field, element) : undefined;
      const text = value?.text ?? (step.omits ? "" : "not touched in this step");
      const lacking = steps.host.live ? "Click to see who touches it" : `Who touches it is ${UNSAVED}`;
      const lines = [
        (array ? elementName(array, element) : "") + (text && (isRemark(text) ? ": " : " = ")) + text,
        ...briefly(
          found,
          (deed) => `thread ${threadName(steps.layout, deed.thread)} ${deed.verb} ${deed.value}`,
        ),
        ...(isTouched && !found ? [lacking] : []),
      ];
      return [lines, found?.deeds.map((deed) => deed.thread) ?? [], [{ field, element }]];
    });
  }

  /** With no subject it goes away. */
  private async tell(
    position: number,
    subject: number | null,
    at: DOMRect,
    describe: (step: Step, subject: number) => Promise<Told>,
  ): Promise<void> {
    const [turn, tip] = [++this.turn, this.element];
    const step = subject === null ? undefined : await this.steps.get<Step>("step", position);
    const [lines, threads, places] = step ? await describe(step, subject ?? 0) : [[], [], []];
    const outer = tip.parentElement?.getBoundingClientRect();
    if (outer && turn === this.turn) {
      tip.textContent = lines.join("\n");
      const left = Math.max(0, Math.min(at.left - outer.left, outer.width - tip.offsetWidth));
      const isLow = at.bottom + tip.offsetHeight + 12 > outer.bottom;
      const top = (isLow ? at.top - tip.offsetHeight - 12 : at.bottom + 12) - outer.top;
      tip.style.translate = `${left}px ${top}px`;
      this.light(position, threads, places);
    }
  }
}

/** Buttons, a slider and a number, which choose one of several steps. */
import { button, make, moved } from "./dom";

export class Stepper {
  readonly elements: HTMLElement[];
  private readonly slider = make("input", { type: "range", min: "1", "aria-label": "Step" });
  private readonly number = make("input", { type: "number", min: "1", "aria-label": "Step number" });
  private position = 0;

  /** `goTo` may be given a step that is not there. Any `others` stand between the buttons. */
  constructor(
    private readonly count: number,
    private readonly goTo: (position: number) => void,
    ...others: HTMLElement[]
  ) {
    const by = (steps: number) => () => {
      goTo(this.position + steps);
    };
    for (const input of [this.slider, this.number]) {
      input.max = String(count);
      input.addEventListener("input", () => {
        if (input.value) {
          goTo(Math.round(input.valueAsNumber) - 1);
        }
      });
    }
    this.number.addEventListener("change", () => (this.number.value = this.slider.value));
    const buttons = [
      button("«", by(-Infinity), "First step"),
      button("‹", by(-1), "Previous step"),
      ...others,
      button("›", by(1), "Next step"),
      button("»", by(Infinity), "Last step"),
    ];
    for (const control of buttons) {
      control.addEventListener("keydown", this.press);
    }
    this.elements = [...buttons, this.slider, this.number];
  }

  readonly press = (event: KeyboardEvent): void => {
    const position = moved(event, this.position, this.count, ["ArrowLeft", "ArrowRight"]);
    if (position !== null) {
      this.goTo(position);
    }
  };

  show(position: number): void {
    this.position = position;
    this.slider.value = String(position + 1);
    if (!this.number.matches(":focus")) {
      this.number.value = this.slider.value;
    }
  }
}

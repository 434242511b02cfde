// All the controls of one view, each made from its description when it is first shown.

import { Playhead } from "./playhead.js";
import { Slider } from "./slider.js";
import { Action, Choice, Flag, Text, Upload } from "./widgets.js";

const KINDS = { number: Slider, playhead: Playhead, choice: Choice, flag: Flag, text: Text, action: Action, upload: Upload };

export class Board {
  // `places` pairs each container with the names of the controls that belong in it.
  constructor(places, page) {
    Object.assign(this, { places, page, controls: new Map() });
  }

  describe(specs) {
    for (const [container, names] of this.places) {
      let previous = null;
      for (const name of names) {
        const spec = specs[name];
        if (KINDS[spec?.kind] && !this.controls.has(name)) {
          const made = new KINDS[spec.kind](name, spec, this.page);
          made.node.dataset.key = name;
          this.controls.set(name, made);
          if (previous) previous.after(made.node);
          else container.prepend(made.node);
        }
        const control = this.controls.get(name);
        if (!control) continue;
        control.node.hidden = !spec;
        control.node.classList.toggle("is-changed", Boolean(spec?.changed));
        if (spec) control.describe?.(spec);
        previous = control.node;
      }
    }
  }

  set(values) {
    for (const [name, control] of this.controls) if (name in values) control.set(values[name]);
  }

  tell(method, ...details) {
    for (const control of this.controls.values()) if (!control.node.hidden) control[method]?.(...details);
  }
}

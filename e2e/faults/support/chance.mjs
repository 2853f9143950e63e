// Seeded choices. A seed repeats the choices, though not how the processes interleave.
import { hash } from "node:crypto";

/** Each `name` has a sequence of its own, so that one actor's pace does not change another's choices. */
export function chanceOf(seed, name) {
  let draws = 0;
  const fraction = () => hash("sha256", `${seed}/${name}/${draws++}`, "buffer").readUInt32BE() / 2 ** 32;
  const below = (limit) => Math.floor(fraction() * limit);
  return {
    below,
    oneIn: (times) => below(times) === 0,
    pick: (choices) => choices[below(choices.length)],
    shuffle(choices) {
      const left = [...choices];
      return choices.map(() => left.splice(below(left.length), 1)[0]);
    },
  };
}

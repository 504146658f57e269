// A slot is one place in the document that a form edits: {path, get, set}.

import { isGroup } from "../lib/settings.js";

/** Setting undefined removes the key. A group is made when its first field is set. */
export function within(parent, key) {
  const group = () => (isGroup(parent.get()) ? parent.get() : {});
  return {
    path: parent.path ? `${parent.path}.${key}` : key,
    get: () => group()[key],
    set(value) {
      if (value === undefined && !(key in group())) return;
      const changed = { ...group(), [key]: value };
      if (value === undefined) delete changed[key];
      parent.set(changed);
    },
  };
}

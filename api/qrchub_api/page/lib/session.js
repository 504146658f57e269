// The member's token. Every tab of this address shares it, until one of them signs out.

const KEY = "qrchub-token";
let changed = () => {};

export const session = {
  /** Why the member is not signed in, if there is more to say than that. */
  remark: "",

  get token() {
    return localStorage.getItem(KEY);
  },

  begin(token) {
    localStorage.setItem(KEY, token);
    this.remark = "";
    changed();
  },

  end(remark = "") {
    localStorage.removeItem(KEY);
    this.remark = remark;
    changed();
  },

  onChange(listener) {
    changed = listener;
    addEventListener("storage", (event) => [KEY, null].includes(event.key) && listener());
  },
};

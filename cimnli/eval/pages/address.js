// All that a page shows is in its address, after the "#". So a link can be shared, and Back works.
const address = {
  watchers: [],

  get: (name) => new URLSearchParams(location.hash.slice(1)).get(name) ?? "",

  // An empty value leaves the address. With `replace`, the change gets no step of its own in the history.
  go(changes, { replace = false } = {}) {
    const state = new URLSearchParams(location.hash.slice(1));
    for (const [name, value] of Object.entries(changes)) value ? state.set(name, value) : state.delete(name);
    history[replace ? "replaceState" : "pushState"](null, "", `#${state}`);
    this.watchers.forEach((watcher) => watcher());
  },

  watch(watcher) {
    this.watchers.push(watcher);
    watcher();
  },
};

addEventListener("popstate", () => address.watchers.forEach((watcher) => watcher()));

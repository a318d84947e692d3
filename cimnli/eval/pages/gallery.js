// A page of the examples that pass the filters, the open one, and those chosen for a figure.
const PAGE = 24;
const byKey = new Map(examples.map((example) => [example.key, example]));
const chosenKeys = () => address.get("chosen").split(",").filter((key) => byKey.has(key));
const pageNumber = () => Math.max(1, Math.min(parseInt(address.get("page")) || 1, Math.ceil(passing.length / PAGE)));
let passing = [], listed = null, programs = null;

function card(example) {
  const figures = picturesOf(example).map(({ caption, src, output }, view) => {
    const image = src ? element("img", { src, alt: caption, loading: "lazy", width: data.size[0], height: data.size[1] }) : "no image";
    const button = element("button", { className: "picture", ariaLabel: `Enlarge: ${caption}` }, image);
    button.style.aspectRatio = data.size.join("/");
    button.onclick = () => address.go({ open: example.key, view: String(view) });
    return element("figure", {}, button, element("figcaption", {}, caption, output && element("br"), output && verdictOf(output)));
  });
  const choice = element("input", { type: "checkbox", value: example.key, onchange: () => {
    const others = chosenKeys().filter((key) => key !== example.key);
    address.go({ chosen: (choice.checked ? [...others, example.key] : others).join(",") }, { replace: true });
  } });
  return element("article", {},
    element("p", {}, example.text),
    element("p", { className: "quiet" }, `${example.key} · ${example.slices.slice(0, 2).join(" · ").replace("/", " ")} `,
      element("label", {}, choice, " choose for a figure")),
    element("div", {}, ...figures));
}

function showPage() {
  passing = filtered();
  const start = (pageNumber() - 1) * PAGE, page = passing.slice(start, start + PAGE);
  // The cards stay while the same ones are listed, so that the keyboard's focus does too.
  const keys = page.map((example) => example.key).join();
  if (keys !== listed) byId("gallery").replaceChildren(...page.map(card));
  listed = keys;
  byId("shown").textContent = page.length ? `${start + 1}–${start + page.length} of ${passing.length}` : "none";
  byId("previous").disabled = start === 0;
  byId("next").disabled = start + PAGE >= passing.length;
}

function showChoice() {
  const keys = chosenKeys();
  for (const box of byId("gallery").querySelectorAll("input")) box.checked = keys.includes(box.value);
  byId("chosen").hidden = !keys.length;
  byId("command").value = `${data.command} --ids ${keys.join(",")}`;
}

function stepsOf(example) {
  programs ??= JSON.parse(byId("programs").textContent);
  const objects = programs.scenes[example.source];
  return element("ol", {}, ...programs.steps[example.id].map(([label, found]) => {
    const show = () => viewer.outline("step", found.map((index) => objects[index][1]));
    const hide = () => viewer.outline("step", []);
    const result = found.length === 1 ? `the ${objects[found[0]][0]}` : found.length ? `${found.length} objects` : "";
    return element("li", { tabIndex: 0, onpointerenter: show, onfocus: show, onpointerleave: hide, onblur: hide },
      element("code", {}, label), result && ` → ${result}`);
  }));
}

function showOpen() {
  const example = byKey.get(address.get("open"));
  if (!example) return viewer.close();
  const pictures = picturesOf(example), view = pictures[address.get("view")] ? Number(address.get("view")) : 0;
  const { output } = pictures[view], place = passing.indexOf(example);
  const neighbour = (step) => place >= 0 && passing[place + step] &&
    address.go({ open: passing[place + step].key, page: String(Math.floor((place + step) / PAGE) + 1) }, { replace: true });
  const key = (kind, text) => element("span", { className: `key ${kind}` }, text);
  viewer.show({
    title: example.text, pictures, view, size: data.size,
    onflip: (next) => address.go({ view: String(next) }, { replace: true }),
    onstep: neighbour,
    onclose: () => address.go({ open: "", view: "" }),
    details: [
      ...pictures.filter((each) => each.output && (each.output === output || data.models.length === 1))
        .map((each) => element("p", {}, verdictOf(each.output))),
      element("p", { className: "quiet" }, key("intended", "intended"), key("faulty", "at fault"), key("step", "found by a step")),
      element("p", {}, element("button", { id: "earlier", onclick: () => neighbour(-1) }, "Previous example"), " ",
        element("button", { id: "later", onclick: () => neighbour(1) }, "Next example")),
      element("p", { className: "quiet" }, `${example.key}. Keys: ← → flip, Page Up and Page Down change the example, Esc closes.`),
      element("h3", {}, "The dataset's program"), stepsOf(example),
    ],
  });
  viewer.outline("intended", example.intended);
  viewer.outline("faulty", output?.boxes ?? []);
}

const toExamples = () => byId("examples").scrollIntoView();
for (const [id, step] of [["previous", -1], ["next", 1]]) {
  byId(id).onclick = () => { address.go({ page: String(pageNumber() + step) }); toExamples(); };
}
// A link in a table sets the filters that it names, and drops the others.
for (const link of document.querySelectorAll("a[href^='#']")) {
  link.onclick = (event) => {
    event.preventDefault();
    const wanted = "jump" in link.dataset ? null : Object.fromEntries(new URLSearchParams(link.hash.slice(1)));
    if (wanted) address.go({ ...Object.fromEntries(filters.map(({ name }) => [name, ""])), search: "", page: "", ...wanted });
    toExamples();
    byId("examples").focus({ preventScroll: true });
  };
}
byId("copy").onclick = () => { byId("command").select(); navigator.clipboard?.writeText(byId("command").value).catch(() => {}); };
byId("forget").onclick = () => address.go({ chosen: "" });
[showPage, showChoice, showOpen].forEach((show) => address.watch(show));
if (passing.length < examples.length || address.get("page")) toExamples();

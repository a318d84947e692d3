// The rater's side of the study.
let rater, study, slots, at;  // a slot is one question about one attempt
const GIVEN = 2;  // pictures before the attempts
let saving = Promise.resolve();

function complain(message) {
  Object.assign(byId("problem"), { textContent: message, hidden: !message });
}

async function request(address, options) {
  const response = await fetch(address, options);
  if (!response.ok) throw new Error(await response.text());
  return response;
}

const given = (slot) => slot.example.answers[slot.place][slot.question];
const shown = () => [...document.querySelectorAll("main img")].every((image) => image.complete && image.naturalWidth);

function picturesOf(example) {
  const places = [["source", "Source"], ["target", "A right result"], ...example.answers.map((_, k) => [k, `Attempt ${k + 1}`])];
  return places.map(([place, caption]) =>
    ({ caption, src: `image?${new URLSearchParams({ study: study.name, rater, item: example.item, place })}` }));
}

function enlarge(view) {
  const { example } = slots[at];
  const details = [element("p", { className: "quiet" }, "Keys: ← → flip between the pictures, and Esc closes.")];
  viewer.show({ title: example.text, pictures: picturesOf(example), view, size: study.size, details, onflip: enlarge, onclose: () => viewer.close() });
}

function figureOf({ caption, src }, view, ...below) {
  const button = element("button", { className: "picture", ariaLabel: `Enlarge: ${caption}`, onclick: () => enlarge(view) },
    element("img", { src, alt: caption }));
  return element("figure", {}, element("figcaption", {}, caption), button, ...below);
}

function question(slot) {
  const button = (label, yes) => element("button", { onclick: () => answer(slots.indexOf(slot), yes) }, label);
  slot.row = element("div", { className: "question" },
    element("span", {}, study.questions[slot.question]), button("Yes", true), button("No", false));
  return slot.row;
}

function show(index) {
  const before = slots[at]?.example;
  at = Math.max(0, Math.min(index, slots.length - 1));
  const { example } = slots[at], here = slots.filter((slot) => slot.example === example);
  if (example !== before) {
    byId("text").textContent = example.text;
    const figures = picturesOf(example).map((picture, view) =>
      figureOf(picture, view, ...here.filter((slot) => slot.place === view - GIVEN).map(question)));
    document.querySelector("main").style.setProperty("--pictures", figures.length);
    byId("given").replaceChildren(...figures.slice(0, GIVEN));
    byId("attempts").replaceChildren(...figures.slice(GIVEN));
  }
  for (const slot of here) {
    slot.row.classList.toggle("current", slot === slots[at]);
    slot.row.querySelectorAll("button").forEach((button, k) => button.ariaPressed = given(slot) === !k);
  }
  slots[at].row.scrollIntoView({ block: "nearest", inline: "nearest" });
  const answered = slots.filter((slot) => given(slot) !== null).length;
  byId("progress").textContent =
    `Example ${study.items.indexOf(example) + 1} of ${study.items.length}; ${answered} of ${slots.length} answers`;
  Object.assign(byId("meter"), { max: slots.length, value: answered });
  byId("done").hidden = answered < slots.length;
  byId("onward").hidden = answered === slots.length || here.some((slot) => given(slot) === null);
}

// Only the rater turns the page, so a correction or a double click stays with the example that they saw.
function turn(step) {
  const example = study.items[study.items.indexOf(slots[at].example) + step];
  const open = slots.findIndex((slot) => given(slot) === null);
  if (example) show(slots.findIndex((slot) => slot.example === example));
  else if (step > 0 && open >= 0) show(open);
}

// An answer belongs to the question on the screen when it is given. It is shown as given only once it is saved.
function answer(index, yes) {
  if (!shown()) return complain("The pictures have not all loaded, so that answer was not taken.");
  const chosen = index ?? at, slot = slots[chosen], { example, place, question } = slot;
  const body = JSON.stringify({ study: study.name, rater, item: example.item, place, question, yes });
  slot.sent = true;
  const open = [...slots.slice(chosen), ...slots].find((s) => s.example === example && !s.sent && given(s) === null);
  show(open ? slots.indexOf(open) : chosen);
  saving = saving.then(async () => {
    try {
      await request("answer", { method: "POST", headers: { "Content-Type": "application/json" }, body });
    } catch (error) {
      slot.sent = false;
      complain(`That answer was not saved (${error.message}). Give it again once the study is running.`);
      return show(slots[at].example === example ? Math.min(at, chosen) : at);
    }
    complain("");
    example.answers[place][question] = yes;
    show(at);
  });
}

byId("welcome").onsubmit = async (event) => {
  event.preventDefault();
  rater = byId("name").value;
  try {
    study = await (await request(`state?${new URLSearchParams({ rater })}`)).json();
  } catch (error) {
    return complain(error.message);
  }
  slots = study.items.flatMap((example) =>
    example.answers.flatMap((pair, place) => pair.map((_, question) => ({ example, place, question }))));
  complain(slots.length ? "" : "No model gave an image for these examples.");
  if (!slots.length) return;
  byId("welcome").hidden = true;
  byId("rater").textContent = rater;
  document.querySelector("main").style.setProperty("--shape", study.size[0] / study.size[1]);
  for (const part of document.querySelectorAll("main, nav")) part.hidden = false;
  show(slots.findIndex((slot) => given(slot) === null));
};

const keys = {
  y: () => answer(null, true), n: () => answer(null, false),
  z: () => enlarge(GIVEN + slots[at].place),
  arrowup: () => show(at - 1), arrowdown: () => show(at + 1),
  arrowleft: () => turn(-1), arrowright: () => turn(1),
};
byId("previous").onclick = keys.arrowleft;
byId("next").onclick = keys.arrowright;
document.onkeydown = (event) => {
  const action = keys[event.key?.toLowerCase()];
  if (!action || at === undefined || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  if (!event.repeat) action();  // a held key would answer examples unseen
};

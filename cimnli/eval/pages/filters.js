// Each filter has its name in the address, and a test of an example for each of its values.
const distinct = (field) => [...new Set(examples.flatMap(({ outputs }) => outputs.map((output) => output[field])))];
const byOutput = (field, values) =>
  values.filter(Boolean).map((value) => [value, ({ outputs }) => outputs.some((output) => output[field] === value)]);

function verdictTests() {
  const right = ({ outputs }) => outputs.filter((output) => output.verdict === SUCCESS).length;
  const tests = [["any failure", ({ outputs }) => outputs.some(failed)]];
  if (data.models.length > 1) {
    tests.push(
      ["the models disagree", (example) => right(example) > 0 && example.outputs.some(failed)],
      ["all succeed", (example) => right(example) === example.outputs.length],
      ["all fail", ({ outputs }) => outputs.every(failed)],
      ...data.models.map(({ name }, k) =>
        [`only ${name} succeeds`, (example) => right(example) === 1 && example.outputs[k].verdict === SUCCESS]));
  }
  return [...tests, ...byOutput("verdict", [...new Set([SUCCESS, ...data.failures, ...distinct("verdict")])])];
}

const filters = [
  ["verdict", verdictTests()],
  ["fault", byOutput("fault", distinct("fault").sort())],
  ["stage", byOutput("stage", distinct("stage").sort())],
  ...Object.entries(data.families).map(([title, slices]) =>
    [title, slices.map((slice) => [slice, (example) => example.slices.includes(slice)])]),
].filter(([, tests]) => tests.length).map(([name, tests]) => ({ name, tests: new Map(tests) }));

for (const filter of filters) {
  const label = (value) => filter.name in data.families ? value.split("/").at(-1) : value;
  filter.select = element("select", { name: filter.name, onchange: (event) => address.go({ [filter.name]: event.target.value, page: "" }) },
    new Option("all", ""), ...[...filter.tests.keys()].map((value) => new Option(label(value), value)));
  byId("filters").append(element("label", {}, `${filter.name} `, filter.select));
}

// One search is one step in the history, however many letters it takes.
byId("search").oninput = (event) => address.go({ search: event.target.value, page: "" }, { replace: !!address.get("search") });
byId("filters").onsubmit = (event) => event.preventDefault();
byId("clear").onclick = () =>
  address.go(Object.fromEntries(["search", "page", ...filters.map(({ name }) => name)].map((name) => [name, ""])));

// Sets the controls from the address, and returns the examples that pass.
function filtered() {
  const tests = [];
  for (const { name, select, tests: known } of filters) {
    select.value = known.has(address.get(name)) ? address.get(name) : "";
    if (select.value) tests.push(known.get(select.value));
  }
  if (byId("search").value !== address.get("search")) byId("search").value = address.get("search");
  for (const word of address.get("search").toLowerCase().split(/\s+/).filter(Boolean)) {
    tests.push((example) => `${example.key} ${example.text}`.toLowerCase().includes(word));
  }
  return examples.filter((example) => tests.every((test) => test(example)));
}

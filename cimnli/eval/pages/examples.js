// The examples that gallery.py wrote into the page, and their pictures.
const data = JSON.parse(byId("data").textContent);
const [SUCCESS, NOT_JUDGED] = ["success", "not judged"];

const examples = data.rows.map(([key, id, slices, outputs]) => ({
  key,
  id,
  ...data.exhibits.instructions[id],
  slices: slices.map((index) => data.slices[index]),
  outputs: outputs.map(([verdict, fault, reason, stage, boxes, drawn], k) =>
    ({ verdict, fault, reason, stage, boxes, drawn, text: data.wordings[k][id] })),
}));

const failed = (output) => ![SUCCESS, NOT_JUDGED].includes(output.verdict);

// Source, each model's output, and target, as the viewer takes them.
function picturesOf(example) {
  const scene = (name) => name && `${data.folder}/${encodeURIComponent(name)}${data.exhibits.suffix}`;
  const outputs = example.outputs.map((output, k) => ({
    caption: data.models.length > 1 ? data.models[k].name : "output, aligned",
    src: output.drawn && `${data.models[k].folder}/${encodeURIComponent(example.key)}${data.models[k].suffix}`,
    output,
  }));
  return [{ caption: "source", src: scene(example.source) }, ...outputs, { caption: "target", src: scene(example.target) }];
}

function verdictOf(output) {
  const kind = failed(output) ? "failure" : output.verdict === SUCCESS ? "success" : "quiet";
  const details = [output.reason, output.stage && `failed in ${output.stage}`, output.text && `asked “${output.text}”`].filter(Boolean).join("; ");
  return element("span", {}, element("b", { className: kind }, output.verdict), details && ` · ${details}`);
}

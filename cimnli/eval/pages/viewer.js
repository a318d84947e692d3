// One picture at a time, as large as the window allows, with boxes over it. Flipping keeps every pixel in its place.
const viewer = {
  dialog: byId("viewer"),
  shown: null,

  // `pictures` have a caption and a src. `size` is that of the boxes' frame. The page decides what the three events do.
  show(shown) {
    const { title, pictures, view, size, details = [], onflip } = this.shown = shown;
    const { caption, src } = pictures[view], focused = document.activeElement.id;
    byId("viewer-title").textContent = title;
    byId("viewer-frame").style.setProperty("--shape", size[0] / size[1]);
    byId("viewer-frame").replaceChildren(src ? element("img", { src, alt: caption }) : element("p", {}, `${caption}: no image`));
    byId("viewer-views").replaceChildren(...pictures.map((picture, k) =>
      element("button", { id: `view-${k}`, ariaPressed: k === view, onclick: () => onflip(k) }, picture.caption)));
    byId("viewer-details").replaceChildren(...details);
    if (!this.dialog.open) this.dialog.showModal();
    if (!this.dialog.contains(document.activeElement)) {
      (focused.startsWith("view-") || !byId(focused) ? byId(`view-${view}`) : byId(focused)).focus({ preventScroll: true });
    }
  },

  outline(kind, boxes) {
    const [width, height] = this.shown.size, percent = (pixels, side) => `${100 * pixels / side}%`;
    byId("viewer-frame").querySelectorAll(`.${kind}`).forEach((box) => box.remove());
    for (const [left, top, right, bottom] of boxes) {
      const box = element("span", { className: `box ${kind}` });
      box.style.inset = [percent(top, height), percent(width - right, width), percent(height - bottom, height), percent(left, width)].join(" ");
      byId("viewer-frame").append(box);
    }
  },

  close() {
    this.dialog.close();
  },
};

byId("viewer-close").onclick = () => viewer.shown.onclose();
viewer.dialog.oncancel = (event) => { event.preventDefault(); viewer.shown.onclose(); };
viewer.dialog.onkeydown = (event) => {
  if (!viewer.dialog.open) return;  // it keeps the focus for a moment after closing, and that key is the page's
  const { pictures, view, onflip, onstep, onclose } = viewer.shown;
  const flip = (step) => onflip((view + step + pictures.length) % pictures.length);
  const keys = { ArrowLeft: () => flip(-1), ArrowRight: () => flip(1), PageUp: () => onstep?.(-1), PageDown: () => onstep?.(1), Escape: onclose };
  event.stopPropagation();  // the page behind it has keys of its own
  if (event.altKey || event.ctrlKey || event.metaKey || !keys[event.key]) return;
  event.preventDefault();
  keys[event.key]();
};

// A card's pictures, as large as the screen: each frame that saw it, if there is a server, and its close-ups.
const MAX_MAGNIFICATION = 16;
const MIN_BOX_PX = 4; // on the screen; anything less was a click
const CLOSE_UP_PX = { width: 800, height: 400 };
const viewer = {
  card: null, // null while it shows the frames that raised no box
  pictures: [], // each has either a dive and a frame, or the element of a close-up
  index: 0,
  size: CLOSE_UP_PX,
  scale: 1,
  x: 0, // of the picture's middle from the stage's, on the screen
  y: 0,
  loading: null, // the AbortController of the picture that is wanted
};

function openViewer(card) {
  const frames = data.served ? card.boxes.map(([dive, frame, ...box]) => ({ dive, frame, box })) : [];
  const areas = frames.map(({ box: [x0, y0, x1, y1] }) => (x1 - x0) * (y1 - y0));
  const largest = Math.max(areas.indexOf(range(areas)[1]), 0);
  showPictures(card, [...frames, ...closeUps(card).map((element) => ({ element }))], largest);
}

function nearFrames() {
  return data.dives.flatMap((dive) => dive.near_frames ?? []).map(([dive, frame]) => ({ dive, frame }));
}

function showPictures(card, pictures, index) {
  if (!pictures.length) {
    byId("viewer").close(); // or the last card's picture would be judged for this one
    return;
  }
  Object.assign(viewer, { card, pictures });
  byId("viewer-verdicts").hidden = !card;
  if (!byId("viewer").open) byId("viewer").showModal();
  showPicture(index);
}

async function showPicture(index) {
  viewer.loading?.abort();
  viewer.loading = new AbortController();
  viewer.index = clamp(index, 0, viewer.pictures.length - 1);
  const picture = viewer.pictures[viewer.index];
  setDrawing(false);
  byId("draw").hidden = !picture.frame;
  showCaption();
  if (picture.element) {
    present([picture.element], CLOSE_UP_PX);
    return;
  }
  const { signal } = viewer.loading;
  present([html("p", {}, "Reading the recording…")], CLOSE_UP_PX);
  try {
    const image = await loadFrame(picture, signal);
    if (signal.aborted) return;
    present([image, ...boxesIn(picture)], { width: image.naturalWidth, height: image.naturalHeight });
  } catch (error) {
    if (signal.aborted) return;
    const fallback = viewer.card ? closeUps(viewer.card).slice(0, 1) : [];
    present([...fallback, html("p", { class: "remark" }, `No whole frame: ${error.message}`)], CLOSE_UP_PX);
    byId("draw").hidden = true;
  }
}

// The server answers 202 until it has read as far as the frame.
async function loadFrame({ dive, frame }, signal) {
  let response;
  do {
    response = await ask(`frame?${new URLSearchParams({ dive, name: frame })}`, { signal });
  } while (response.status === 202);
  const image = html("img", { src: URL.createObjectURL(await response.blob()), alt: frame, draggable: false });
  await image.decode();
  URL.revokeObjectURL(image.src);
  return image;
}

function boxElement([x0, y0, x1, y1], className) {
  const style = `left:${x0}px;top:${y0}px;width:${x1 - x0}px;height:${y1 - y0}px`;
  return html("span", { class: `box ${className}`, style });
}

// Other cards' boxes are shown too, so that nobody draws round what has been found.
function boxesIn(picture) {
  return data.cards.flatMap((card) =>
    card.boxes
      .filter(([dive, frame]) => dive === picture.dive && frame === picture.frame)
      .map(([, , ...box]) => boxElement(box, card === viewer.card ? "own" : "other")),
  );
}

function showCaption() {
  const { card, pictures, index } = viewer;
  const about = card ? `${cardName(card)} · ${inWords(card.judgement)}` : "Frames with no box, the highest score first";
  const hint = data.served ? "" : " · seafind review shows whole frames";
  const name = pictures[index].frame ?? "close-up";
  byId("caption").textContent = `${about} · ${index + 1} of ${pictures.length}: ${name}${hint}`;
}

function present(elements, size) {
  viewer.size = size;
  byId("sheet").replaceChildren(...elements);
  fitPicture();
}

function fittingScale() {
  const stage = byId("stage");
  return Math.min(stage.clientWidth / viewer.size.width, stage.clientHeight / viewer.size.height);
}

function fitPicture() {
  Object.assign(viewer, { scale: fittingScale(), x: 0, y: 0 });
  placePicture();
}

function placePicture() {
  const { size, scale } = viewer;
  viewer.x = clamp(viewer.x, (-scale * size.width) / 2, (scale * size.width) / 2);
  viewer.y = clamp(viewer.y, (-scale * size.height) / 2, (scale * size.height) / 2);
  const transform = `translate(calc(${viewer.x}px - 50%), calc(${viewer.y}px - 50%)) scale(${scale})`;
  byId("sheet").style.cssText = `width:${size.width}px;height:${size.height}px;transform:${transform};--px:${1 / scale}px`;
}

function zoomPicture(factor, x = 0, y = 0) {
  const scale = clamp(viewer.scale * factor, fittingScale(), MAX_MAGNIFICATION);
  viewer.x = x + ((viewer.x - x) * scale) / viewer.scale;
  viewer.y = y + ((viewer.y - y) * scale) / viewer.scale;
  viewer.scale = scale;
  placePicture();
}

function setDrawing(isOn) {
  byId("draw").setAttribute("aria-pressed", isOn);
  byId("stage").classList.toggle("drawing", isOn);
}

function toggleDrawing() {
  setDrawing(!byId("draw").hidden && !byId("stage").classList.contains("drawing"));
}

function framePoint(event) {
  const sheet = byId("sheet").getBoundingClientRect();
  const x = clamp((event.clientX - sheet.x) / viewer.scale, 0, viewer.size.width);
  const y = clamp((event.clientY - sheet.y) / viewer.scale, 0, viewer.size.height);
  return [Math.round(x), Math.round(y)];
}

function startBox(start) {
  const stage = byId("stage");
  if (!stage.classList.contains("drawing") || !byId("sheet").querySelector(":scope > img")) return;
  start.preventDefault(); // it is no pan
  const picture = viewer.pictures[viewer.index];
  const [x, y] = framePoint(start);
  const boxTo = ([toX, toY]) => [Math.min(x, toX), Math.min(y, toY), Math.max(x, toX), Math.max(y, toY)];
  const outline = byId("sheet").appendChild(boxElement([x, y, x, y], "own"));
  stage.setPointerCapture(start.pointerId);
  stage.onpointermove = (event) => {
    outline.style.cssText = boxElement(boxTo(framePoint(event)), "own").style.cssText;
  };
  stage.onpointerup = (event) => {
    stage.onpointermove = null;
    stage.onpointerup = null;
    setDrawing(false);
    const box = boxTo(framePoint(event));
    if (Math.min(box[2] - box[0], box[3] - box[1]) * viewer.scale < MIN_BOX_PX) outline.remove();
    else addDrawnCard(picture, box);
  };
}

byId("stage").addEventListener("pointerdown", startBox);
followGestures(byId("stage"), {
  zoom: zoomPicture,
  pan(right, down) {
    viewer.x += right;
    viewer.y += down;
    placePicture();
  },
});
byId("viewer").onclose = () => viewer.loading.abort();
addEventListener("resize", fitPicture);

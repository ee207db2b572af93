// The map, in metres. SVG's y runs down, so north is negative.
const LAYERS = ["mosaic", "sidescan coverage", "camera coverage", "track"]; // from the bottom up
const LABELLED_CONTACTS = 40; // the best ones
const MIN_METRES_PER_PX = 0.005;
const FURTHEST_OUT = 4; // times the view that takes in everything

// A path of no length, which its round caps make a dot of the same size at any zoom.
function dot([east, north]) {
  return `M${east},${-north}h0`;
}

// Adds a dive's pictures and track to their layers. Returns the points that the first view must take in.
function drawDive(dive, layers) {
  const shifted = ([east, north]) => [east + dive.shift[0], north + dive.shift[1]];
  const track = dive.track.map(shifted);
  if (track.length) {
    const points = track.map(([east, north]) => `${east},${-north}`);
    layers.get("track").append(svg("path", { class: "track", d: `M${points.join(" ")}` }));
  }
  const corners = [];
  for (const { name, box, url } of dive.layers) {
    const [west, south] = shifted(box);
    const [, , width, height] = box;
    const image = svg("image", { href: url, x: west, y: -south - height, width, height, preserveAspectRatio: "none" });
    layers.get(name).append(image);
    corners.push([west, south], [west + width, south + height]);
  }
  return [...track, ...corners];
}

function addLayer(map, name, layer) {
  const checkbox = html("input", { type: "checkbox", checked: "" });
  checkbox.onchange = () => {
    layer.style.display = checkbox.checked ? "" : "none";
  };
  byId("layers").append(html("label", {}, checkbox, ` ${name}`));
  map.append(layer);
}

// Returns the marks by their cards. A card with no position has none.
function drawContacts(map, labels, onPick) {
  const marks = new Map();
  for (const card of data.cards.filter(({ at }) => at)) {
    const mark = svg("path", { d: dot(card.at) }, svg("title", {}, `${card.id} ${card.kind}`));
    mark.onclick = () => onPick(card);
    map.append(mark);
    marks.set(card, mark);
    if (marks.size <= LABELLED_CONTACTS && !card.near_miss) {
      const [east, north] = card.at;
      labels.append(svg("text", { x: east, y: -north, dx: ".55em", dy: "-.4em" }, `${card.id}`));
    }
  }
  return marks;
}

// Starts with all of the points in view. Returns a function that brings a point into view.
function panAndZoom(map, labels, points) {
  const [west, east] = range(points.map((point) => point[0]));
  const [south, north] = range(points.map((point) => point[1]));
  let x, y, metresPerPx;

  function fittingMetresPerPx() {
    return 1.15 * Math.max((east - west + 1) / map.clientWidth, (north - south + 1) / map.clientHeight);
  }

  // The middle of the view never leaves the survey, so that it cannot be lost.
  function draw() {
    x = clamp(x, west, east);
    y = clamp(y, -north, -south);
    const width = map.clientWidth * metresPerPx;
    const height = map.clientHeight * metresPerPx;
    map.setAttribute("viewBox", `${x - width / 2} ${y - height / 2} ${width} ${height}`);
    labels.setAttribute("font-size", 13 * metresPerPx);
    const barMetres = 10 ** Math.floor(Math.log10(width / 3));
    byId("scale").style.width = `${barMetres / metresPerPx}px`;
    byId("scale").textContent = `${Number(barMetres.toPrecision(1))} m`;
  }

  function fit() {
    x = (west + east) / 2;
    y = -(south + north) / 2;
    metresPerPx = fittingMetresPerPx();
    draw();
  }

  function zoom(factor, right = 0, down = 0) {
    const fitting = fittingMetresPerPx();
    const wanted = clamp(metresPerPx / factor, Math.min(MIN_METRES_PER_PX, fitting), FURTHEST_OUT * fitting);
    x -= right * (wanted - metresPerPx);
    y -= down * (wanted - metresPerPx);
    metresPerPx = wanted;
    draw();
  }

  function pan(right, down) {
    x -= right * metresPerPx;
    y -= down * metresPerPx;
    draw();
  }

  followGestures(map, { pan, zoom });
  byId("map-buttons").append(
    button("+", () => zoom(2), { "aria-label": "Zoom in" }),
    button("−", () => zoom(0.5), { "aria-label": "Zoom out" }),
    button("Fit all", fit),
  );
  addEventListener("resize", draw);
  fit();
  return ([pointEast, pointNorth]) => {
    const offCentre = Math.max(Math.abs(pointEast - x) / map.clientWidth, Math.abs(pointNorth + y) / map.clientHeight);
    if (offCentre / metresPerPx < 0.46) return;
    x = pointEast;
    y = -pointNorth;
    draw();
  };
}

// onPick gets the card whose mark was clicked.
function makeMap(onPick) {
  const map = byId("map");
  const layers = new Map(LAYERS.map((name) => [name, svg("g")]));
  const ground = data.dives.flatMap((dive) => drawDive(dive, layers));
  for (const [name, layer] of layers) {
    if (layer.children.length) addLayer(map, name, layer);
  }

  const halo = svg("path", { class: "halo" });
  const labels = svg("g");
  map.append(halo);
  const marks = drawContacts(map, labels, onPick);
  map.append(labels);

  const points = [...ground, ...[...marks.keys()].map((card) => card.at)];
  byId("chart").hidden = !points.length;
  const bringIntoView = points.length ? panAndZoom(map, labels, points) : null;

  function showVerdict(card) {
    marks.get(card)?.setAttribute("class", `mark ${card.judgement.verdict ?? ""}`);
  }
  data.cards.forEach(showVerdict);
  return {
    showVerdict,
    showOnly(cards) {
      for (const [card, mark] of marks) mark.style.display = cards.has(card) ? "" : "none";
    },
    follow(card) {
      halo.setAttribute("d", card.at ? dot(card.at) : "");
      if (card.at) bringIntoView(card.at);
    },
  };
}

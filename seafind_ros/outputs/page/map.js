// The map, in metres. SVG's y runs down, so north is negative.
const LAYERS = ["mosaic", "sidescan coverage", "camera coverage", "track"]; // from the bottom up
const LABELLED_CONTACTS = 40; // the best ones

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
  document.getElementById("layers").append(html("label", {}, checkbox, ` ${name}`));
  map.append(layer);
}

// Returns each card's mark, or null for a card that has no position.
function drawContacts(map, labels, onPick) {
  return data.cards.map((card, index) => {
    if (!card.at) return null;
    const mark = svg("path", { class: "mark", d: dot(card.at) }, svg("title", {}, `${card.id} ${card.kind}`));
    mark.onclick = () => onPick(index);
    map.append(mark);
    if (index < LABELLED_CONTACTS) {
      const [east, north] = card.at;
      labels.append(svg("text", { x: east, y: -north, dx: ".55em", dy: "-.4em" }, `${card.label ?? card.id}`));
    }
    return mark;
  });
}

// Starts with all of the points in view, and then follows the wheel and the pointer.
function panAndZoom(map, labels, points) {
  const [west, east] = range(points.map((point) => point[0]));
  const [south, north] = range(points.map((point) => point[1]));
  let x = (west + east) / 2;
  let y = -(south + north) / 2;
  let metresPerPx = 1.15 * Math.max((east - west + 1) / map.clientWidth, (north - south + 1) / map.clientHeight);

  function draw() {
    const width = map.clientWidth * metresPerPx;
    const height = map.clientHeight * metresPerPx;
    map.setAttribute("viewBox", `${x - width / 2} ${y - height / 2} ${width} ${height}`);
    labels.setAttribute("font-size", 13 * metresPerPx);
    const barMetres = 10 ** Math.floor(Math.log10(width / 3));
    const bar = document.getElementById("scale");
    bar.style.width = `${barMetres / metresPerPx}px`;
    bar.textContent = `${Number(barMetres.toPrecision(1))} m`;
  }
  // The ground under the pointer stays where it is.
  map.onwheel = (event) => {
    event.preventDefault();
    const box = map.getBoundingClientRect();
    const growth = metresPerPx * (Math.exp(event.deltaY / 400) - 1);
    x -= (event.clientX - box.x - box.width / 2) * growth;
    y -= (event.clientY - box.y - box.height / 2) * growth;
    metresPerPx += growth;
    draw();
  };
  map.onpointermove = (event) => {
    if (!event.buttons) return;
    x -= event.movementX * metresPerPx;
    y -= event.movementY * metresPerPx;
    draw();
  };
  addEventListener("resize", draw);
  draw();
}

// onPick gets the index of the card whose mark was clicked.
function makeMap(onPick) {
  const map = document.getElementById("map");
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

  const points = [...ground, ...data.cards.filter((card) => card.at).map((card) => card.at)];
  document.getElementById("chart").hidden = !points.length;
  if (points.length) panAndZoom(map, labels, points);
  return {
    highlight: (card) => halo.setAttribute("d", card.at ? dot(card.at) : ""),
    colour: (index, verdict) => marks[index]?.setAttribute("class", `mark ${verdict ?? ""}`),
  };
}

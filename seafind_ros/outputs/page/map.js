// The map, in metres. SVG's y runs down, so north is negative.
function makeMap(onPick) {
  const map = document.getElementById("map"), corners = [], groups = new Map();
  const dot = ([east, north]) => `M${east},${-north}h0`;
  const shifted = (dive, [east, north]) => [east + dive.shift[0], north + dive.shift[1]];

  for (const name of ["mosaic", "sidescan coverage", "camera coverage", "track"]) groups.set(name, svg("g"));
  for (const dive of data.dives) {
    for (const { name, box, url } of dive.layers) {
      const [west, south] = shifted(dive, box), [, , width, height] = box;
      groups.get(name).append(svg("image", { href: url, x: west, y: -south - height, width, height, preserveAspectRatio: "none" }));
      corners.push([west, south], [west + width, south + height]);
    }
    const track = dive.track.map((place) => shifted(dive, place));
    if (track.length) groups.get("track").append(svg("path", { class: "track", d: `M${track.map(([e, n]) => `${e},${-n}`).join(" ")}` }));
    corners.push(...track);
  }
  for (const [name, group] of groups) {
    if (!group.children.length) continue;
    const box = html("input", { type: "checkbox", checked: "" });
    box.onchange = () => { group.style.display = box.checked ? "" : "none"; };
    document.getElementById("layers").append(html("label", {}, box, ` ${name}`));
    map.append(group);
  }

  const halo = svg("path", { class: "halo" }), labels = svg("g");
  map.append(halo);
  const marks = data.cards.map((card, index) => {
    if (!card.at) return null;
    const mark = svg("path", { class: "mark", d: dot(card.at) }, svg("title", {}, `${card.id} ${card.kind}`));
    mark.onclick = () => onPick(index);
    map.append(mark);
    if (index < 40) labels.append(svg("text", { x: card.at[0], y: -card.at[1], dx: ".55em", dy: "-.4em" }, `${card.label ?? card.id}`));
    corners.push(card.at);
    return mark;
  });
  map.append(labels);
  document.getElementById("chart").hidden = !corners.length;

  const [west, east] = range(corners.map((c) => c[0])), [south, north] = range(corners.map((c) => c[1]));
  let x = (west + east) / 2, y = -(south + north) / 2;
  let metresPerPx = 1.15 * Math.max((east - west + 1) / map.clientWidth, (north - south + 1) / map.clientHeight);
  function draw() {
    if (!corners.length) return;
    const width = map.clientWidth * metresPerPx, height = map.clientHeight * metresPerPx;
    map.setAttribute("viewBox", `${x - width / 2} ${y - height / 2} ${width} ${height}`);
    labels.setAttribute("font-size", 13 * metresPerPx);
    const bar = 10 ** Math.floor(Math.log10(width / 3)), scale = document.getElementById("scale");
    scale.style.width = `${bar / metresPerPx}px`;
    scale.textContent = `${Number(bar.toPrecision(1))} m`;
  }
  map.onwheel = (event) => {
    event.preventDefault();
    const box = map.getBoundingClientRect(), grown = metresPerPx * (Math.exp(event.deltaY / 400) - 1);
    x -= (event.clientX - box.x - box.width / 2) * grown;
    y -= (event.clientY - box.y - box.height / 2) * grown;
    metresPerPx += grown;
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
  return {
    point: (card) => halo.setAttribute("d", card.at ? dot(card.at) : ""),
    colour: (index, verdict) => marks[index]?.setAttribute("class", `mark ${verdict ?? ""}`),
  };
}

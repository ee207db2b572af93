// The score along each dive, and its frames in the latent space.
function scoreChart(scores) {
  const searched = scores.filter(([, , ok]) => ok);
  if (!searched.length) return null;
  const [low, high] = range(searched.flatMap(([score, threshold]) => [Math.max(score, threshold - 8), threshold]));
  const x = (index) => 24 + (270 * (index + 0.5)) / scores.length;
  const y = (value) => 140 - (130 * Math.max(value - low, 0)) / (high - low || 1);
  const line = (column) => scores.map((row, i) => (row[2] ? `${scores[i - 1]?.[2] ? "L" : "M"}${x(i)},${y(row[column])}h0` : "")).join("");
  const gaps = scores.map((row, i) => (row[2] ? "" : `M${x(i)},10V140`)).join("");
  return html("div", {},
    svg("svg", { class: "scores", viewBox: "0 0 300 150", role: "img", "aria-label": "Score along the dive" },
      svg("path", { d: gaps, stroke: "#f3dfae", "stroke-width": 270 / scores.length }),
      svg("path", { d: line(1), fill: "none", stroke: "#c8401e", "stroke-dasharray": "3 2" }),
      svg("path", { d: line(0), fill: "none", stroke: "#12506b", "stroke-linecap": "round" }),
      [low, high].map((value) => svg("text", { x: 2, y: y(value) + 3 }, value.toFixed(1)))),
    html("p", { class: "legend" }, "Each frame's score along the dive. Dashed: the threshold. Amber: not searched."));
}

function latentChart(latents) {
  if (!latents) return null;
  const [[left, right], [bottom, top]] = [0, 1].map((axis) => range(latents.points.map((point) => point[axis])));
  const dots = latents.points.map(([x, y, rare, boxes, name]) =>
    svg("circle", {
      cx: 8 + (184 * (x - left)) / (right - left || 1), cy: 8 + (134 * (y - bottom)) / (top - bottom || 1), r: 2.4,
      fill: rare ? "#f0a020" : "#7fa8b8", stroke: boxes ? "#c8401e" : "none",
    }, svg("title", {}, name)));
  return html("div", {},
    svg("svg", { class: "latents", viewBox: "0 0 200 150", role: "img", "aria-label": "Frames in the latent space" }, dots),
    html("p", { class: "legend" }, `Frames in the latent space, by ${latents.method}. Amber: at low density. Ringed: with a box.`));
}

document.querySelectorAll(".dive").forEach((section, index) => {
  const { scores, latents } = data.dives[index];
  section.append(html("div", { class: "plots" }, scoreChart(scores), latentChart(latents)));
});

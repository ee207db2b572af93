// The score along each dive, and its frames in the latent space.
const COLOURS = { score: "#12506b", alarm: "#c8401e", gap: "#f3dfae", rare: "#f0a020", usual: "#7fa8b8" };
const SHOWN_BELOW_THRESHOLD = 8; // lower scores lie on the chart's floor

// A function from values between low and high to the pixels from start to start + length.
function linearScale([low, high], start, length) {
  return (value) => start + (length * (value - low)) / (high - low || 1);
}

function chart(className, viewBox, label, legend, ...marks) {
  const picture = svg("svg", { class: className, viewBox, role: "img", "aria-label": label }, ...marks);
  return html("div", {}, picture, html("p", { class: "legend" }, legend));
}

function scoreChart(rows) {
  const frames = rows.map(([score, threshold, searched]) => ({ score, threshold, searched }));
  const shown = frames
    .filter((frame) => frame.searched)
    .flatMap(({ score, threshold }) => [Math.max(score, threshold - SHOWN_BELOW_THRESHOLD), threshold]);
  if (!shown.length) return null;
  const [low, high] = range(shown);
  const width = 270;
  const x = linearScale([-0.5, frames.length - 0.5], 24, width);
  const y = linearScale([low, high], 140, -130);

  // The line breaks at each frame that was not searched. "h0" draws a lone frame as a dot.
  function line(field) {
    const steps = frames.map((frame, index) => {
      if (!frame.searched) return "";
      const command = frames[index - 1]?.searched ? "L" : "M";
      return `${command}${x(index)},${y(Math.max(frame[field], low))}h0`;
    });
    return steps.join("");
  }
  const gaps = frames.map((frame, index) => (frame.searched ? "" : `M${x(index)},10V140`)).join("");
  return chart(
    "scores", "0 0 300 150", "Score along the dive",
    "Each frame's score along the dive. Dashed: the threshold. Amber: not searched.",
    svg("path", { d: gaps, stroke: COLOURS.gap, "stroke-width": width / frames.length }),
    svg("path", { d: line("threshold"), fill: "none", stroke: COLOURS.alarm, "stroke-dasharray": "3 2" }),
    svg("path", { d: line("score"), fill: "none", stroke: COLOURS.score, "stroke-linecap": "round" }),
    [low, high].map((value) => svg("text", { x: 2, y: y(value) + 3 }, value.toFixed(1))),
  );
}

function latentChart(latents) {
  if (!latents) return null;
  const x = linearScale(range(latents.points.map((point) => point[0])), 8, 184);
  const y = linearScale(range(latents.points.map((point) => point[1])), 8, 134);
  const dots = latents.points.map(([first, second, rare, boxes, name]) => {
    const fill = rare ? COLOURS.rare : COLOURS.usual;
    const stroke = boxes ? COLOURS.alarm : "none";
    return svg("circle", { cx: x(first), cy: y(second), r: 2.4, fill, stroke }, svg("title", {}, name));
  });
  return chart(
    "latents", "0 0 200 150", "Frames in the latent space",
    `Frames in the latent space, by ${latents.method}. Amber: at low density. Ringed: with a box.`,
    dots,
  );
}

document.querySelectorAll(".dive").forEach((section, index) => {
  const { scores, latents } = data.dives[index];
  section.append(html("div", { class: "plots" }, scoreChart(scores), latentChart(latents)));
});

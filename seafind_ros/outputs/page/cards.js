// What a card shows of a contact, or of a box that made no contact.
const REASONS = {
  made: "looks made",
  novel: "unlike this dive's seabed",
  both: "looks made, and unlike this dive's seabed",
};

function jpeg(content, alt) {
  return html("img", { src: `data:image/jpeg;base64,${content}`, alt, loading: "lazy" });
}

function pictures(card) {
  const pairs = [];
  if (card.picture) {
    pairs.push(html("div", { class: "pair" }, jpeg(card.picture, "Picture"), jpeg(card.heatmap, "Heatmap")));
  }
  if (card.passes) {
    const attributes = { class: "pair passes", title: "Before, then after; north up" };
    pairs.push(html("div", attributes, jpeg(card.passes, "Before and after")));
  }
  return pairs;
}

function position(card) {
  if (card.map_x_m === null) return `No position: ${card.frames[0]}`;
  if (card.latitude === null) return `No fix: ${card.map_x_m}, ${card.map_y_m} m in ${card.map_frame}`;
  const degrees = `${card.latitude.toFixed(7)}, ${card.longitude.toFixed(7)}`;
  return `${degrees} ± ${card.sigma_m.toFixed(1)} m (${card.navigation})`;
}

function size(card) {
  if (card.length_m === null) return "size unknown";
  const metres = `${card.length_m.toFixed(2)} × ${card.width_m.toFixed(2)} m`;
  return card.seen_whole ? metres : `at least ${metres}`;
}

function depth(card) {
  return card.depth_m === null ? "depth unknown" : `${card.depth_m.toFixed(0)} m deep`;
}

function sightings(card) {
  const sensors = ["camera", "sidescan"].filter((sensor) => card[`${sensor}_sightings`]);
  return sensors.map((sensor) => `${sensor} ${card[`${sensor}_sightings`]}×`).join(", ");
}

function describe(card) {
  if (card.summary) return [html("p", {}, html("b", {}, card.frames[0])), html("p", {}, card.summary)];
  const reason = card.reason in REASONS ? html("p", {}, REASONS[card.reason]) : null;
  if (card.id === null) {
    return [html("p", {}, html("b", {}, card.frames[0]), ` · score ${card.score.toFixed(1)} · no position`), reason];
  }
  const name = html("b", {}, `${card.label ?? card.id} ${card.kind}`);
  const lines = [
    html("p", {}, name, ` · ${card.state} · confidence ${card.confidence.toFixed(2)}`),
    html("p", {}, position(card)),
    html("p", {}, `${size(card)} · ${depth(card)} · ${sightings(card)}`),
    reason,
  ];
  if (data.dives.length > 1) lines.push(html("p", {}, card.dives.join(", ")));
  return lines;
}

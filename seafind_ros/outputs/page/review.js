// The cards, and their review. Verdicts stay in this browser until they are exported.
const storageKey = (card) => `seafind/${card.key}`;
const jpeg = (content, alt) => html("img", { src: `data:image/jpeg;base64,${content}`, alt, loading: "lazy" });
const REASONS = { made: "looks made", novel: "unlike this dive's seabed", both: "looks made, and unlike this dive's seabed" };
let current = 0, unsaved = false;

function describe(card) {
  const reason = card.reason in REASONS && html("p", {}, REASONS[card.reason]);
  if (card.id === null) return [html("p", {}, html("b", {}, card.frames[0]), ` · score ${card.score.toFixed(1)} · no position`), reason];
  const seen = ["camera", "sidescan"].filter((s) => card[`${s}_sightings`]).map((s) => `${s} ${card[`${s}_sightings`]}×`);
  const place = card.latitude === null
    ? `No fix: ${card.map_x_m}, ${card.map_y_m} m in ${card.map_frame}`
    : `${card.latitude.toFixed(7)}, ${card.longitude.toFixed(7)} ± ${card.sigma_m.toFixed(1)} m (${card.navigation})`;
  const size = `${card.seen_whole ? "" : "at least "}${card.length_m.toFixed(2)} × ${card.width_m.toFixed(2)} m`;
  return [
    html("p", {}, html("b", {}, `${card.label ?? card.id} ${card.kind}`), ` · ${card.state} · confidence ${card.confidence.toFixed(2)}`),
    html("p", {}, place),
    html("p", {}, `${size} · ${card.depth_m.toFixed(0)} m deep · ${seen.join(", ")}`),
    reason,
    data.dives.length > 1 && html("p", {}, card.dives.join(", ")),
  ];
}

const articles = data.cards.map((card, index) => {
  try {
    Object.assign(card, JSON.parse(localStorage.getItem(storageKey(card))));
  } catch { /* without storage, the review starts afresh */ }
  const note = html("input", { placeholder: "Note", "aria-label": "Note", maxlength: data.longest });
  note.value = card.note ?? "";
  note.oninput = () => record(index, { note: note.value });
  const buttons = [["Accept", "accepted"], ["Reject", "rejected"]].map(([label, verdict]) =>
    Object.assign(html("button", { tabindex: -1 }, label), { onclick: () => record(index, { verdict: card.verdict === verdict ? null : verdict }) }));
  const article = html("article", {},
    card.picture && html("div", { class: "pair" }, jpeg(card.picture, "Picture"), jpeg(card.heatmap, "Heatmap")),
    card.passes && html("div", { class: "pair passes", title: "Before, then after; north up" }, jpeg(card.passes, "Before and after")),
    describe(card), html("div", { class: "actions" }, buttons, note));
  article.onclick = () => select(index);
  return article;
});
filled(document.getElementById("cards"), {}, articles);
const map = makeMap(select);

function show(index) {
  const { verdict } = data.cards[index];
  for (const name of ["accepted", "rejected"]) articles[index].classList.toggle(name, verdict === name);
  map.colour(index, verdict);
}

function count() {
  const number = (verdict) => data.cards.filter((card) => card.verdict === verdict).length;
  document.getElementById("progress").textContent =
    `${data.cards.length} to review: ${number("accepted")} accepted, ${number("rejected")} rejected`;
}

function record(index, change) {
  const card = Object.assign(data.cards[index], change, { touched: true });
  try {
    localStorage.setItem(storageKey(card), JSON.stringify({ verdict: card.verdict, note: card.note, touched: true }));
  } catch {
    unsaved = true;
  }
  show(index);
  count();
}

function select(index) {
  articles[current].classList.remove("current");
  current = Math.max(0, Math.min(index, articles.length - 1));
  articles[current].classList.add("current");
  articles[current].scrollIntoView({ block: "nearest" });
  map.point(data.cards[current]);
}

function exportReview() {
  const contacts = data.cards.filter((card) => card.touched || card.verdict || card.note).map((card) => (
    { dive: card.dive, id: card.id, verdict: card.verdict ?? null, note: card.note ?? "", frames: card.frames, picture: card.picture }));
  const file = new Blob([JSON.stringify({ format_version: data.format, contacts }, null, 1)], { type: "application/json" });
  html("a", { href: URL.createObjectURL(file), download: "review.json" }).click();
  unsaved = false;
}

const judge = (verdict) => () => { record(current, { verdict }); select(current + 1); };
const keys = {
  j: () => select(current + 1), k: () => select(current - 1),
  arrowright: () => select(current + 1), arrowleft: () => select(current - 1),
  a: judge("accepted"), r: judge("rejected"), u: () => record(current, { verdict: null }),
  n: () => articles[current].querySelector("input").focus(),
  b: () => document.body.classList.toggle("blink"), e: exportReview,
};
addEventListener("keydown", (event) => {
  if (event.target.matches("article input")) {
    if (["Enter", "Escape"].includes(event.key)) event.target.blur();
  } else if (articles.length && !(event.ctrlKey || event.metaKey || event.altKey) && Object.hasOwn(keys, event.key.toLowerCase())) {
    event.preventDefault();
    keys[event.key.toLowerCase()]();
  }
});
addEventListener("beforeunload", (event) => { if (unsaved) event.preventDefault(); });
document.getElementById("export").onclick = exportReview;
data.cards.forEach((_, index) => show(index));
count();
if (articles.length) select(0);

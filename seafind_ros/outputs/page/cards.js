// What a card shows of a contact, of a box that made no contact, or of one that was drawn.
const REASONS = {
  made: "looks made",
  novel: "unlike this dive's seabed",
  both: "looks made, and unlike this dive's seabed",
};
const VERDICTS = { accepted: "✓ accepted", rejected: "✗ rejected" };
// The machine's states, in words that cannot be taken for a person's verdict.
const MACHINE_STATES = { confirmed: "seen again", tentative: "tentative", dismissed: "not seen again" };

function degreesAndMinutes(degrees, [positive, negative], digits) {
  const parts = Math.round(Math.abs(degrees) * 600_000); // ten-thousandths of a minute, so that 60′ never shows
  const whole = String(Math.floor(parts / 600_000)).padStart(digits, "0");
  const minutes = ((parts % 600_000) / 10_000).toFixed(4).padStart(7, "0");
  return `${whole}° ${minutes}′ ${degrees < 0 ? negative : positive}`;
}

function copyable(text) {
  const span = html("span", { class: "position" }, text);
  const copy = button("Copy", async () => {
    getSelection().selectAllChildren(span);
    try {
      await navigator.clipboard.writeText(text);
      copy.textContent = "Copied";
    } catch {
      copy.textContent = "Selected";
    }
  });
  return [span, " ", copy];
}

function position(card) {
  if (card.map_x_m === null) return [html("p", {}, `No position: ${card.frames[0]}`)];
  if (card.latitude === null) return [html("p", {}, `No fix: ${card.map_x_m}, ${card.map_y_m} m in ${card.map_frame}`)];
  const nautical = `${degreesAndMinutes(card.latitude, "NS", 2)}, ${degreesAndMinutes(card.longitude, "EW", 3)}`;
  return [
    html("p", {}, copyable(`${card.latitude.toFixed(7)}, ${card.longitude.toFixed(7)}`)),
    html("p", {}, copyable(nautical)),
    html("p", {}, `± ${card.sigma_m.toFixed(1)} m, in the ${card.navigation} navigation`),
  ];
}

function size(card) {
  if (card.length_m === null) return "size unknown";
  const isChangeOnly = ["appeared", "disappeared"].includes(card.kind) && !card.camera_sightings;
  let metres = `${card.length_m.toFixed(2)} × ${card.width_m.toFixed(2)} m`;
  if (isChangeOnly) metres = `${card.length_m.toFixed(1)} m long`;
  if (card.height_m) metres += `, ${card.height_m.toFixed(1)} m high`;
  return card.seen_whole ? metres : `at least ${metres}`;
}

function depth(card) {
  return card.depth_m === null ? "depth unknown" : `${card.depth_m.toFixed(0)} m deep`;
}

function sightings(card) {
  const sensors = ["camera", "sidescan"].filter((sensor) => card[`${sensor}_sightings`]);
  return sensors.map((sensor) => `${sensor} ${card[`${sensor}_sightings`]}×`).join(", ");
}

function cardName(card) {
  return card.id === null ? card.frames[0] : `${card.id} ${card.kind}`;
}

function atSite(card) {
  const history = card.history ?? (card.site_id ? `contact ${card.site_id} of the site` : "to the site");
  return card.site_status ? html("p", {}, html("b", {}, card.site_status), ` · ${history}`) : html("p", {}, history);
}

function describe(card) {
  const name = html("b", {}, cardName(card));
  const reason = card.reason in REASONS ? html("p", {}, REASONS[card.reason]) : null;
  if (card.drawn) return [html("p", {}, name, " · drawn by hand")];
  if (card.summary) return [html("p", {}, name, ` · ${card.summary}`)];
  if (card.id === null) return [html("p", {}, name, ` · score ${card.score.toFixed(1)} · no position`), reason];
  const state = card.near_miss ? "near miss" : MACHINE_STATES[card.machine_state];
  const lines = [
    html("p", {}, name, ` · confidence ${card.confidence.toFixed(2)}`),
    ...position(card),
    html("p", {}, `${size(card)} · ${depth(card)} · ${sightings(card)} · ${state}`),
    reason,
  ];
  if (card.site_status || card.history) lines.push(atSite(card));
  return lines;
}

function verdictInWords({ verdict }) {
  return VERDICTS[verdict] ?? "not judged";
}

function inWords(judgement) {
  return [verdictInWords(judgement), judgement.label, judgement.note].filter(Boolean).join(" · ");
}

function noteField(card) {
  const note = html("textarea", { rows: 1, placeholder: "Note", "aria-label": "Note", maxlength: data.longest.note });
  note.oninput = () => record(card, { note: note.value }, TYPING_PAUSE_MS);
  return note;
}

function classField(card) {
  const attributes = { list: "classes", placeholder: "Class", "aria-label": "Class", maxlength: data.longest.label };
  const field = html("input", attributes);
  field.onchange = () => judge(card, { label: field.value.trim() });
  return field;
}

// An article stays empty until it nears the screen, so that thousands cost little.
function fillArticle(card) {
  if (card.article.firstChild) return;
  const pictures = html("div", { class: "pictures", title: "Enlarge" }, closeUps(card));
  pictures.onclick = () => openViewer(card);
  const buttons = [
    button("Accept", () => judge(card, { verdict: "accepted" })),
    button("Reject", () => judge(card, { verdict: "rejected" })),
    button("Clear", () => judge(card, { verdict: null })),
    button("More like this", () => showAlike(card)),
  ];
  filled(card.article, {}, [
    pictures,
    html("p", { class: "verdict" }),
    html("p", { class: "remark rival", hidden: "" }),
    describe(card),
    html("div", { class: "actions" }, buttons, classField(card), noteField(card)),
  ]);
  showJudgement(card);
}

function showJudgement(card) {
  const { article, judgement } = card;
  for (const name of Object.keys(VERDICTS)) article.classList.toggle(name, judgement.verdict === name);
  if (!article.firstChild) return;
  if (card.drawn && card.picture && !article.querySelector("img")) article.firstChild.append(...closeUps(card));
  article.querySelector(".verdict").textContent = verdictInWords(judgement);
  const [label, note] = article.querySelectorAll("input, textarea");
  if (label !== document.activeElement) label.value = judgement.label;
  if (note.value !== judgement.note) note.value = judgement.note;
  note.style.height = "";
  if (note.value) note.style.height = `${note.scrollHeight + 2}px`;
  showRival(card, article.querySelector(".rival"));
}

function showRival(card, remark) {
  remark.hidden = !card.rival;
  if (!card.rival) return;
  const { verdict, label, note } = card.rival;
  remark.replaceChildren(
    `Another judgement was stored meanwhile, and is shown. Yours was: ${inWords(card.rival)} `,
    button("Use mine", () => judge(card, { verdict, label, note })),
    button("Keep stored", () => record(card, {})),
  );
}

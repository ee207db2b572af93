// The review of the cards. Verdicts and notes stay in this browser until they are exported.
let current = 0;
let unsaved = false; // whether the browser has refused to store a change since the last export

function storageKey(card) {
  return `seafind/${card.key}`;
}

function restore(card) {
  try {
    Object.assign(card, JSON.parse(localStorage.getItem(storageKey(card))));
  } catch {
    // Without storage, the review starts afresh.
  }
}

function record(index, change) {
  const card = Object.assign(data.cards[index], change, { touched: true });
  try {
    localStorage.setItem(storageKey(card), JSON.stringify({ verdict: card.verdict, note: card.note, touched: true }));
  } catch {
    unsaved = true;
  }
  showVerdict(index);
  showProgress();
}

// A second click takes the verdict back.
function verdictButton(index, label, verdict) {
  const button = html("button", { tabindex: -1 }, label);
  button.onclick = () => record(index, { verdict: data.cards[index].verdict === verdict ? null : verdict });
  return button;
}

function makeArticle(card, index) {
  const note = html("input", { placeholder: "Note", "aria-label": "Note", maxlength: data.longest });
  note.value = card.note ?? "";
  note.oninput = () => record(index, { note: note.value });
  const buttons = [verdictButton(index, "Accept", "accepted"), verdictButton(index, "Reject", "rejected")];
  const article = html("article", {}, pictures(card), describe(card), html("div", { class: "actions" }, buttons, note));
  article.onclick = () => select(index);
  return article;
}

function showVerdict(index) {
  const { verdict } = data.cards[index];
  for (const name of ["accepted", "rejected"]) articles[index].classList.toggle(name, verdict === name);
  map.colour(index, verdict);
}

function showProgress() {
  const count = (verdict) => data.cards.filter((card) => card.verdict === verdict).length;
  document.getElementById("progress").textContent =
    `${data.cards.length} to review: ${count("accepted")} accepted, ${count("rejected")} rejected`;
}

function select(index) {
  articles[current].classList.remove("current");
  current = Math.max(0, Math.min(index, articles.length - 1));
  articles[current].classList.add("current");
  articles[current].scrollIntoView({ block: "nearest" });
  map.highlight(data.cards[current]);
}

function judgeAndMoveOn(verdict) {
  record(current, { verdict });
  select(current + 1);
}

function exportReview() {
  const reviewed = data.cards.filter((card) => card.touched || card.verdict || card.note);
  const contacts = reviewed.map((card) => ({
    dive: card.dive,
    id: card.id,
    verdict: card.verdict ?? null,
    note: card.note ?? "",
    frames: card.frames,
    picture: card.picture,
  }));
  const text = JSON.stringify({ format_version: data.format, contacts }, null, 1);
  const file = new Blob([text], { type: "application/json" });
  html("a", { href: URL.createObjectURL(file), download: "review.json" }).click();
  unsaved = false;
}

const KEYS = new Map([
  ["j", () => select(current + 1)],
  ["k", () => select(current - 1)],
  ["arrowright", () => select(current + 1)],
  ["arrowleft", () => select(current - 1)],
  ["a", () => judgeAndMoveOn("accepted")],
  ["r", () => judgeAndMoveOn("rejected")],
  ["u", () => record(current, { verdict: null })],
  ["n", () => articles[current].querySelector("input").focus()],
  ["b", () => document.body.classList.toggle("blink")],
  ["e", exportReview],
]);

function onKey(event) {
  if (event.target.matches("article input")) {
    if (["Enter", "Escape"].includes(event.key)) event.target.blur();
    return;
  }
  const action = KEYS.get(event.key.toLowerCase());
  const isBrowserShortcut = event.ctrlKey || event.metaKey || event.altKey;
  if (action && articles.length && !isBrowserShortcut) {
    event.preventDefault();
    action();
  }
}

data.cards.forEach(restore);
const articles = data.cards.map(makeArticle);
filled(document.getElementById("cards"), {}, articles);
const map = makeMap(select);
data.cards.forEach((_, index) => showVerdict(index));
showProgress();
if (articles.length) select(0);

addEventListener("keydown", onKey);
addEventListener("beforeunload", (event) => {
  if (unsaved) event.preventDefault();
});
document.getElementById("export").onclick = exportReview;

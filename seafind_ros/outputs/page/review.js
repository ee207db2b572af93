// The list of cards, and what the keys and buttons do.
const undoable = []; // each is a card, with what a change replaced
let shown = [];
let current = null;

function judge(card, change) {
  const fields = Object.keys(change);
  if (!card.rival && fields.every((field) => change[field] === card.judgement[field])) return;
  undoable.push({ card, was: Object.fromEntries(fields.map((field) => [field, card.judgement[field]])) });
  record(card, change);
}

function undo() {
  if (!undoable.length) return;
  const { card, was } = undoable.pop();
  record(card, was);
  reveal(card);
}

// No key judges a card that the viewer hides.
function judgeAndMoveOn(change) {
  if (!current || (byId("viewer").open && !viewer.card)) return;
  judge(current, change);
  move(1);
}

function acceptAs(label) {
  if (label) judgeAndMoveOn({ verdict: "accepted", label });
}

function select(card) {
  if (card === current) return;
  current?.article.classList.remove("current");
  current = card;
  if (!card) return;
  fillArticle(card);
  card.article.classList.add("current");
  map.follow(card);
  if (byId("viewer").open && viewer.card) openViewer(card);
}

// Selects a card and scrolls to it, even one that the filters hid.
function reveal(card) {
  if (!shown.includes(card)) {
    shown.push(card);
    byId("cards").append(card.article);
  }
  select(card);
  card.article.scrollIntoView({ block: "nearest" });
}

function move(step) {
  if (byId("viewer").open && !viewer.card) showPicture(viewer.index + step);
  else if (current) reveal(shown[clamp(shown.indexOf(current) + step, 0, shown.length - 1)]);
}

// A card that is judged stays where it is until the filters change, so that the list does not jump.
function showCards() {
  shown = chosenCards();
  const list = document.createDocumentFragment();
  for (const card of shown) list.append(card.article);
  if (!shown.length) list.append(html("p", {}, data.cards.length ? "No card fits the filters." : "Nothing was found."));
  byId("cards").replaceChildren(list);
  byId("cards").scrollTop = 0;
  byId("alike").hidden = !alikeTo;
  map.showOnly(new Set(shown));
  select(shown[0] ?? null);
}

function showAlike(card) {
  alikeTo = card;
  showCards();
}

function showProgress() {
  const count = (filter) => data.cards.filter(FILTERS[filter]).length;
  byId("progress").textContent = `${count("all")} to review: ${count("accepted")} accepted, ${count("rejected")} rejected`;
  if (data.served) byId("saved").textContent = unsaved.size ? "Saving…" : "Saved";
  const troubles = [];
  if (saveFault && unsaved.size) troubles.push(`${unsaved.size} judgements are not saved: ${saveFault}. Export the review.`);
  if (count("conflicts")) troubles.push(`${count("conflicts")} of yours conflict with stored ones: show the conflicts.`);
  for (const banner of document.querySelectorAll(".trouble")) banner.textContent = troubles.join(" ");
}

function addArticle(card) {
  card.article = html("article");
  card.article.card = card;
  card.article.onclick = () => select(card);
  card.article.addEventListener("focusin", () => select(card));
  nearScreen.observe(card.article);
  showJudgement(card);
}

function addDrawnCard({ dive, frame }, box) {
  const drawn = crypto.randomUUID();
  const judgement = { verdict: null, label: "", note: "", time_ms: 0, replaces: [] };
  const place = { dive, frames: [frame], box_px: box, boxes: [[dive, frame, ...box]] };
  const card = { key: `drawn/${drawn}`, drawn, id: null, judgement, looks: [], ...place };
  data.cards.push(card);
  addArticle(card);
  judge(card, { verdict: "accepted" });
  reveal(card);
}

function blink() {
  const isOn = document.body.classList.toggle("blink");
  for (const element of document.querySelectorAll("[data-key=b]")) element.setAttribute("aria-pressed", isOn);
  const closeUp = viewer.pictures.findIndex((picture) => picture.element);
  if (isOn && byId("viewer").open && viewer.index < closeUp) showPicture(closeUp);
}

function focusField(selector) {
  byId("viewer").close();
  const field = current?.article.querySelector(selector);
  field?.focus();
  if (field?.matches("input")) field.select(); // a class is replaced, and a note is added to
}

function inViewer(action) {
  return () => byId("viewer").open && action();
}

// Buttons name their key, and do what it does.
const KEYS = new Map([
  ["j", () => move(1)],
  ["k", () => move(-1)],
  ["arrowright", () => move(1)],
  ["arrowleft", () => move(-1)],
  ["a", () => judgeAndMoveOn({ verdict: "accepted" })],
  ["r", () => judgeAndMoveOn({ verdict: "rejected" })],
  ["x", () => judgeAndMoveOn({ verdict: null })],
  ...[..."123456789"].map((digit) => [digit, () => acceptAs(classes[digit - 1])]),
  ["u", undo],
  ["n", () => focusField("textarea")],
  ["c", () => focusField("input")],
  ["m", () => showAlike(alikeTo ? null : current)],
  ["b", blink],
  ["v", () => (byId("viewer").open ? byId("viewer").close() : current && openViewer(current))],
  ["f", () => data.served && showPictures(null, nearFrames(), 0)],
  [".", inViewer(() => showPicture(viewer.index + 1))],
  [",", inViewer(() => showPicture(viewer.index - 1))],
  ["+", inViewer(() => zoomPicture(2))],
  ["-", inViewer(() => zoomPicture(0.5))],
  ["d", inViewer(toggleDrawing)],
  ["e", exportReview],
]);
const REPEATING_KEYS = ["j", "k", "arrowright", "arrowleft", ".", ","]; // a held key must not judge unseen cards

function onKey(event) {
  const key = event.key.toLowerCase();
  if (event.target.matches("textarea, input:not([type=checkbox])")) {
    if (!event.isComposing && (key === "escape" || (key === "enter" && !event.shiftKey))) {
      event.preventDefault();
      event.target.blur();
    }
    return;
  }
  const isBrowserShortcut = event.ctrlKey || event.metaKey || event.altKey;
  if (!KEYS.has(key) || isBrowserShortcut) return;
  event.preventDefault();
  if (!event.repeat || REPEATING_KEYS.includes(key)) KEYS.get(key)();
}

const nearScreen = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => fillArticle(entry.target.card)),
  { root: byId("cards"), rootMargin: "800px" },
);
const map = makeMap(reveal);
data.cards.forEach(addArticle);
[...new Set(data.cards.map((card) => card.judgement.label))].sort().forEach(addClass);
showCards();
showProgress();

judgementListeners.push((card) => {
  addClass(card.judgement.label);
  showJudgement(card);
  map.showVerdict(card);
  showProgress();
  if (byId("viewer").open) showCaption();
});
addEventListener("keydown", onKey);
for (const element of document.querySelectorAll("[data-key]")) element.onclick = KEYS.get(element.dataset.key);
// These stay on their card, since the second click of a double click would judge the next one unseen.
for (const element of document.querySelectorAll("[data-verdict]")) {
  element.onclick = () => judge(viewer.card, { verdict: element.dataset.verdict });
}
for (const id of ["show", "class", "search"]) byId(id).oninput = () => showAlike(null);
if (data.served) byId("near-frames").hidden = !nearFrames().length;

// Which cards are shown, and in what order.
const FILTERS = {
  all: (card) => !card.near_miss || isGiven(card.judgement),
  unjudged: (card) => !card.near_miss && !card.judgement.verdict,
  accepted: (card) => card.judgement.verdict === "accepted",
  rejected: (card) => card.judgement.verdict === "rejected",
  near: (card) => card.near_miss,
  conflicts: (card) => card.rival,
};
let alikeTo = null; // the card by whose looks the others are sorted

function searchedText(card) {
  const { label, note } = card.judgement;
  return [cardName(card), label, note, card.site_status, ...(card.dives ?? [])].join(" ").toLowerCase();
}

function unlikeness(card) {
  if (card === alikeTo) return -1;
  const isComparable = card.looks.length === alikeTo.looks.length && Boolean(card.picture) === Boolean(alikeTo.picture);
  if (!isComparable) return Number.MAX_VALUE;
  return Math.hypot(...card.looks.map((value, index) => value - alikeTo.looks[index]));
}

// "More like this" takes in the near misses too.
function chosenCards() {
  if (alikeTo) {
    const ranked = data.cards.map((card) => ({ card, distance: unlikeness(card) }));
    return ranked.sort((one, other) => one.distance - other.distance).map(({ card }) => card);
  }
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const label = byId("class").value;
  return data.cards
    .filter(FILTERS[byId("show").value])
    .filter((card) => !label || card.judgement.label === label)
    .filter((card) => words.every((word) => searchedText(card).includes(word)));
}

// A class keeps its number key for as long as the page is open.
const classes = [];

function addClass(label) {
  if (!label || classes.includes(label)) return;
  classes.push(label);
  byId("classes").append(html("option", { value: label }));
  byId("class").append(html("option", { value: label }, label));
  if (classes.length > 9) return;
  const key = html("kbd", {}, `${classes.length}`);
  byId("class-keys").append(button([key, ` ${label}`], () => acceptAs(label), { title: `Accept as ${label}` }));
}

// A card's close-ups. Each is a pair, which lies side by side until it blinks.
function jpeg(content, alt) {
  return html("img", { src: `data:image/jpeg;base64,${content}`, alt, draggable: false });
}

function figure(caption, ...children) {
  return html("figure", {}, children, html("figcaption", {}, caption));
}

function cameraPair(card) {
  // A target of seafind detect has its outline where a camera's has its heatmap.
  const [first, second] = card.summary ? ["sidescan", "outline"] : ["picture", "heatmap"];
  const heatmap = card.heatmap && figure(second, jpeg(card.heatmap, second));
  return html("div", { class: "pair" }, figure(first, jpeg(card.picture, first)), heatmap);
}

// A round length of up to a third of the width, for a figure that shows this fraction of its picture.
function scaleBar(image, pixelM, fraction = 1) {
  const bar = html("span", { class: "bar" });
  image.addEventListener("load", () => {
    const sideM = fraction * image.naturalWidth * pixelM;
    const lengthM = [0.5, 1, 2, 5, 10, 20, 50].findLast((metres) => metres <= sideM / 3) ?? 0.2;
    bar.style.width = `${(100 * lengthM) / sideM}%`;
    bar.textContent = `${lengthM} m`;
  });
  return bar;
}

// The stored picture is before and after side by side, each with the object in its middle.
function sidescanPair(card) {
  const halves = ["before", "after"].map((name) => {
    const image = jpeg(card.passes, name);
    return figure(name, image, html("span", { class: "reticle" }), scaleBar(image, card.sonar.pixel_m, 0.5));
  });
  return html("div", { class: "pair passes", title: "North is up. Blue is no data." }, halves);
}

// The target lies a third of the way across, and its shadow falls to the right.
function targetPicture(card) {
  const image = jpeg(card.passes, "sidescan");
  const marks = [html("span", { class: "reticle" }), scaleBar(image, card.sonar.pixel_m)];
  return html("div", { class: "pair target", title: "Blue is no data." }, figure("sidescan", image, ...marks));
}

function closeUps(card) {
  const pairs = [];
  if (card.picture) pairs.push(cameraPair(card));
  if (card.passes && card.sonar) pairs.push(card.sonar.is_pair ? sidescanPair(card) : targetPicture(card));
  return pairs;
}

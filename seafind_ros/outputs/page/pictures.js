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

// A round length of up to a third of the picture's side, which is as long as the picture is high.
function scaleBar(image, pixelM) {
  const bar = html("span", { class: "bar" });
  image.addEventListener("load", () => {
    const sideM = image.naturalHeight * pixelM;
    const lengthM = [0.5, 1, 2, 5, 10, 20].findLast((metres) => metres <= sideM / 3) ?? 0.2;
    bar.style.width = `${(100 * lengthM) / sideM}%`;
    bar.textContent = `${lengthM} m`;
  });
  return bar;
}

// The stored picture is before and after side by side, each with the object in its middle.
function sidescanPair(card) {
  const halves = ["before", "after"].map((name) => {
    const image = jpeg(card.passes, name);
    return figure(name, image, html("span", { class: "reticle" }), scaleBar(image, card.sonar_pixel_m));
  });
  return html("div", { class: "pair passes", title: "North is up. Blue is no data." }, halves);
}

function closeUps(card) {
  const pairs = [];
  if (card.picture) pairs.push(cameraPair(card));
  if (card.passes && card.kind === "target") {
    pairs.push(html("div", { class: "pair" }, figure("sidescan", jpeg(card.passes, "sidescan"))));
  } else if (card.passes) {
    pairs.push(sidescanPair(card));
  }
  return pairs;
}

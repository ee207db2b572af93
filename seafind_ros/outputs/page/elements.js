// The report's data, and what the other scripts build their elements with.
"use strict";
const data = JSON.parse(document.getElementById("data").textContent);

// Children are added as nodes or as text, never as markup. One that is null, false or empty is left out.
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat()) {
    if (child) element.append(child);
  }
  return element;
}

function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

// The least and the greatest. A long array would overflow the stack if it were spread into Math.min.
function range(values) {
  let low = Infinity;
  let high = -Infinity;
  for (const value of values) {
    low = Math.min(low, value);
    high = Math.max(high, value);
  }
  return [low, high];
}

function clamp(value, low, high) {
  return Math.max(low, Math.min(value, high));
}

function byId(id) {
  return document.getElementById(id);
}

function button(label, onClick, attributes = {}) {
  const element = html("button", { type: "button", ...attributes }, label);
  element.onclick = onClick;
  return element;
}

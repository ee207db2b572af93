// Panning and zooming by mouse, wheel and fingers, for the map and for pictures.
const WHEEL_PX_PER_E = 400;
const WHEEL_LINE_PX = 30;

// pan gets a movement in pixels. zoom gets a factor, and the point that is to stay still, from the element's middle.
function followGestures(element, { pan, zoom }) {
  const pointers = new Map();

  function zoomAbout(factor, x, y) {
    const box = element.getBoundingClientRect();
    zoom(factor, x - box.x - box.width / 2, y - box.y - box.height / 2);
  }

  function onWheel(event) {
    event.preventDefault();
    const px = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? event.deltaY : event.deltaY * WHEEL_LINE_PX;
    zoomAbout(Math.exp(-px / WHEEL_PX_PER_E), event.clientX, event.clientY);
  }

  // With two fingers down, the ground under the one that is still stays under it.
  function onMove(event) {
    const was = pointers.get(event.pointerId);
    if (!was) return;
    pointers.set(event.pointerId, event);
    const other = [...pointers.values()].find((pointer) => pointer !== event);
    if (!other) {
      pan(event.clientX - was.clientX, event.clientY - was.clientY);
      return;
    }
    const gap = (pointer) => Math.hypot(pointer.clientX - other.clientX, pointer.clientY - other.clientY) || 1;
    zoomAbout(gap(event) / gap(was), other.clientX, other.clientY);
  }

  element.addEventListener("wheel", onWheel, { passive: false });
  element.addEventListener("pointerdown", (event) => {
    if (!event.defaultPrevented && event.button === 0) pointers.set(event.pointerId, event);
  });
  addEventListener("pointermove", onMove);
  for (const type of ["pointerup", "pointercancel"]) addEventListener(type, (event) => pointers.delete(event.pointerId));
}

// A flight in Leaflet. A place is metres from its origin: `lat` north and `lng` east.

import { ask, fields, isTyping, toast } from "./common.js";

const RAMP = ["#ffffb2", "#fecc5c", "#fd8d3c", "#f03b20", "#99001f"];
const NAMES = { damaged_pct: "damaged, %", covered_pct: "covered, %", count: "all marks" };

const $ = (selector) => document.querySelector(selector);
const flight = JSON.parse($("#start").textContent);
const query = $("#flight").dataset.query;
const nameOf = (trait) => NAMES[trait] ?? trait.replace(/^count_/, "");

async function change(address, method, body) {
  await ask(`/api/flight/${address}`, method, body);
  location.reload();
}

function element(tag, textContent, ...children) {
  const made = Object.assign(document.createElement(tag), { textContent });
  made.append(...children);
  return made;
}

function colourAt(share) {
  const at = Math.min(Math.floor(share * (RAMP.length - 1)), RAMP.length - 2);
  return `color-mix(in oklab, ${RAMP[at]}, ${RAMP[at + 1]} ${100 * (share * (RAMP.length - 1) - at)}%)`;
}

function showMap() {
  const [west, south, east, north] = flight.bounds;
  const bounds = L.latLngBounds([south, west], [north, east]);
  const settings = { minZoom: -6, maxZoom: 12, zoomSnap: 0, attributionControl: false, keyboard: false };
  const map = L.map("map", { crs: L.CRS.Simple, preferCanvas: flight.plots.length > 2000, ...settings });
  const own = `${query}&${new URLSearchParams({ stamp: flight.stamp })}`;
  const tiles = { tileSize: flight.tile, minZoom: -8, maxZoom: 14, bounds };
  L.tileLayer(`/map/tiles/{z}/{x}/{y}.webp?${own}`, tiles).addTo(map);
  L.control.scale({ imperial: false }).addTo(map);
  const plots = L.featureGroup(flight.plots.map((plot) => Object.assign(L.polygon(plot.rings), { plot })));
  map.fitBounds(flight.plots.length ? plots.getBounds().extend(bounds) : bounds, { animate: false });
  plots.addTo(map);

  let under = null;
  plots.on("click", ({ layer }) => (under = layer.plot.figures));
  map.on("click", ({ latlng }) => {
    const figures = under;
    under = null;
    if ($("#map").classList.contains("aligning")) return;
    const link = element("a", "Open the photo");
    link.href = `/map/photo?${own}&east=${latlng.lng}&north=${latlng.lat}`;
    map.openPopup(element("div", "", ...(figures ? describe(figures) : []), link), latlng);
  });
  if (flight.plots.length) {
    colourPlots(plots);
    $("#align").onclick = () => align(map, plots);
  }
}

function describe({ plot, status, ...figures }) {
  const known = Object.entries(figures).filter(([, value]) => value !== null);
  const lines = known.map(([trait, value]) => element("div", `${nameOf(trait)}: `, element("b", value)));
  return [element("h2", `Plot ${plot}`), ...(status === "complete" ? [] : [element("div", status)]), ...lines];
}

function colourPlots(plots) {
  const all = flight.plots.map((plot) => plot.figures);
  const traits = new Set(["damaged_pct", "count", ...Object.keys(all[0]).slice(2)]);
  const known = [...traits].filter((trait) => all.some((figures) => figures[trait] !== null));
  $("#trait").append(...known.map((trait) => new Option(nameOf(trait), trait)));
  $("#ramp").style.background = `linear-gradient(in oklab to right, ${RAMP})`;
  const paint = () => {
    const trait = $("#trait").value;
    // A count of part of a plot is not one to compare.
    const valueOf = (figures) => (figures.status === "complete" || trait === "covered_pct" ? figures[trait] : null) ?? null;
    const values = all.map(valueOf).filter((value) => value !== null).sort((a, b) => a - b);
    const [least, most] = [values[0], values.at(-1)];
    $("#legend").hidden = !values.length;
    $("#trait").closest(".row").hidden = !known.length;
    [$("#least").textContent, $("#most").textContent] = [least, most];
    plots.eachLayer((layer) => {
      const value = valueOf(layer.plot.figures);
      const fillColor = value === null ? "#888" : colourAt((value - least) / (most - least || 1));
      const fillOpacity = value !== null && $("#fill").checked ? 0.7 : 0;
      layer.setStyle({ color: "#fff", weight: 1.5, dashArray: value === null ? "5 5" : null, fillColor, fillOpacity });
    });
  };
  $("#trait").onchange = $("#fill").onchange = paint;
  paint();
}

// The plots follow two pins, as a whole: moved, turned and stretched.
function align(map, plots) {
  for (const id of ["#align", "#save", "#cancel", "#hint"]) $(id).hidden = id === "#align";
  $("#map").classList.add("aligning");
  map.closePopup();
  plots.setStyle({ fillOpacity: 0, color: "#0ff", weight: 2, dashArray: null });
  const corners = flight.plots.flatMap((plot) => plot.rings[0][0]).map((corner) => L.latLng(corner));
  const farthestFrom = (from) => corners.reduce((a, b) => (map.distance(from, b) > map.distance(from, a) ? b : a));
  const homes = [farthestFrom(corners[0]), farthestFrom(farthestFrom(corners[0]))];
  const icon = L.divIcon({ className: "pin", iconSize: [18, 18] });
  const pins = homes.map((home) => L.marker(home, { icon, draggable: true }).addTo(map));

  const movement = () => {
    const [[x, y], [u, v]] = [homes, pins.map((pin) => pin.getLatLng())].map(([a, b]) => [b.lng - a.lng, b.lat - a.lat]);
    const [re, im] = [(u * x + v * y) / (x * x + y * y), (v * x - u * y) / (x * x + y * y)];
    const [from, to] = [homes[0], pins[0].getLatLng()];
    return { turn: [re, im], shift: [to.lng - re * from.lng + im * from.lat, to.lat - im * from.lng - re * from.lat] };
  };
  const redraw = () => {
    const { turn: [re, im], shift } = movement();
    const moved = ([north, east]) => [im * east + re * north + shift[1], re * east - im * north + shift[0]];
    plots.eachLayer((layer) => layer.setLatLngs(layer.plot.rings.map((part) => part.map((ring) => ring.map(moved)))));
  };
  const nudge = (east, north) => {
    for (const pin of pins) pin.setLatLng([pin.getLatLng().lat + north, pin.getLatLng().lng + east]);
    redraw();
  };
  for (const pin of pins) pin.on("drag", redraw);

  let held = null;
  plots.on("mouseover", () => map.dragging.disable());
  plots.on("mouseout", () => held || map.dragging.enable());
  plots.on("mousedown", ({ latlng }) => (held = latlng));
  map.on("mousemove", ({ latlng }) => {
    if (!held) return;
    nudge(latlng.lng - held.lng, latlng.lat - held.lat);
    held = latlng;
  });
  addEventListener("mouseup", () => (held = null));
  addEventListener("keydown", (event) => {
    const way = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key];
    if (way && !isTyping(event)) nudge(...way.map((step) => step / 2 ** map.getZoom()));
  });
  $("#save").onclick = () => change(`adjustment?${query}`, "PUT", movement());
  $("#cancel").onclick = () => location.reload();
}

if (flight) showMap();
$("#flights")?.addEventListener("change", (event) => event.currentTarget.submit());
$("#survey")?.addEventListener("click", ({ target }) => {
  Object.assign(target, { disabled: true, textContent: "Counting…" });
  change(`survey?${query}`, "POST");
});
$("#buffer")?.addEventListener("submit", (event) => {
  event.preventDefault();
  const metres = Number(fields(event.target).buffer_m.replace(",", "."));
  if (Number.isNaN(metres)) toast("The edge is a number of metres, such as 0.2", true);
  else change(`adjustment?${query}`, "PUT", { buffer_m: metres });
});
$("#plots [type=file]")?.addEventListener("change", ({ target }) => {
  const { file, ...given } = fields(target.form);
  change(`plots?${query}&${new URLSearchParams({ ...given, file: file.name })}`, "PUT", file).finally(() => (target.value = ""));
});

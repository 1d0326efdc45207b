// The photo in Leaflet, with its outlines and marks. Points are [x, y] in the photo's pixels.

const ORGAN = "#ffd60a";
const UNSURE = 0.6;

const toPlace = ([x, y]) => L.latLng(y, x);
const placesOf = ({ outline, gaps }) => [outline, ...(gaps ?? [])].map((ring) => ring.map(toPlace));
export const cornersOf = ([x0, y0], [x1, y1]) => [[x0, y0], [x1, y0], [x1, y1], [x0, y1]];

export class Viewer {
  // `on` has `ground(point)`, `pick(thing)`, `remove(thing)` and `reshape(thing, rings)`.
  constructor(element, photo, on) {
    Object.assign(this, { photo, on, colours: new Map(photo.colours), drawing: null });
    const crs = L.extend({}, L.CRS.Simple, { transformation: new L.Transformation(1, 0, 1, 0) });
    const bounds = L.latLngBounds([0, 0], [photo.height, photo.width]);
    this.map = L.map(element, {
      crs,
      minZoom: -8,
      maxZoom: 3,
      zoomSnap: 0,
      wheelPxPerZoomLevel: 90,
      attributionControl: false,
      doubleClickZoom: false,
      renderer: L.canvas({ tolerance: 3 }),
      maxBounds: bounds.pad(1),
    }).fitBounds(bounds, { animate: false });
    this.map.setMinZoom(this.map.getZoom() - 1);
    const tiles = { tileSize: photo.tile, minZoom: -9, minNativeZoom: -8, maxNativeZoom: 0, bounds };
    L.tileLayer(`/photos/${photo.id}/tiles/{z}/{x}/{y}.jpg`, tiles).addTo(this.map);
    // In SVG an unfilled outline takes clicks on its line alone.
    this.map.createPane("organs").style.zIndex = 450;
    this.lines = L.svg({ pane: "organs" });
    this.layers = L.layerGroup().addTo(this.map);
    this.map.on("click", ({ latlng }) => {
      if (!this.isDrawing() && bounds.contains(latlng)) on.ground([latlng.lng, latlng.lat]);
    });
    this.map.on("draw:drawstop", () => (this.stoppedAt = Date.now()));
    this.map.on("draw:created", ({ layer }) => this.onDrawn(this.ringsOf(layer).outline));
  }

  // The click that ends a drawing reaches the map too.
  isDrawing() {
    return this.drawing?.enabled() || Date.now() - this.stoppedAt < 250;
  }

  draw(kind, colour, onDrawn) {
    this.drawing?.disable();
    const shapeOptions = { color: colour ?? ORGAN, weight: 2, opacity: 1, fill: false };
    const icon = L.divIcon({ iconSize: [10, 10], className: "leaflet-div-icon leaflet-editing-icon" });
    this.drawing = new L.Draw[kind](this.map, { shapeOptions, showArea: false, icon, touchIcon: icon });
    this.onDrawn = onDrawn;
    this.drawing.enable();
  }

  ringsOf(layer) {
    const within = (value, most) => Math.round(10 * Math.min(Math.max(value, 0), most)) / 10;
    const toPoint = ({ lng, lat }) => [within(lng, this.photo.width), within(lat, this.photo.height)];
    const [outline, ...gaps] = layer.getLatLngs().map((ring) => ring.map(toPoint));
    return { outline, gaps };
  }

  show({ organs, marks }, picked) {
    this.layers.eachLayer((layer) => layer.editing.disable());
    this.layers.clearLayers();
    this.hovered = null;
    for (const organ of organs) {
      const style = { color: ORGAN, weight: 3, fill: false, renderer: this.lines };
      // A frame's ground is its survey's to draw.
      if (this.photo.hasGround) L.polygon(placesOf(organ), { ...style, interactive: false }).addTo(this.layers);
      else this.add(organ, L.polygon(placesOf(organ), style), picked);
    }
    for (const mark of marks) {
      const dashArray = mark.confidence < UNSURE ? "4 4" : null;
      const style = { color: this.colours.get(mark.name), weight: 2, dashArray, fillOpacity: mark === picked ? 0.25 : 0 };
      const layer = this.photo.outlinesMarks ? L.polygon(placesOf(mark), style) : L.rectangle(placesOf(mark)[0], style);
      this.add(mark, layer, picked);
    }
  }

  add(thing, layer, picked) {
    const act = (action) => (event) => {
      if (this.isDrawing()) return;
      L.DomEvent.stop(event);
      this.on[action](thing);
    };
    layer.on({ click: act("pick"), contextmenu: act("remove") }).addTo(this.layers);
    layer.on({ mouseover: () => (this.hovered = thing), mouseout: () => (this.hovered = null) });
    if (thing !== picked) return;
    const icon = L.divIcon({ iconSize: [11, 11], className: "leaflet-div-icon leaflet-editing-icon" });
    const handles = { icon, touchIcon: icon, moveIcon: icon, resizeIcon: icon, touchMoveIcon: icon, touchResizeIcon: icon };
    layer.options.poly = handles;
    layer.options.editing = layer.options.original = {};
    layer.editing = layer instanceof L.Rectangle ? new L.Edit.Rectangle(layer, handles) : new L.Edit.Poly(layer);
    layer.editing.enable();
    // Leaflet.draw goes on using its handles after it has told of an edit.
    layer.on("edit", () => setTimeout(() => this.on.reshape(thing, this.ringsOf(layer))));
  }
}

// Draws the plots that charts.py describes, with BokehJS. Words that a user wrote never pass through it.

const REACH = 24; // Pixels from the pointer, within which a curve is named.
const DASHES = {solid: [], dashed: [6, 4], dotted: [2, 3], dotdash: [2, 3, 7, 3]};

function element(tag, parent, className = "", text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), {className, textContent: text}));
}

function addCurve(plot, {x, y, base, look, colour}) {
  if (!x.length) return;
  if (look === "bars") {
    plot.vbar({x, top: y, bottom: base, width: x[1] - x[0], fill_color: colour, line_color: null});
  } else if (look === "band") {
    plot.varea({x, y1: base, y2: y, fill_color: colour, fill_alpha: 0.3});
    for (const edge of [base, y]) plot.line({x, y: edge, line_color: colour});
  } else if (look === "rings") {
    plot.scatter({x, y, size: 14, fill_color: null, line_color: colour, line_width: 2});
  } else {
    if (look !== "dots") plot.line({x, y, line_color: colour, line_width: 1.4, line_dash: DASHES[look] ?? []});
    if (!(look in DASHES)) plot.scatter({x, y, size: 6, fill_color: colour, line_color: null});
  }
}

// The point of any curve that is nearest on the screen. The first of several that coincide wins.
function nearest(view, curves, sx, sy) {
  const {x_scale, y_scale} = view.frame;
  let best = null, least = REACH;
  for (const curve of curves) {
    const xs = x_scale.v_compute(curve.x), ys = y_scale.v_compute(curve.y);
    const bases = curve.base && y_scale.v_compute(curve.base);
    for (let k = 0; k < xs.length; k++) {
      const next = curve.look in DASHES ? Math.min(k + 1, xs.length - 1) : k;
      const dx = xs[next] - xs[k], dy = (bases ? bases[k] : ys[next]) - ys[k];
      const along = Math.max(0, Math.min(1, ((sx - xs[k]) * dx + (sy - ys[k]) * dy) / (dx * dx + dy * dy || 1)));
      const distance = Math.hypot(xs[k] + along * dx - sx, ys[k] + along * dy - sy);
      if (distance < least - (best?.curve === curve ? 0 : 1) && !(curve.look === "bars" && !dy)) {
        const between = values => values[k] + along * (values[next] - values[k]);
        [best, least] = [{curve, k, x: between(curve.x), y: between(curve.y)}, distance];
      }
    }
  }
  return best;
}

function describe(chart, {curve, k, x, y}) {
  const figure = (value, digits) => String(Number(value.toPrecision(digits)));
  const unit = label => label === "volts" ? " V" : label === "bits" ? " bits" : ` ${/\((.*)\)/.exec(label)?.[1] ?? ""}`.trimEnd();
  const from = curve.look === "band" ? `${figure(curve.base[k], 4)} to ` : "";
  const value = curve.look === "bars" ? curve.notes[k] : `${from}${figure(y, 4)}${unit(chart.y)}`;
  const note = curve.notes && curve.look !== "bars" ? `; ${curve.notes[k]}` : "";
  return `${curve.name}: ${value} at ${figure(x, 5)}${unit(chart.x)}${note}`;
}

// Shrinks the time or other x axis about a place on the screen.
function zoom(view, sx, share) {
  const {x_scale, bbox} = view.frame, centre = sx ?? bbox.hcenter;
  const [start, end] = [bbox.left, bbox.right].map(edge => x_scale.invert(centre + share * (edge - centre)));
  view.model.x_range.have_updated_interactively = true;
  view.model.x_range.setv({start, end});
}

async function drawChart(chart, arrays, figure) {
  const values = number => number === null ? null : arrays[number].map(value => value ?? NaN);
  const curves = chart.curves.map(each => ({...each, x: values(each.x), y: values(each.y), base: values(each.base)}));
  const caption = element("figcaption", figure);
  element("span", caption, "", chart.title);
  const [live, printed] = [element("div", figure, "plot screen"), element("div", figure, "printed")];
  const tip = element("output", live), legend = element("p", figure, "legend");
  for (const curve of new Map(curves.filter(each => each.key).map(each => [each.key, each])).values()) {
    element("span", legend, curve.look, curve.key).style.setProperty("--colour", curve.colour);
  }

  const plot = Bokeh.Plotting.figure({
    // A finger that drags must scroll the page, so a touch screen zooms with the buttons alone.
    tools: matchMedia("(pointer: coarse)").matches ? [] : "box_zoom",
    toolbar_location: null, sizing_mode: "stretch_width", height: 250, context_menu: null,
    x_axis_label: chart.x, y_axis_label: chart.y, min_border_right: 16,
    x_axis_type: chart.log.includes("x") ? "log" : "linear", y_axis_type: chart.log.includes("y") ? "log" : "linear",
  });
  plot.below[0].ticker.desired_num_ticks = 4;
  for (const axis of [...plot.below, ...plot.left]) axis.axis_label_text_font_style = "normal";
  for (const curve of curves.toReversed()) addCurve(plot, curve);
  const view = await Bokeh.Plotting.show(plot, live);

  let pointed = null;
  const point = event => {
    const box = view.canvas_view.el.getBoundingClientRect(), [sx, sy] = [event.clientX - box.left, event.clientY - box.top];
    const found = view.frame.bbox.contains(sx, sy) && nearest(view, curves, sx, sy);
    if (event.type === "pointerdown") pointed = sx;
    tip.textContent = found ? describe(chart, found) : "";
  };
  for (const kind of ["pointermove", "pointerdown"]) live.addEventListener(kind, point, true);
  live.addEventListener("mouseleave", () => { tip.textContent = ""; });
  live.addEventListener("dblclick", () => view.reset());
  const buttons = [
    ["+", "Zoom in", () => zoom(view, pointed, 0.5)],
    ["−", "Zoom out", () => zoom(view, pointed, 2)],
    ["↺", "Show all", () => view.reset()],
  ];
  for (const [mark, title, onclick] of buttons) {
    Object.assign(element("button", caption, "screen", mark), {type: "button", title, ariaLabel: title, onclick});
  }
  // A plot cannot lay itself out again in time for the paper, so a copy of it is printed.
  Object.assign(figure, {view, curves, copy: () => printed.replaceChildren(view.export("png").canvas)});
}

async function drawCharts(charts, arrays, parent) {
  parent.style.minHeight = `${parent.offsetHeight}px`; // The page must not jump while plots are swapped.
  for (const figure of [...parent.children]) {
    figure.view.remove();
    figure.remove();
  }
  const figures = charts.map(() => element("figure", parent)); // All of them first, so that each has its final width.
  for (const [k, chart] of charts.entries()) await drawChart(chart, arrays, figures[k]);
  parent.style.minHeight = "";
}

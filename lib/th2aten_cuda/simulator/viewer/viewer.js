// Draws an excerpt (excerpt.py) and lets the reader step through it. page.py wraps this file in a
// function of TAG and STYLE, and leaves out the lines that are only a comment.
const [READ, WRITE, ATOMIC, SHUFFLE, BARRIER, FAULT] = [0, 1, 2, 3, 4, 5];
const VERBS = ["read", "wrote", "updated"];
const LISTED = 48;
const SVG = "http://www.w3.org/2000/svg";

// Strings among the children become text, never markup.
function make(tag, attributes, ...children) {
  const isDrawn = ["svg", "line", "text"].includes(tag);
  const node = isDrawn ? document.createElementNS(SVG, tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

const product = (sizes) => sizes.reduce((a, b) => a * b, 1);
const range = (count) => [...Array(count).keys()];
const distinct = (numbers) => [...new Set(numbers)].sort((a, b) => a - b);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const used = (sizes) => sizes.slice(0, sizes[2] > 1 ? 3 : sizes[1] > 1 ? 2 : 1);

function position(number, sizes) {
  const place = used(sizes).map((size, d) => Math.floor(number / product(sizes.slice(0, d))) % size);
  return place.length > 1 ? `(${place.join(", ")})` : `${place[0]}`;
}

function short(text) {
  if (text.length <= 5) return text;
  if (text.includes("j")) return "…";
  const forms = [4, 3, 2].map((digits) => `${+(+text).toPrecision(digits)}`);
  return forms.find((form) => form.length <= 5) ?? (+text).toExponential(0).replace("+", "");
}

async function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed.replace(/-/g, "+").replace(/_/g, "/")), (c) => c.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const data = JSON.parse(await new Response(stream).text());
  for (const table of [data.events, ...data.arrays]) {
    for (const [name, column] of Object.entries(table ?? {})) {
      let sum = 0;
      if (column?.differences) table[name] = column.differences.map((step) => (sum += step));
    }
  }
  const { array, offset, value } = data.events, last = new Map();
  value.forEach((text, e) => {
    const element = `${array[e]} ${offset[e]}`;
    last.set(element, (value[e] = text || last.get(element) || ""));
  });
  return data;
}

// An array's elements, or a block's threads. Only the cells in sight exist, and the labels stay.
class Grid {
  constructor({ name, about, cells, rowLabel, describe, pick }) {
    Object.assign(this, { rowLabel, describe, pick, known: new Set(cells) });
    this.cells = make("div", { class: "cells" });
    this.scroll = make("div", {
      class: "scroll", tabindex: 0, role: "application", "aria-label": `${name}. Arrow keys choose.`,
      onscroll: () => this.draw(),
      onclick: ({ target }) => target.dataset.at && pick(+target.dataset.at),
      onkeydown: (event) => this.move(event),
    }, this.cells);
    const title = make("p", {}, make("b", {}, name), " ", make("span", { class: "faint" }, about));
    this.node = make("div", { class: "array", "data-name": name }, title, this.scroll);
  }

  rowOf(cell) { return Math.floor(cell / this.width); }
  columnOf(cell) { return cell - this.rowOf(cell) * this.width; }
  placeOf(cell) { return [this.rows.indexOf(this.rowOf(cell)), this.columns.indexOf(this.columnOf(cell))]; }

  resize(width, across, down) {
    this.width = width;
    this.rows = distinct([...this.known].map((cell) => this.rowOf(cell)));
    this.columns = distinct([...this.known].map((cell) => this.columnOf(cell)));
    const labels = [0, this.rows.length - 1].map((row) => `${this.rowLabel(this.rows[row])}`.length);
    Object.assign(this, { across, down, gutter: 6 * Math.max(...labels) + 5, top: 13 });
    this.cells.style.cssText = `--w: ${across}px; --h: ${down}px; --gutter: ${this.gutter}px;
      width: ${this.gutter + across * this.columns.length}px; height: ${this.top + down * this.rows.length}px`;
  }

  move(event) {
    const way = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1], Enter: [0, 0] }[event.key];
    if (!way || event.shiftKey || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault(), event.stopPropagation();
    if (this.selected === undefined) return this.pick(this.known.values().next().value);
    const [row, column] = this.placeOf(this.selected);
    const next = this.rows[row + way[0]] * this.width + this.columns[column + way[1]];
    if (this.known.has(next)) this.pick(next);
  }

  // Scrolls only this grid, and only if the cell is out of sight.
  reveal(cell) {
    if (!this.known.has(cell)) return;
    const [row, column] = this.placeOf(cell), box = this.scroll;
    const x = this.gutter + column * this.across, y = this.top + row * this.down;
    if (x - this.gutter < box.scrollLeft || x + this.across > box.scrollLeft + box.clientWidth) box.scrollLeft = x - box.clientWidth / 2;
    if (y - this.top < box.scrollTop || y + this.down > box.scrollTop + box.clientHeight) box.scrollTop = y - box.clientHeight / 2;
  }

  draw() {
    const near = (all, scrolled, size, room) => {
      const first = Math.max(0, Math.ceil((scrolled - 3) / size));
      return all.slice(first, first + Math.ceil(room / size)).map((number, k) => [number, (first + k) * size]);
    };
    const rows = near(this.rows, this.scroll.scrollTop, this.down, 330);
    const columns = near(this.columns, this.scroll.scrollLeft, this.across, this.scroll.clientWidth || 1200);
    const at = (x, y) => `left: ${x}px; top: ${y}px`, nodes = [];
    const every = Math.ceil((6 * `${this.columns.at(-1)}`.length + 2) / this.across);
    for (const [column, x] of columns)
      if (x / this.across % every === 0) nodes.push(make("div", { class: "label", style: `${at(this.gutter + x, this.scroll.scrollTop)}; line-height: 12px` }, column));
    for (const [row, y] of rows) {
      nodes.push(make("div", { class: "label row", style: at(this.scroll.scrollLeft, this.top + y) }, this.rowLabel(row)));
      for (const [column, x] of columns) {
        const cell = row * this.width + column;
        if (!this.known.has(cell)) continue;
        const { text, title, classes } = this.describe(cell);
        const all = ["cell", ...classes, cell === this.selected && "selected"].filter(Boolean).join(" ");
        nodes.push(make("div", { class: all, style: at(this.gutter + x, this.top + y), title, "data-at": cell }, this.across > 14 && text));
      }
    }
    this.cells.replaceChildren(...nodes);
  }
}

// The questions that can be asked of the events. An event is known by its number, in real order.
class Launch {
  constructor(data) {
    Object.assign(this, data, data.events);
    this.all = range(this.step.length);
    this.inStep = this.steps.line.map(() => []);
    this.all.forEach((e) => this.inStep[this.step[e]].push(e));
    for (const array of this.arrays.filter(Boolean)) {
      const byCell = (column = []) => new Map(column.map((x, k) => [array.cells[k], x]));
      Object.assign(array, { start: byCell(array.start), writers: byCell(array.writers) });
      Object.assign(array, { wanted: new Map(array.wanted), missed: new Set(array.missed) });
    }
  }

  blockOf(e) { return this.steps.block[this.step[e]]; }
  isWrite(e) { return this.kind[e] === WRITE || this.kind[e] === ATOMIC; }
  lineOf(e) { return this.lines[this.steps.line[this.step[e]]]?.[1] ?? "?"; }
  who(thread, block) { return `thread ${position(thread, this.block)} of block ${position(block, this.grid)}`; }
  whoMade(e) { return this.who(this.thread[e], this.blockOf(e)); }

  name(k, offset) {
    const { name, shape } = this.arrays[k];
    if (!shape.length && !offset) return name;
    const inner = shape.slice(1), size = product(inner) || 1, row = Math.floor(offset / size);
    const rest = inner.map((n, d) => Math.floor((offset - row * size) / product(inner.slice(d + 1))) % n);
    return name + [row, ...rest].map((index) => `[${index}]`).join("");
  }

  what(e) {
    if (this.kind[e] === FAULT) return "came to the fault";
    if (this.kind[e] === SHUFFLE) return `${this.value[e]} from lane ${this.offset[e] % 32}`;
    return `${this.name(this.array[e], this.offset[e])} = ${this.value[e]}`;
  }

  did(e) { return `${[...VERBS, "got"][this.kind[e]] ?? ""} ${this.what(e)}`.trim(); }

  ofThread(thread, block) {
    return this.all.filter((e) => this.thread[e] === thread && this.kind[e] !== BARRIER && this.blockOf(e) === block);
  }

  // Each block has shared arrays of its own.
  ofElement(k, offset, block) {
    const isShared = this.arrays[k].space === "shared";
    return this.all.filter((e) => this.offset[e] === offset && this.array[e] === k && (!isShared || this.blockOf(e) === block));
  }

  // For each array, the values that have changed by the end of a step.
  changes(step) {
    const found = this.arrays.map(() => new Map()), block = this.steps.block[step];
    for (const e of this.all) {
      if (this.step[e] > step || !this.isWrite(e)) continue;
      if (this.arrays[this.array[e]].space !== "shared" || this.blockOf(e) === block) found[this.array[e]].set(this.offset[e], this.value[e]);
    }
    return found;
  }

  // What a write may have been made from. Registers are not traced, so this goes by time: what the
  // thread read on that line, and on lines with no write since it last wrote to that array.
  sources(write) {
    const own = this.ofThread(this.thread[write], this.blockOf(write)).filter((e) => e < write);
    const writes = own.filter((e) => this.isWrite(e) && this.step[e] !== this.step[write]);
    const spent = new Set(writes.map((e) => this.step[e]));
    const since = writes.findLast((e) => this.array[e] === this.array[write]) ?? -1;
    const reads = own.filter((e) => e > since && !spent.has(this.step[e]) && this.kind[e] !== WRITE && this.kind[e] !== FAULT);
    const isNow = (e) => this.step[e] === this.step[write];
    return [reads.filter(isNow), reads.filter((e) => !isNow(e))];
  }
}

// `state` is the step, and what is selected: a `thread`, or an `element` and one `event` of it.
class Viewer {
  constructor(launch) {
    this.launch = launch;
    this.trail = [];
    this.build();
    const { opening, selected, sides } = launch;
    const isAtSelected = selected && launch.array[opening] === selected[0] && launch.offset[opening] === selected[1];
    this.state = { step: launch.step[opening] ?? 0 };
    if (selected) Object.assign(this.state, { element: selected, event: isAtSelected ? opening : undefined });
    else if (sides.includes(opening)) this.state.thread = launch.thread[opening];
  }

  get block() { return this.launch.steps.block[this.state.step] ?? 0; }

  build() {
    const launch = this.launch, { steps, lines } = launch;
    const button = (text, title, onclick) => make("button", { title, onclick }, text);
    this.buttons = [
      button("« barrier", "The barrier before (Shift+←)", () => this.toBarrier(-1)),
      button("‹ line", "One line back (←)", () => this.go(this.state.step - 1)),
      button("line ›", "One line on (→)", () => this.go(this.state.step + 1)),
      button("barrier »", "The next barrier (Shift+→)", () => this.toBarrier(1)),
    ];
    this.slider = make("input", { type: "range", min: 0, max: Math.max(steps.line.length - 1, 0), "aria-label": "Step", oninput: () => this.go(+this.slider.value) });
    this.blocks = make("select", { "aria-label": "Block", onchange: () => this.go(steps.block.indexOf(+this.blocks.value)) },
      distinct(steps.block).map((block) => make("option", { value: block }, `block ${position(block, launch.grid)}`)));
    this.blocks.hidden = this.blocks.length < 2;
    this.back = button("Back", "To what was selected before (Backspace)", () => this.undo());
    this.values = make("input", { type: "checkbox", checked: "", onchange: () => this.resize() });
    this.status = make("p", { class: "status", role: "status" });
    this.detail = make("div", { class: "detail", tabindex: -1, role: "region", "aria-label": "What is selected" });
    this.lanes = make("div", {});

    const runs = new Set(steps.line), several = distinct(lines.map(([label]) => label)).length > 1;
    this.lines = lines.map(([, number, text], k) =>
      make("div", runs.has(k) ? { class: "runs", title: "Go to the next step on this line", onclick: () => this.toLine(k) } : {}, make("i", {}, number), text));
    this.source = make("div", { class: "source" }, this.lines.flatMap((line, k) =>
      several && lines[k][0] !== lines[k - 1]?.[0] ? [make("b", {}, lines[k][0]), line] : line));
    launch.sides.forEach((e) => this.lines[steps.line[launch.step[e]]]?.classList.add("fault"));

    const count = product(launch.block), width = launch.block[0] < count ? launch.block[0] : count > 64 ? 32 : 16;
    this.threads = new Grid({
      name: "threads", about: used(launch.block).join(" × "), cells: range(count),
      rowLabel: (row) => (width === launch.block[0] ? row : row * width),
      describe: (thread) => ({ text: thread % launch.block[0], title: launch.who(thread, this.block), classes: [...(this.threadMarks.get(thread) ?? [])] }),
      pick: (thread) => this.select({ step: this.state.step, thread }),
    });
    this.threads.resize(width, ...(count <= 64 ? [19, 17] : [width > 16 ? 10 : 13, 10]));
    this.grids = launch.arrays.map((array, k) => array?.cells.length && new Grid({
      name: array.name, cells: array.cells,
      about: [array.space, array.shape.join(" × "), array.type, array.strided && "strided: drawn as memory"].filter(Boolean).join(", "),
      rowLabel: (row) => (array.matrix ? row : row * this.grids[k].width),
      describe: (offset) => this.describe(k, offset),
      pick: (offset) => this.selectElement([k, offset]),
    }));

    const written = new Set(launch.all.filter((e) => launch.isWrite(e)).map((e) => launch.array[e]));
    const rank = (k) => (launch.arrays[k].space === "shared" ? 0 : written.has(k) || launch.arrays[k].missed.size ? 1 : 2);
    const order = range(this.grids.length).filter((k) => this.grids[k]).sort((a, b) => rank(a) - rank(b));
    this.pane = make("div", { class: "arrays", tabindex: -1 }, order.map((k) => this.grids[k].node), this.lanes);
    const size = `${used(launch.grid).join(" × ")} block${product(launch.grid) > 1 ? "s" : ""} of ${used(launch.block).join(" × ")}`;
    const key = [["read", "read"], ["write", "written"], ["missed", "never written"], ["wrong", "ends wrong"], ["fault", "fault"], ["outside", "out of bounds"]];
    this.node = make("div", { class: "view", tabindex: 0, role: "group", "aria-label": `${launch.title}. Left and right arrows step.`, onkeydown: (event) => this.press(event) },
      make("p", {}, make("b", {}, launch.title), make("span", { class: "faint" }, ` simulated, ${size}. ${launch.notes.join(" ")}`)),
      launch.findings.map((finding) => make("p", { class: "finding" }, finding.text, this.linksOf(finding))),
      make("div", { class: "bar" }, this.buttons, this.slider, this.blocks, this.back, make("label", {}, this.values, "values")),
      this.status,
      make("div", { class: "panes" }, make("div", { class: "side" }, this.source, this.detail, this.threads.node), this.pane),
      make("p", { class: "key" }, key.map(([name, text]) => make("span", {}, make("i", { class: name }), text))));
  }

  linksOf({ kind, element }) {
    const launch = this.launch, link = (text, onclick) => make("button", { onclick }, text);
    if (kind !== "fault") return link("Show", () => this.selectElement(element, Infinity));
    return launch.sides.map((e) => link(`Show thread ${position(launch.thread[e], launch.block)}, line ${launch.lineOf(e)}`,
      () => this.select({ step: launch.step[e], thread: launch.thread[e] })));
  }

  // A short array that is no matrix takes rows of half the length, if it would not fit otherwise.
  resize() {
    const { arrays, all, array, value } = this.launch, digits = arrays.map(() => 2);
    const widen = (k, text) => (digits[k] = Math.max(digits[k], Math.min(text.length, 5)));
    all.forEach((e) => array[e] >= 0 && widen(array[e], value[e]));
    arrays.forEach((each, k) => each?.start.forEach((text) => widen(k, text)));
    this.grids.forEach((grid, k) => {
      if (!grid) return;
      const { width, matrix, cells } = arrays[k], [across, down] = this.values.checked ? [6 * digits[k] + 10, 18] : [12, 12];
      const folds = !matrix && cells.length <= 128 && width * across + 26 > this.pane.clientWidth;
      grid.resize(folds ? width / 2 : width, across, down);
    });
    this.draw();
  }

  press(event) {
    const step = this.state.step, byBarrier = event.shiftKey;
    const action = {
      ArrowLeft: () => (byBarrier ? this.toBarrier(-1) : this.go(step - 1)),
      ArrowRight: () => (byBarrier ? this.toBarrier(1) : this.go(step + 1)),
      Home: () => this.go(0),
      End: () => this.go(Infinity),
      Backspace: () => this.undo(),
      Escape: (this.state.element || this.state.thread !== undefined) && (() => this.select({ step })),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey || event.target === this.blocks) return;
    event.preventDefault(), event.stopPropagation();
    action();
  }

  // A selected thread stays selected. An element gives way to what all the threads do.
  go(step) {
    this.state = { step: Math.max(0, Math.min(step, this.launch.steps.line.length - 1)), thread: this.state.thread };
    this.draw();
  }

  // A block's first and last steps are stops too.
  toBarrier(way) {
    const { barrier, block } = this.launch.steps;
    let step = this.state.step + way;
    while (!barrier[step] && step in block && block[step + way] === block[step]) step += way;
    this.go(step);
  }

  toLine(k) {
    const { line, block } = this.launch.steps, next = line.indexOf(k, this.state.step + 1);
    const own = line.findIndex((each, step) => each === k && block[step] === this.block);
    this.go(block[next] === this.block ? next : own >= 0 ? own : line.indexOf(k));
  }

  select(state) {
    this.trail.push(this.state);
    this.state = state;
    this.draw();
  }

  undo() {
    this.state = this.trail.pop() ?? this.state;
    this.draw();
  }

  // With its last write so far. If that is still to come, or in another block, go there.
  selectElement(element, step = this.state.step) {
    const launch = this.launch, writes = launch.ofElement(...element, this.block).filter((e) => launch.isWrite(e));
    const event = writes.findLast((e) => launch.step[e] <= step) ?? writes[0];
    const stays = event === undefined || (launch.step[event] <= this.state.step && launch.blockOf(event) === this.block);
    this.select({ step: stays ? this.state.step : launch.step[event], element, event });
  }

  // From a read to the write that it saw, and from a shuffle to the thread that sent the value.
  selectOrigin(read) {
    const launch = this.launch, element = [launch.array[read], launch.offset[read]];
    if (launch.kind[read] === SHUFFLE) return this.select({ step: launch.step[read], thread: element[1] });
    const event = launch.ofElement(...element, launch.blockOf(read)).findLast((e) => e < read && launch.isWrite(e)) ?? read;
    this.select({ step: launch.step[event], element, event });
  }

  describe(k, offset) {
    const launch = this.launch, array = launch.arrays[k], writer = array.writers.get(offset) - 1;
    const isStale = array.space === "shared" && this.block !== launch.steps.block[0];
    const value = this.changes[k].get(offset) ?? (isStale ? "" : array.start.get(offset));
    const wanted = array.wanted.get(offset), block = Math.floor(writer / product(launch.block));
    const classes = [
      ...(this.marks[k].get(offset) ?? []),
      array.missed.has(offset) && "missed",
      wanted !== undefined && "wrong",
      (offset < array.low || offset >= array.low + array.count) && "outside",
      writer >= 0 && !this.shownBlocks.has(block) && !this.marks[k].has(offset) && "elsewhere",
    ];
    const title = `${launch.name(k, offset)}${value ? ` = ${value}` : ""}${wanted ? `; should end as ${wanted}` : ""}`;
    return { text: short(value), title, classes };
  }

  mark(e, prefix = "") {
    const launch = this.launch, kind = launch.kind[e];
    const add = (map, key, names) => map.set(key, new Set([...(map.get(key) ?? []), ...names]));
    const names = prefix === "fault" ? [prefix] : [["read"], ["write"], ["read", "write"], ["read"], [], []][kind].map((name) => prefix + name);
    if (launch.array[e] >= 0) add(this.marks[launch.array[e]], launch.offset[e], names);
    if (launch.blockOf(e) === this.block && kind !== BARRIER) add(this.threadMarks, launch.thread[e], names);
  }

  draw() {
    const launch = this.launch, { step, thread, element, event } = this.state, now = launch.inStep[step] ?? [];
    this.changes = launch.changes(step);
    this.shownBlocks = new Set(launch.steps.block);
    this.marks = launch.arrays.map(() => new Map());
    this.threadMarks = new Map();
    this.cited = new Set();
    const hadFocus = this.detail.contains(this.node.getRootNode().activeElement);
    const lit = element ? this.showElement(element, event) : thread !== undefined ? this.showThread(thread) : this.showStep(now);
    if (hadFocus) this.detail.focus({ preventScroll: true });
    lit.forEach((e) => this.mark(e));
    launch.sides.filter((e) => launch.arrays[launch.array[e]]?.space !== "shared" || launch.blockOf(e) === this.block).forEach((e) => this.mark(e, "fault"));

    this.grids.forEach((grid, k) => {
      if (!grid) return;
      grid.selected = element?.[0] === k ? element[1] : undefined;
      grid.reveal(grid.selected ?? launch.offset[lit.find((e) => launch.array[e] === k)]);
      grid.draw();
    });
    this.revealOneOf(distinct(lit.map((e) => launch.array[e])).map((k) => this.grids[k]?.node).filter(Boolean));
    this.threads.selected = thread ?? launch.thread[event];
    this.threads.draw();
    this.drawLanes(now.filter((e) => launch.kind[e] === SHUFFLE));
    this.drawControls(now);
    const current = this.detail.querySelector(".row.now");
    this.detail.scrollTop = current && !element ? current.offsetTop - 60 : 0;
  }

  revealOneOf(nodes) {
    const pane = this.pane, isSeen = (node) => node.offsetTop >= pane.scrollTop - 40 && node.offsetTop < pane.scrollTop + pane.clientHeight - 80;
    if (nodes.length && !nodes.some(isSeen)) pane.scrollTop = nodes[0].offsetTop;
  }

  drawControls(now) {
    const launch = this.launch, { steps } = launch, step = this.state.step, line = this.lines[steps.line[step]];
    this.lines.forEach((each, k) => (each.classList.toggle("now", each === line), each.classList.toggle("cited", this.cited.has(k))));
    if (line) this.source.scrollTop = line.offsetTop - this.source.clientHeight / 2;
    this.slider.value = step;
    this.blocks.value = this.block;
    this.buttons.forEach((button, k) => button.setAttribute("aria-disabled", k < 2 ? step <= 0 : step >= steps.line.length - 1));
    this.back.setAttribute("aria-disabled", !this.trail.length);
    const threads = counted(new Set(now.map((e) => launch.thread[e])).size, "thread");
    const where = now.length && `Step ${step + 1} of ${steps.line.length}, block ${position(this.block, launch.grid)}, line ${launch.lineOf(now[0])}`;
    this.status.textContent = where ? `${where}: ${steps.barrier[step] ? "a barrier" : threads}.` : "No thread here touches global or shared memory.";
  }

  // Who takes whose value, in the warp of the selected thread or else the first.
  drawLanes(shuffles) {
    const launch = this.launch, chosen = this.threads.selected;
    const warp = Math.floor((shuffles.some((e) => launch.thread[e] >> 5 === chosen >> 5) ? chosen ?? 0 : launch.thread[shuffles[0]]) / 32);
    const x = (thread) => 20 * (thread % 32) + 10, lanes = range(Math.min(32, product(launch.block)));
    const lines = shuffles.filter((e) => launch.thread[e] >> 5 === warp).map((e) =>
      make("line", { x1: x(launch.offset[e]), y1: 13, x2: x(launch.thread[e]), y2: 67, class: launch.thread[e] === chosen ? "own" : "" }));
    const numbers = lanes.flatMap((lane) => [9, 78].map((y) => make("text", { x: x(lane), y }, lane)));
    const title = make("p", {}, make("b", {}, "shuffle"), make("span", { class: "faint" }, ` warp ${warp}: from the lane above to the lane below`));
    this.lanes.replaceChildren(...(lines.length ? [title, make("svg", { class: "lanes", viewBox: "0 0 640 82" }, lines, numbers)] : []));
  }

  // Each of these three fills the detail box, and gives the events to highlight.
  showStep(now) {
    const launch = this.launch, groups = new Map();
    for (const e of now.filter((e) => launch.array[e] >= 0)) {
      const key = `${VERBS[launch.kind[e]]} # of ${launch.arrays[launch.array[e]].name}`;
      groups.set(key, (groups.get(key) ?? new Set()).add(launch.offset[e]));
    }
    const told = [...groups].map(([text, offsets]) => text.replace("#", counted(offsets.size, "element")));
    this.detail.replaceChildren(
      make("p", {}, told.length ? `The threads ${told.join(", and ")}.` : launch.steps.barrier[this.state.step] ? "The threads wait here until all have come." : ""),
      make("p", { class: "faint" }, "Click a thread to see what it touches, or an element to see who wrote it. The arrow keys step."));
    return now;
  }

  showThread(thread) {
    const launch = this.launch, own = launch.ofThread(thread, this.block), step = this.state.step;
    own.forEach((e) => this.mark(e, "ever-"));
    const title = `${launch.who(thread, this.block)}${own.length ? "" : " touches nothing here."}`;
    this.detail.replaceChildren(make("p", {}, make("b", {}, title)),
      ...this.rows(own, (e) => `line ${launch.lineOf(e)}: ${launch.did(e)}`, (e) => this.select({ step: launch.step[e], thread })));
    return own.filter((e) => launch.step[e] === step);
  }

  showElement(element, event) {
    const launch = this.launch, [k, offset] = element, array = launch.arrays[k];
    const all = launch.ofElement(k, offset, this.block), isWrite = launch.isWrite(event);
    const [onLine, earlier] = isWrite ? launch.sources(event) : [[], []];
    const wanted = array.wanted.get(offset), writer = array.writers.get(offset) - 1, count = product(launch.block);
    const name = launch.name(k, offset), last = writer >= 0 && launch.who(writer % count, Math.floor(writer / count));
    let text = array.missed.has(offset) ? "No thread wrote it." : "No thread here wrote it.";
    if (event !== undefined) text = `${launch.whoMade(event)} ${launch.did(event)} on line ${launch.lineOf(event)}.`;
    else if (last) text = `It was last written by ${last}, which is not shown here.`;
    this.detail.replaceChildren(
      make("p", {}, make("b", {}, name), array.shape.length > 1 && make("span", { class: "faint" }, ` (element ${offset})`),
        wanted !== undefined && ` should end as ${wanted}`, ". ", text[0].toUpperCase() + text.slice(1)),
      ...this.reads("On that line", onLine), ...this.reads("Earlier", earlier),
      make("p", { class: "faint" }, all.length ? "Each access, in the simulator's order:" : ""),
      ...this.rows(all, (e) => `${launch.whoMade(e)} ${VERBS[launch.kind[e]]} ${launch.value[e]}, line ${launch.lineOf(e)}`,
        (e) => this.select({ step: launch.step[e], element, event: e }), event));
    earlier.forEach((e) => this.mark(e, "ever-"));
    if (event === undefined) return all;
    return [...(onLine.length ? onLine : earlier), event, ...(launch.sides.includes(event) ? launch.sides.filter((e) => all.includes(e)) : [])];
  }

  // By line and array, so that a pattern in the indices shows. Of a long group, its two ends.
  reads(when, events) {
    const launch = this.launch, groups = new Map();
    for (const e of events) {
      const line = launch.steps.line[launch.step[e]], key = `${line} ${launch.array[e]}`;
      groups.has(key) ? groups.get(key).push(e) : groups.set(key, [e]);
      this.cited.add(line);
    }
    const chip = (e) => make("button", { title: "Where did this come from?", onclick: () => this.selectOrigin(e) }, launch.what(e));
    return [...groups.values()].flatMap((group) => {
      const [first] = group, name = launch.arrays[launch.array[first]]?.name;
      const what = name ? `read ${counted(group.length, "value")} of ${name}` : `took ${counted(group.length, "value")} by shuffle`;
      const line = when === "Earlier" ? `, on line ${launch.lineOf(first)},` : "", list = make("div", { class: "reads" });
      const rest = make("button", { title: "List them all", onclick: () => (list.replaceChildren(...group.map(chip)), list.children[4].focus()) }, "…");
      list.append(...(group.length > 6 ? [...group.slice(0, 4).map(chip), rest, chip(group.at(-1))] : group.map(chip)));
      return [make("p", { class: "faint" }, `${when}${line} it ${what}${when === "Earlier" ? ", as they were then" : ""}:`), list];
    });
  }

  // A button for each event, or for those nearest to the present one.
  rows(events, word, choose, chosen) {
    const launch = this.launch, step = this.state.step;
    const isNow = (e) => (chosen === undefined ? launch.step[e] === step : e === chosen);
    const present = chosen === undefined ? events.findLastIndex((e) => launch.step[e] <= step) : events.indexOf(chosen);
    const first = Math.max(0, Math.min(present - LISTED / 2, events.length - LISTED)), shown = events.slice(first, first + LISTED);
    const more = (count) => (count ? [make("p", { class: "faint" }, `… ${count} more`)] : []);
    const buttons = shown.map((e) => make("button", { class: isNow(e) ? "row now" : "row", onclick: () => choose(e) }, word(e)));
    return [...more(first), ...buttons, ...more(events.length - first - shown.length)];
  }
}

// Until this has worked, the element shows its child, which is the still picture.
customElements.define(TAG, class extends HTMLElement {
  async connectedCallback() {
    if (this.started) return;
    this.started = true;
    const viewer = new Viewer(new Launch(await unpack(this.dataset.launch)));
    this.attachShadow({ mode: "open" }).append(make("style", {}, STYLE), viewer.node);
    viewer.resize();
    let width = this.clientWidth;
    new ResizeObserver(() => this.clientWidth !== width && ((width = this.clientWidth), viewer.resize())).observe(this);
  }
});

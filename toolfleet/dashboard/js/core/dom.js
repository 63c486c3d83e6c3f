// Views describe the page with `h`, and `redraw` changes only what differs, so focus, scroll and typing survive.
// Strings become text nodes: nothing here reads markup.

const SVG = "http://www.w3.org/2000/svg";
const SVG_TAGS = new Set(["svg", "path"]);

/**
 * `tag` is "name.class.class" or a component: a function of (props, signal) that runs once and gives its view, a
 * function of the latest props. The signal aborts when the component leaves the page. A new `key` makes a new one.
 */
export function h(tag, props, ...children) {
  return { tag, props: props ?? {}, children };
}

let draw = () => {};
let isDue = false;

export function mount(element, view) {
  let shown = new Map();
  draw = () => {
    isDue = false;
    shown = updateChildren(element, shown, [view()]);
  };
  draw();
}

export function redraw() {
  if (!isDue) requestAnimationFrame(draw);
  isDue = true;
}

/** A child without a key is known by its place, and an absent one keeps its place. */
function* keyed(children, prefix = "") {
  for (const [index, child] of children.entries()) {
    if (Array.isArray(child)) yield* keyed(child, `${prefix}${index}.`);
    else if (child || child === 0) yield [`${prefix}${child.props?.key ?? `#${index}`}`, child];
  }
}

function updateChildren(element, before, children) {
  const wanted = new Map(keyed(children));
  // Those that leave go first, so that those that stay are not moved, which would take their focus.
  for (const [key, old] of before) if (!wanted.has(key)) remove(old);
  const after = new Map();
  let previous = null;
  for (const [key, child] of wanted) {
    const shown = update(before.get(key), child);
    const place = previous ? previous.nextSibling : element.firstChild;
    if (shown.node !== place) element.insertBefore(shown.node, place);
    after.set(key, shown);
    previous = shown.node;
  }
  return after;
}

function update(old, wanted) {
  if (old && old.wanted === wanted && !old.view) return old;
  const fits = old && old.wanted.tag === wanted.tag && old.wanted.props?.key === wanted.props?.key;
  if (old && !fits) remove(old);
  const shown = fits ? old : create(wanted);
  if (shown.view) {
    shown.inner = update(shown.inner, shown.view(wanted.props) || "");
    shown.node = shown.inner.node;
  } else if (wanted.tag) {
    shown.children = updateChildren(shown.node, shown.children, wanted.children);
    updateProps(shown, wanted.props);
  } else {
    shown.node.data = wanted;
  }
  shown.wanted = wanted;
  return shown;
}

function create({ tag, props }) {
  if (!tag) return { node: document.createTextNode("") };
  if (typeof tag === "function") {
    const life = new AbortController();
    return { life, view: tag(props, life.signal) };
  }
  const [name, ...classes] = tag.split(".");
  const node = SVG_TAGS.has(name) ? document.createElementNS(SVG, name) : document.createElement(name);
  node.classList.add(...classes);
  if (props.mounted) queueMicrotask(() => props.mounted(node));
  return { node, children: new Map(), props: {} };
}

function remove(shown) {
  end(shown);
  shown.node.remove();
}

function end(shown) {
  shown.life?.abort();
  if (shown.inner) end(shown.inner);
  shown.children?.forEach(end);
}

function updateProps(shown, props) {
  for (const name in { ...shown.props, ...props }) {
    if (props[name] !== shown.props[name]) setProp(shown.node, name, props[name]);
  }
  shown.props = props;
}

function setProp(node, name, value) {
  if (name === "key" || name === "mounted") return;
  if (name.startsWith("on")) node[name] = value && ((event) => void (redraw(), value(event)));
  // The content security policy forbids style attributes, so geometry reaches CSS as custom properties.
  else if (name.startsWith("--")) node.style.setProperty(name, value);
  else if (name === "value") node.value = value ?? "";
  else if (value === undefined || value === null || value === false) node.removeAttribute(name);
  else node.setAttribute(name, value === true ? "" : value);
}

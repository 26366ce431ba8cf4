// Builds and updates elements. A string only ever becomes a text node or an attribute, so a name cannot become markup.

export const byId = (id) => document.getElementById(id);

// h('td.number', {title}, ...children) makes an element. The attributes are optional, and absent children are skipped.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(' ');
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter(Boolean));
  return element;
}

// show gives parent these children, changing only what differs, so that focus and selection outlive a refresh.
// An element with a data-id is only ever reused for the same id, so what has the focus never comes to stand for something else.
export function show(parent, ...children) {
  const sameThing = (a, b) => a.nodeName === b.nodeName && a.dataset?.id === b.dataset?.id;
  const spare = [...parent.childNodes];
  const nodes = children.flat().filter(Boolean).map((next) => {
    const i = spare.findIndex((node) => sameThing(node, next));
    return i < 0 ? next : update(spare.splice(i, 1)[0], next);
  });
  for (const node of spare) node.remove();
  if (nodes.every((node, i) => node === parent.childNodes[i])) return;

  // An element that is moved loses the focus, so the others are moved around it.
  const focused = nodes.findIndex((node) => node.contains(document.activeElement));
  if (focused < 0) return parent.append(...nodes);
  nodes[focused].before(...nodes.slice(0, focused));
  nodes[focused].after(...nodes.slice(focused + 1));
}

function update(node, next) {
  if (node.nodeType === Node.TEXT_NODE) {
    if (node.data !== next.data) node.data = next.data;
    return node;
  }
  for (const name of node.getAttributeNames()) if (!next.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of next.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  show(node, [...next.childNodes]);
  return node;
}

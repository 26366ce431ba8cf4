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
export function show(parent, ...children) {
  const wanted = children.flat().filter(Boolean);
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
  wanted.forEach((next, i) => {
    const node = parent.childNodes[i];
    if (!node) parent.append(next);
    else if (node.nodeName !== next.nodeName || node.nodeType === Node.TEXT_NODE) {
      if (!node.isEqualNode(next)) node.replaceWith(next);
    } else {
      for (const name of node.getAttributeNames()) if (!next.hasAttribute(name)) node.removeAttribute(name);
      for (const { name, value } of next.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);
      show(node, [...next.childNodes]);
    }
  });
}

// Keeps an open page current. Every page works without it.
"use strict";

const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

async function load(url) {
  const response = await fetch(url);
  if (response.status === 401) location.reload();
  if (!response.ok) throw new Error(response.statusText);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

// Changes only what differs, so that focus, selected text and half-filled forms survive.
function patch(node, fresh) {
  if (node.nodeName !== fresh.nodeName) return node.replaceWith(fresh);
  if (node.isEqualNode(fresh)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) return void (node.nodeValue = fresh.nodeValue);
  for (const name of node.getAttributeNames()) if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  const [old, next] = [[...node.childNodes], [...fresh.childNodes]];
  next.forEach((child, index) => (old[index] ? patch(old[index], child) : node.append(child)));
  old.slice(next.length).forEach((child) => child.remove());
}

async function refresh(main, offline) {
  let cost = 0;
  while (main.dataset.refresh) {
    // A page that is costly to make is asked for less often, so that watching does not slow the job.
    await sleep(Math.max(main.dataset.refresh, Math.min(cost * 30, 15000)));
    if (document.hidden) continue;
    const start = performance.now();
    const page = await load(location.href).catch(() => null);
    cost = page ? performance.now() - start : 0;
    offline.hidden = Boolean(page);
    if (page) patch(main, page.querySelector("main"));
  }
}

// The server searches a stretch of the skips at a time. This goes on until the page is full.
async function searchFurther(list) {
  for (let link; (link = document.querySelector("[data-continue]")) && list.children.length < 50; ) {
    link.textContent = "Searching…";
    const page = await load(link.href).catch(() => null);
    if (!page) return void (link.textContent = "Search further");
    list.append(...page.getElementById("skips").children);
    const more = page.getElementById("more");
    if (list.children.length) more.querySelector(".empty")?.remove();
    document.getElementById("more").replaceWith(more);
  }
}

refresh(document.querySelector("main"), document.getElementById("offline"));
searchFurther(document.getElementById("skips"));
